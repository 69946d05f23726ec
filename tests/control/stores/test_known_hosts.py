"""What the launcher makes of `host_key: known_hosts`, before any worker."""

import json
import subprocess

import pytest

from bootstrapper._control.heat.properties import read_definition
from bootstrapper._control.heat.software_config import check_appliance
from bootstrapper._control.stores.known_hosts import Host, look_up
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.portable import check_portable
from tests.lab import parts
from tests.lab.frr import make_key

pytestmark = pytest.mark.in_process


def job(**keys):
    box = {"driver": "linux", "host": "127.0.0.1", "username": "me", "host_key": "known_hosts"} | keys
    step = {"request": "/"} if box["driver"] == "http" else {"run": "true"}
    head = {"version": 1, "inputs": {"key": {"default": "known_hosts"}}, "secrets": {"at": "barbican:at"}}
    return json.dumps(head | {"appliances": {"box": box}, "steps": [step]})


def test_the_lines_that_are_found_are_those_that_ssh_keygen_finds(tmp_path):
    keygen = parts.program("ssh-keygen", "apt-get install openssh-client")
    key = make_key(tmp_path / "key").with_suffix(".pub").read_text()
    file = tmp_path / "known_hosts"
    file.write_text("".join(f"{name} {key}" for name in ("c", "a", "a", "z", "2001:db8::1", "[b]:830", "a")))
    subprocess.run([keygen, "-H", "-f", file], check=True, capture_output=True)
    patterns = ["A,b.lab", "*.lab,!b.*", "?", "[?]:830", "[ab]*", "!a", "#a", "@revoked *", "a.", "2001:*"]
    file.write_text(file.read_text() + "".join(f"{each} {key}" for each in patterns))
    hosts = [*(Host(name, 22) for name in ("a", "b", "c", "b.lab", "c.lab", "2001:DB8:0::1")), Host("b", 830)]
    for host, found in look_up(file, hosts).items():
        said = subprocess.run([keygen, "-F", host.name, "-f", file], capture_output=True, text=True).stdout
        lines = {int(line.split()[5]) for line in said.splitlines() if line.startswith("# Host")}
        assert {entry.line for entry in found.entries} == lines


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"driver": "http"}, "is for SSH, and the transport is 'https'; give a 'ca_cert'"),
        ({"driver": "frr", "transport": "telnet"}, "is for SSH, and the transport is 'telnet'"),
        ({"host": "{{ secrets.at }}"}, "not one from a secret or a capture"),
        ({"jump_host": "{{ secrets.at }}"}, "not one from a secret or a capture"),
    ],
)
def test_what_cannot_be_looked_up_is_refused(cli, keys, words):
    cli.environment["HOME"] = str(cli.folder)
    for command in ("validate", "run"):
        assert words in cli(command, cli.write(job(**keys)), "--json").failed("invalid_job", code=2)


def test_a_missing_or_damaged_file_is_named_and_only_a_run_needs_it(cli):
    cli.environment["HOME"] = str(cli.folder)
    file = cli.folder / ".ssh/known_hosts"
    assert f"{file}, which does not exist" in cli.run(job()).failed("invalid_job", code=2)
    cli("validate", "job.yaml").succeeded()
    cli("plan", "job.yaml").succeeded()
    file.mkdir(parents=True)
    assert f"cannot read {file}" in cli.run(job()).failed("invalid_job", code=2)
    file.rmdir()
    file.write_bytes(b"# caf\xe9\n127.0.0.1 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMq\n")
    assert "whose line 2 is damaged" in cli.run(job()).failed("invalid_job", code=2)


def test_a_stack_has_no_file():
    unset = dict.fromkeys(["secrets", "actions", "rerun", "input_values"])
    for check in (
        lambda: read_definition(unset | {"job": job()}),
        lambda: read_definition(unset | {"job": job(host_key="{{ inputs.key }}")}),
        lambda: check_appliance({"jump_host": {"host": "a", "host_key": "known_hosts"}}),
        lambda: check_portable(load_job(job())),
    ):
        with pytest.raises(Mistake, match="give 'host_key' the key or its fingerprint"):
            check()


def test_a_worker_that_was_given_no_entry_sends_no_password(direct, machine, sshd):
    user = machine.user()
    direct.secrets["at"] = user.password
    done = direct(job(port=sshd.port, username=user.name, password="{{ secrets.at }}"))
    assert "has not been looked up" in done.failed("invalid_job")
    assert user.name not in sshd.log
