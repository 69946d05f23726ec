"""A job's `files`, from a terminal: which are read, where they go, and what the ledger keeps."""

import os
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from bootstrapper._control.runs.job_files import read_files
from bootstrapper._control.runs.registry import LauncherChoice
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.files import MAX_SMALL, JobFile
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.portable import check_portable
from tests.drivers.test_linux import job as linux_job

pytestmark = pytest.mark.in_process

INCLUDE = """- {name: say, run: "{% include 'a.j2' %}"}\n"""
LAST = "- {name: last, run: last}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def sparse(file, size):
    with file.open("wb") as opened:
        opened.truncate(size)


@pytest.fixture
def site(tmp_path):
    write(tmp_path, {"outside": "", "other/a": ""})
    write(
        folder := tmp_path / "site",
        dict.fromkeys(["a.j2", ".env", "p/b.j2", "p/.b.j2", "p/q/c.j2", "p/.git/d"], ""),
    )
    (folder / "p/up").symlink_to("..")
    (folder / "link").symlink_to("p/b.j2")
    (folder / "out").symlink_to("../outside")
    (folder / "away").symlink_to("../other")
    (folder / "broken").symlink_to("nothing")
    os.mkfifo(folder / "pipe")
    return folder


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        (["./a.j2", "*.j2", "link"], ["a.j2", "link"]),
        (["p/*.j2"], ["p/b.j2"]),
        (["**/*.j2"], ["a.j2", "p/b.j2", "p/q/c.j2"]),
        (["p/q/**", ".env", "p/.*"], [".env", "p/.b.j2", "p/q/c.j2"]),
    ],
)
def test_a_pattern_finds_files_as_a_shell_does(site, patterns, names):
    assert list(read_files(patterns, site)) == names


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("*.cfg", "matches no file"),
        ("a.j3", "does not exist; did you mean 'a.j2'"),
        ("/etc/hostname", "inside the job's folder"),
        ("p/../../outside", "inside the job's folder"),
        ("out", "a link that leaves"),
        ("away/*", "a link that leaves"),
        ("broken", "No such file"),
        ("p", r"is a folder; .* 'p/\*\*'"),
        ("p/up", "a link to a folder"),
        ("pipe", "not a regular file"),
        ("{{ inputs.x }}", "is a template"),
    ],
)
def test_what_is_no_file_of_the_folder_is_refused(site, pattern, reason):
    with pytest.raises(Mistake, match=reason):
        read_files([pattern], site)


@pytest.mark.parametrize(
    ("count", "size", "reason"), [(1001, 0, "1,000 files"), (9, MAX_SMALL, "8 MiB"), (1, 2**34 + 1, "16 GiB")]
)
def test_too_many_or_too_large_are_refused(tmp_path, count, size, reason):
    for number in range(count):
        sparse(tmp_path / str(number), size)
    with pytest.raises(Mistake, match=f"limit of {reason}"):
        read_files(["*"], tmp_path)


def test_a_large_file_is_neither_held_nor_stored(cli, fake):
    sparse(cli.folder / "fw.bin", 64 * 2**20)
    tracemalloc.start()
    [file] = read_files(["fw.bin"], cli.folder).values()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (file.size, file.path) == (64 * 2**20, str(cli.folder / "fw.bin"))
    assert peak < 4 * MAX_SMALL
    cli.run(fake.job(head="files: fw.bin"), LAST).succeeded()
    assert len(cli.everything_written()) < MAX_SMALL
    reason = cli.run(fake.job(head="files: fw.bin"), LAST, options=("--on", "qemu")).failed("invalid_job", 2)
    assert "put: {path, url, sha256}" in reason
    assert len(cli("list", "--json").json) == 1


def test_openstack_carries_less_than_the_others():
    files = {"a": JobFile.holding(bytes(600_000))}
    LauncherChoice("ec2", {}).check_can_carry(files)
    with pytest.raises(Mistake, match=r"512 KiB .* 'put: \{path, url, sha256\}'"):
        LauncherChoice("openstack", {}).check_can_carry(files)


def test_a_rerun_has_the_stored_files_unless_it_is_given_the_job(cli, fake):
    write(cli.folder, {"a.j2": "first", "b.j2": "unread"})
    fake.on("last", "% Not today")
    run = cli.run(fake.job(head="files: '*.j2'"), INCLUDE, LAST).json["run"]

    def said(*options):
        fake.commands.clear()
        cli("rerun", run, "--json", *options).failed("rejected")
        return [command for command in fake.commands if command in ("first", "second")]

    (cli.folder / "a.j2").unlink()
    assert said("--from-start") == ["first"]
    write(cli.folder, {"a.j2": "first\r\n", "b.j2": "changed"})
    assert said("--job", "job.yaml") == []
    write(cli.folder, {"a.j2": "second"})
    assert said("--job", "job.yaml") == ["second"]


def test_a_rerun_refuses_a_large_file_that_has_changed_or_gone(cli, fake):
    write(cli.folder, {"a.j2": "{# " + "x" * MAX_SMALL + " #}large"})
    fake.on("last", "% Not today")
    run = cli.run(fake.job(head="files: a.j2"), INCLUDE, LAST).json["run"]
    assert "large" in fake.commands
    cli("rerun", run, "--json").failed("rejected")
    write(cli.folder, {"a.j2": "other"})
    assert "'a.j2' in 'files' has changed" in cli("rerun", run, "--json").failed("invalid_job", 2)
    (cli.folder / "a.j2").unlink()
    assert "No such file" in cli("rerun", run, "--json").failed("invalid_job", 2)


def test_a_request_id_names_its_files_too_and_pruning_drops_them(cli, fake):
    job, same = (fake.job(head="files: a.j2"), INCLUDE), ("--request-id", "one")
    write(cli.folder, {"a.j2": "a line to forget"})
    assert cli.run(*job, options=same).json["run"] == cli.run(*job, options=same).json["run"]
    cli.run(*job).succeeded()
    with closing(sqlite3.connect(cli.home / "ledger.sqlite")) as ledger:
        assert ledger.execute("SELECT data FROM contents").fetchall() == [(b"a line to forget",)]
    write(cli.folder, {"a.j2": "other"})
    assert "another 'a.j2'" in cli.run(*job, options=same).failed("invalid_job", 2)
    cli("prune", "--older-than", "0").succeeded()
    cli.printed = ""
    assert "a line to forget" not in cli.everything_written()


def test_each_row_of_a_fleet_chooses_its_file(cli, fake):
    write(cli.folder, {"p/a.j2": "say a", "p/b.j2": "say {{ inputs.role }}", "rows.csv": "role\na\nb\n"})
    job = (
        fake.job(head="files: p/*\ninputs: {role: string}"),
        """- run: "{% include 'p/' ~ inputs.role ~ '.j2' %}\"""",
    )
    cli.run(*job, options=("--each", "rows.csv")).succeeded()
    assert sorted(command for command in fake.commands if "say" in command) == ["say a", "say b"]
    assert "'p/c.j2' is not among" in cli.run(*job, options=("-i", "role=c")).failed("invalid_job", 2)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("p/admin", "S3cret-value", "holds secret 'admin'"),
        ("p/admin.previous", "S3cret-value", "holds secret 'admin'"),
        ("p/other.key", "S3cret-value", "holds secret 'own'"),
        ("p/tls", "-----BEGIN PRIVATE KEY-----\r\n" + "A" * 64 + "\r\nS3cret-value", "holds a private key"),
    ],
)
def test_a_secret_is_not_stored_as_one_of_the_files(cli, fake, name, text, reason):
    write(cli.folder, {name: text})
    secrets = "{admin: 'file:./p/admin', own: 'file:p/{{ inputs.site }}.key'}"
    head = f"files: p/*\ninputs: {{site: {{default: here}}}}\nsecrets: {secrets}"
    assert reason in cli.run(fake.job(head=head), LAST).failed("invalid_job", 2)
    assert reason in cli("validate", "job.yaml").err
    assert "S3cret-value" not in cli.everything_written()


def test_a_portable_job_has_no_files(fake):
    with pytest.raises(Mistake, match="PortableJob cannot carry 'files'"):
        check_portable(load_job(fake.job(head="files: a") + LAST))


@pytest.mark.vm
@pytest.mark.long
def test_a_real_router_follows_an_included_declaration(cli, router):
    head = f"""\
        version: 1
        name: peers
        files: [parts/*.j2]
        secrets: {{admin: env:ROUTER_PASSWORD, bgp: env:BGP}}
        appliances:
          r: {{driver: frr, host: 127.0.0.1, port: {router.ssh_port}, username: {router.username},
               password: "{{{{ secrets.admin }}}}"}}
    """
    job = head, """steps: [{ensure: "{% include 'parts/bgp.j2' %}"}]"""
    cli.environment["BGP"] = "Bgp-S3cret-word"
    lines = "neighbor {{ at }} remote-as 1\nneighbor {{ at }} password {{ secrets.bgp }}"
    macro = "{% macro peer(at) %}" + lines + "{% endmacro %}"
    bgp = "{% from 'parts/m.j2' import peer %}router bgp 65000\r\n {{ peer('192.0.2.1') | indent(1) }}"
    write(cli.folder, {"parts/m.j2": macro, "parts/bgp.j2": bgp})
    cli.run(*job).succeeded()
    assert "neighbor 192.0.2.1 password Bgp-S3cret-word" in router.running()
    write(cli.folder, {"parts/bgp.j2": bgp.replace("2.1", "2.2")})
    assert "neighbor 192.0.2.2" in cli.run(*job, options=("--action", "update", "--check")).succeeded().out
    cli.run(*job, options=("--action", "update")).succeeded()
    assert "192.0.2.2" in router.running()
    assert "192.0.2.1" not in router.running()
    cli.run(*job, options=("--action", "delete")).succeeded()
    assert "router bgp" not in router.running()
    assert "Bgp-S3cret-word" not in cli.everything_written()


def test_a_real_shell_gets_exact_values_through_files_and_macros(direct, machine, sshd):
    user, value = machine.user(), "a 'b' \"$(touch bad)\"; touch bad"
    direct.secrets["admin"] = user.password
    macro = "{% macro keep(text, name) %}printf %s {{ text }} > {{ name }}\n{% endmacro %}"
    script = "{% import 'm.j2' as m %}{{ m.keep(inputs.x, 'one') }}{{ m.keep(files['data'], 'two') }}"
    write(direct.folder, {"m.j2": macro, "a.j2": script, "data": "{{ 7*7 }} $HOME\n"})
    head = "secrets: {admin: env:A}\ninputs: {x: string}\nfiles: ['*.j2', data]"
    step = """- config: "{% include 'a.j2' %}\""""
    direct(linux_job(sshd, user, head=head), step, inputs={"x": value}).succeeded()
    made = {file.name: file.read_text() for file in user.home.iterdir()}
    assert made == {"one": value, "two": "{{ 7*7 }} $HOME\n"}
