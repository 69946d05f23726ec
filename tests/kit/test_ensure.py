"""The cases that test a driver's rules, and recordings of a job that has `ensure`."""

import shutil

import pytest

from bootstrapper._control.cli.driver_starter import write_starter
from bootstrapper._shared.drivers.catalog import built_in
from bootstrapper.testing import check_driver
from tests.drivers.fake_configurations import FakeIos

CASES = """\
version: 1
cases:
  a line is withdrawn:
    before: ntp server a
    sent: no ntp server a
"""


@pytest.fixture
def acme(tmp_path):
    write_starter(tmp_path / "acme")
    return tmp_path / "acme"


def test_the_command_names_the_file_of_cases_that_has_passed(acme, cli):
    (acme / "ensure.yaml").write_text(CASES)
    done = cli("driver", "check", acme)
    assert (done.code, f"passed  {acme}/ensure.yaml" in done.out) == (0, True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sent: no", "sent: undo", r"ensure.yaml:3: case 'a line is withdrawn' .* sends\n +no ntp server a"),
        ("sent:", "refused:", "is not refused"),
        ("before: ntp server a", "before: write memory", "is refused: line 1 is a command"),
        ("sent:", "snet:", "ensure.yaml:5: .*'sent'"),
        ("version: 1", "version: 2", "upgrade bootstrapper"),
        ("cases:", "case:", "ensure.yaml:2: "),
    ],
)
def test_a_wrong_case_fails_the_check(acme, old, new, words):
    (acme / "ensure.yaml").write_text(CASES.replace(old, new))
    with pytest.raises(AssertionError, match=words):
        check_driver(acme)


@pytest.mark.vm
def test_a_create_an_update_and_a_delete_are_recorded_and_replayed(cli, fake, tmp_path):
    FakeIos(fake, has_archive=True)
    folder = shutil.copytree(
        built_in()["cisco_ios"].path, tmp_path / "acme", ignore=lambda *_: ["transcripts"]
    )
    cli.environment |= {"A": "admin-Old-7", "B": "Zq7xK2m9-ops"}
    head = "name: site\ninputs: {host: string}\nsecrets: {admin: env:A, ops: env:B}"
    job = fake.job("username: admin", 'password: "{{ secrets.admin }}"', head=head).replace("frr", "acme")
    (file := folder / "site.yaml").write_text(
        job + "- ensure: ['ntp server {{ inputs.host }}', 'username ops secret 0 {{ secrets.ops }}']\n"
    )
    for action, host in [("CREATE", "a"), ("UPDATE", "b"), ("DELETE", "b")]:
        done = cli("driver", "record", folder, file, "-i", f"host={host}", "--action", action)
        assert done.code == 0, done.out + done.err
    texts = {each.stem: each.read_text() for each in (folder / "transcripts").iterdir()}
    assert "no ntp server a" in texts["site-update"]
    assert "no username ops" in texts["site-delete"]
    assert not any("Zq7xK2m9" in text for text in texts.values())
