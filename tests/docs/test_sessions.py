"""The commands in the manual's console blocks print what the pages show."""

import pytest

from tests.docs.pages import BLOCKS, PAGES, parse
from tests.docs.session import differences, matches
from tests.lab import parts

WITH_SESSIONS = [
    page for page, blocks in BLOCKS.items() if any(each.language == "console" for each in blocks)
]


# tests/kit/test_tutorial.py follows writing-drivers.md, and then looks at the driver. test_ansible.py
# does the same for ansible.md and its routers.
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.vm] if page == "ensure.md" else [])
        for page in WITH_SESSIONS
        if page not in ("writing-drivers.md", "ansible.md")
    ],
)
def test_a_page_shows_what_its_commands_print(page, cli):
    if page == "haproxy.md":
        parts.program("haproxy", "apt-get install haproxy")
    found = differences(cli, page)
    assert not found, "\n\n".join([*found, f"python -m tests.docs.session {page} writes the new output"])


def test_a_wrong_line_in_a_page_is_caught(cli):
    wrong = PAGES["jobs.md"].read_text().replace("\n    write memory\n", "\n    write terminal\n")
    [found] = differences(cli, "jobs.md", parse("jobs.md", wrong))
    assert "-     write terminal" in found


@pytest.mark.parametrize(
    ("shown", "printed", "is_same"),
    [
        (["save: done (0.1 s)"], ["save: done (12.0 s)"], True),
        (["first", "...", "last"], ["first", "a", "b", "last"], True),
        (["save: done (0.1 s)"], ["save: failed (0.1 s)"], False),
        (["line 1 was applied"], ["line 2 was applied"], False),
        (["first", "...", "last"], ["first", "last"], False),
        (["first"], ["first", "more"], False),
        (["first", "more"], ["first"], False),
        ([], ["error"], False),
    ],
)
def test_only_what_varies_from_run_to_run_may_differ(shown, printed, is_same):
    assert matches(shown, printed) == is_same
