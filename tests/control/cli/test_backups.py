"""`--backup`, through the whole command."""

import errno
import os
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from bootstrapper._control.runs import backup_folder, backups
from bootstrapper._shared.protocol.backup import sealed_parts, unseal_backup
from tests.lab.fake_appliance import FakeAppliance

pytestmark = pytest.mark.in_process

KEEP = ("--backup", "kept")
CHANGE = "- config: router bgp 65000\n"
BEFORE = ["hostname fake", "password Unkn0wn-to-the-job", "description ends with a space "]


def text_of(lines):
    return "".join(f"{line}\n" for line in lines)


def many_lines(count):
    """They hardly compress, so their backup has several parts."""
    numbers = random.Random(1)
    return [f"snmp-server community {numbers.randbytes(8).hex()}" for _ in range(count)]


def files_of(result):
    return [Path(each["file"]) for each in result["backups"]]


def kept(cli):
    return sorted((cli.folder / "kept").iterdir())


def fill_disk(monkeypatch, row):
    def write(attempt, number, appliance, data):
        if number == row:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return backup_folder.write_backup(attempt, number, appliance, data)

    monkeypatch.setattr(backups, "write_backup", write)


@pytest.fixture(autouse=True)
def configured(fake):
    fake.configuration = list(BEFORE)


def test_a_large_backup_is_whole_and_on_disk_before_the_first_change_and_nowhere_else(cli, fake):
    fake.configuration += many_lines(5000)
    before, seen = text_of(fake.configuration), []
    fake.on("router bgp", lambda line: seen.extend(file.read_text() for file in kept(cli)))
    done = cli.run(fake.job(), CHANGE, options=[*KEEP, "-v"]).succeeded()

    [file], run = files_of(done.json), done.json["run"]
    assert seen == [before]
    assert re.fullmatch(rf"box_\d{{8}}T\d{{6}}Z_{run}-1\.cfg", file.name)
    assert f"box: backup of 5,003 lines in {file}" in done.err
    assert f"backup of box: {file}" in cli("show", run).out
    assert str(file) in cli("logs", run).out
    assert not re.search("Unkn0wn|snmp-server", cli.everything_written())
    with closing(sqlite3.connect(cli.home / "ledger.sqlite")) as ledger:
        stored = "".join(event for [event] in ledger.execute("SELECT event FROM events"))
    assert stored.count('"backuppart"') > 1
    assert "sealed" not in stored


def test_without_the_option_the_result_has_no_backups(cli, fake):
    assert "backups" not in cli.run(fake.job(), CHANGE).succeeded().json


@pytest.mark.parametrize("umask", [0, 0o277])
def test_modes_do_not_depend_on_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        folder = backup_folder.prepare_folder(tmp_path / "new/deeper")
        file = backup_folder.write_file(folder, "a", ".cfg", b"text")
    finally:
        os.umask(before)
    assert [each.stat().st_mode & 0o777 for each in (folder.parent, folder, file)] == [0o700, 0o700, 0o600]


def test_a_file_replaces_nothing_and_follows_no_link(tmp_path):
    (tmp_path / "a.cfg").write_text("earlier")
    (tmp_path / "a_2.cfg").symlink_to(tmp_path / "elsewhere")
    assert backup_folder.write_file(tmp_path, "a", ".cfg", b"later").read_text() == "later"
    assert (tmp_path / "a.cfg").read_text() == "earlier"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.cfg", "a_2.cfg", "a_3.cfg"]


@pytest.mark.parametrize(
    ("folder", "cause"),
    [("file", "Not a directory"), ("file/in", "Not a directory"), ("link", "symbolic link")],
)
def test_an_unusable_folder_is_refused_before_the_launch(cli, fake, folder, cause):
    (cli.folder / "file").touch()
    (cli.folder / "link").symlink_to(cli.folder)
    reason = cli.run(fake.job(), CHANGE, options=["--backup", folder]).failed("invalid_job", 2)
    assert reason.startswith(f"cannot keep backups in {folder}: ")
    assert cause in reason
    assert (fake.lines, cli("list", "--json").json) == ([], [])


@pytest.mark.parametrize(
    ("driver", "step"), [("linux", "run: id"), ("http", "request: /"), ("netmiko:linux", "run: id")]
)
def test_a_driver_that_cannot_read_a_whole_configuration_is_named(cli, driver, step):
    entry = f"{{driver: '{driver}', host: 127.0.0.1, username: u}}"
    job = f"version: 1\nappliances: {{a: {entry}}}\nsteps: [{step}]"
    assert f"driver '{driver}' cannot read" in cli.run(job, options=KEEP).failed("invalid_job", 2)
    assert not (cli.folder / "kept").exists()


def test_a_python_driver_may_offer_a_backup(cli):
    (cli.folder / "own").mkdir()
    cli.write("version: 1\nkind: python\ntransports: {local: {}}", name="own/driver.yaml")
    code = """
        from bootstrapper.driver import Operation

        class Touch(Operation, frozen=True, kw_only=True):
            def perform(self, appliance):
                pass

        def backup(appliance):
            appliance.log("the whole state".upper())
            return "the whole state".upper()

        OPERATIONS = {"touch": Touch}
    """
    cli.write(code, name="own/driver.py")
    job = "version: 1\nappliances: {a: {driver: own}}\nsteps: [touch: {}]"
    [file] = files_of(cli.run(job, options=[*KEEP, "--drivers", "own"]).succeeded().json)
    assert file.read_text() == "THE WHOLE STATE\n"
    assert "THE WHOLE STATE" not in cli.everything_written()


@pytest.mark.parametrize("reply", ["% Unknown command: show running-config", ""])
@pytest.mark.parametrize("step", [CHANGE, "- {run: clear ip bgp, retries: 1, unless: {run: show x}}"])
def test_nothing_is_sent_if_the_configuration_cannot_be_read(cli, fake, reply, step):
    fake.on("show running-config", reply)
    outcome = cli.run(fake.job(), step, options=KEEP)
    assert "its backup could not be read" in outcome.failed("rejected")
    assert (fake.commands, outcome.statuses, outcome.json["backups"], kept(cli)) == ([], ["failed"], [], [])


def test_a_configuration_that_is_cut_off_is_neither_kept_nor_quoted(cli, fake):
    def cut_off(line):
        line.send("hostname fake\nMIIEvQIBADANBgkq\n")
        raise EOFError

    fake.on("show running-config", cut_off)
    assert "its backup could not be read" in cli.run(fake.job(), CHANGE, options=KEEP).failed("unreachable")
    assert (fake.commands, kept(cli)) == ([], [])
    assert "MIIEvQ" not in cli.everything_written()


def test_nothing_is_sent_if_the_folder_has_gone_and_a_rerun_takes_the_backup(cli, fake):
    fake.greet = lambda line: (cli.folder / "kept").rmdir()
    outcome = cli.run(fake.job(), CHANGE, options=KEEP)
    assert re.search("could not be written: .*No such file", outcome.failed("launch_failed"))
    assert fake.commands == []
    fake.greet = lambda line: None
    [file] = files_of(cli("rerun", outcome.json["run"], "--json").succeeded().json)
    assert file.read_text() == text_of(BEFORE)


def test_a_process_that_cannot_write_the_backup_ends_the_run_and_stores_no_part(cli, fake, monkeypatch):
    """As `reap` would, for a worker in a cloud whose command has died."""
    monkeypatch.setattr(backups, "BackupReceiver", lambda attempt, exchange: None)
    outcome = cli.run(fake.job(), CHANGE, options=KEEP)
    assert "write the backup is gone" in outcome.failed("worker_lost")
    assert fake.commands == []
    assert "backuppart" not in cli.everything_written()


def test_a_rerun_keeps_the_first_backup_and_names_it_first(cli, fake):
    fake.on("second", "% Unknown command")
    run = cli.run(fake.job(), "- config: [first, second]", options=KEEP).json["run"]
    del fake.handlers["second"]
    result = cli("rerun", run, "--json").succeeded().json
    assert [each["attempt"] for each in result["backups"]] == [1, 2]
    assert [file.read_text() for file in files_of(result)] == [text_of(BEFORE), text_of([*BEFORE, "first"])]


def test_a_check_takes_a_backup_and_changes_nothing(cli, fake):
    [file] = files_of(cli.run(fake.job(), CHANGE, options=[*KEEP, "--check"]).succeeded().json)
    assert (file.read_text(), fake.commands) == (text_of(BEFORE), [])


def test_a_withdrawal_has_a_backup(cli, fake):
    job = (fake.job(head="name: declared"), "- ensure: ip route 192.0.2.0/24 blackhole")
    cli.run(*job).succeeded()
    fake.on(
        "no ip route 192.0.2.0/24 blackhole",
        lambda line: fake.configuration.remove("ip route 192.0.2.0/24 blackhole"),
    )
    [file] = files_of(cli.run(*job, options=[*KEEP, "--action", "delete"]).succeeded().json)
    assert (file.read_text(), fake.configuration) == (
        text_of([*BEFORE, "ip route 192.0.2.0/24 blackhole"]),
        BEFORE,
    )


def test_each_row_and_appliance_has_a_file_whatever_it_is_called(cli, fake):
    names = ["../x", "a/b", "a-b", "a-b", "-rf", "..", "é" * 200]
    cli.write("\n".join(["site", *names]), name="rows.csv")
    with FakeAppliance() as other:
        other.configuration = ["hostname other"]
        entry = "{driver: frr, transport: telnet, host: 127.0.0.1, port: %d}"
        job = f"""
            version: 1
            inputs: {{site: string}}
            appliances: {{"../one": {entry % fake.port}, "one": {entry % other.port}}}
            steps: [{{appliance: ../one, run: clear x}}, {{appliance: one, run: clear x}}]
        """
        done = cli.run(job, options=[*KEEP, "--each", "rows.csv"]).succeeded()
    assert sorted(files_of(done.json)) == kept(cli)
    assert len(kept(cli)) == 14
    assert all(re.match(r"\w", file.name) for file in kept(cli))
    for row in done.json["rows"]:
        assert [file.read_text() for file in files_of(row)] == [text_of(BEFORE), "hostname other\n"]
    assert "a/b: one: backup of 1 line in" in done.err
    assert f"backups in {cli.folder / 'kept'}: 14" in cli("show", done.json["run"]).out


def test_a_row_whose_backup_cannot_be_written_fails_alone(cli, fake, monkeypatch):
    cli.write("site\na\nb\nc", name="rows.csv")
    job = (fake.job(head="inputs: {site: string}"), "- run: clear {{ inputs.site }}")
    with monkeypatch.context() as patch:
        fill_disk(patch, 2)
        outcome = cli.run(*job, options=[*KEEP, "--each", "rows.csv"])
    assert "No space left" in outcome.failed("launch_failed")
    assert ["No space left" in row["reason"] for row in outcome.json["rows"]] == [False, True, False]
    assert sorted(fake.commands) == ["clear a", "clear c"]
    rows = cli("rerun", outcome.json["run"], "--json").succeeded().json["rows"]
    assert [[each["attempt"] for each in row["backups"]] for row in rows] == [[1], [2], [1]]


def test_only_the_whole_of_the_same_appliances_backup_opens_and_only_under_its_key():
    text, key = text_of(many_lines(5000)), os.urandom(32)
    parts = sealed_parts(text, 1, "box", key)
    pieces = [part.sealed for part in parts]
    whole = "".join(pieces)
    assert unseal_backup(whole, 1, "box", key) == text.encode()
    assert max(len(msgspec.json.encode(part)) for part in parts) < 24_000
    for sealed, *whose in [
        (whole, 1, "box", os.urandom(32)),
        (whole, 2, "box", key),
        (whole, 1, "other", key),
        ("".join(pieces[:-1]), 1, "box", key),
        ("".join([pieces[0], *pieces[2:]]), 1, "box", key),
    ]:
        assert unseal_backup(sealed, *whose) is None
