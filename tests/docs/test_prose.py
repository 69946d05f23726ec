"""The commands, links and paths that the manual names in its sentences all exist."""

import re
import shlex

import click
import pytest

from bootstrapper._control.cli.commands import bootstrapper
from tests.docs.interface import check_make, find_command
from tests.docs.pages import PAGES, prose
from tests.lab.parts import CHECKOUT


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_a_command_in_a_sentence_exists_with_its_options(page):
    assert "```" not in prose(page), "a block is not closed, or has more than a language after its fence"
    commands = bootstrapper.list_commands(None)
    for span in re.findall(r"`([^`]+)`", prose(page)):
        program, *words = span.replace("[", "").replace("]", "").split() or [""]
        if program == "make":
            check_make(shlex.split(span)[1:])
        elif program == "bootstrapper" or (program in commands and " -" in span):
            command, rest = find_command(words if program == "bootstrapper" else [program, *words])
            options = {name: option for option in command.params for name in option.opts}
            for word, value in zip(rest, [*rest[1:], None], strict=False):
                assert not word.startswith("-") or word in options, span
                if value and word in options and isinstance(options[word].type, click.Choice):
                    assert value in options[word].type.choices, span


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES.values(), CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\(docs/(?:\w+/)?([\w-]+\.md)", prose(PAGES["README.md"]))
    assert {"README.md", *linked} == set(PAGES)


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_each_path_in_the_source_exists(page):
    for path in re.findall(r"`((?:tests|templates|scripts)/[\w/.-]*)`", prose(page)):
        assert (CHECKOUT / path).exists(), path
    for path in re.findall(r"`(_[a-z]+/[\w/.]+)`", prose(page)):
        assert (CHECKOUT / "bootstrapper" / path).exists(), path
