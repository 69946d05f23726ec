"""Rotations of real accounts' passwords, on real OpenSSH."""

import pytest

from tests.drivers.test_linux import opens
from tests.lab.machine import Machine
from tests.lab.network import isolated_network

SECRETS = "secrets: {key: {from: 'file:key', rotate: true}, root: 'file:root'}"
UPDATE = ["--action", "update"]


@pytest.fixture(scope="module")
def machine():
    with isolated_network(), Machine() as started:
        started.port = started.sshd("PermitRootLogin yes", "AllowTcpForwarding yes").port
        yield started


@pytest.fixture
def user(machine, cli):
    """An account whose password is the rotated secret. `machine.root` may set it."""
    made, machine.root = machine.user(), machine.user()
    machine.inside("usermod", "--non-unique", "--uid", "0", machine.root.name)
    (cli.folder / "key").write_text(made.password)
    (cli.folder / "root").write_text(machine.root.password)
    return made


def login(machine, user, secret, more=""):
    place = f"host: 127.0.0.1, port: {machine.port}, username: {user.name}"
    return f"{{{more}{place}, password: '{{{{ secrets.{secret} }}}}'}}"


def job(machine, more="", **logins):
    lines = [
        f"  {name}: {login(machine, *each, f'driver: linux, {more}')}\n" for name, each in logins.items()
    ]
    return f"version: 1\ntimeout: 60s\n{SECRETS}\nappliances:\n{''.join(lines)}steps:\n"


def setting(user, more):
    return f"- {{set_password: {{username: {user.name}, password: '{{{{ secrets.key }}}}'}}, {more}}}\n"


def test_another_users_password_is_rotated_only_by_the_action_that_sets_it(cli, machine, user):
    text = job(machine, box=(machine.root, "root")), setting(user, "actions: CREATE"), "- run: 'true'"
    cli.run(*text).succeeded()
    first = (cli.folder / "key").read_text()
    assert "not rotated" in cli.run(*text, options=UPDATE).succeeded().json["reason"]
    assert (cli.folder / "key").read_text() == first != user.password
    assert opens(machine, user, first)


@pytest.mark.vm
def test_a_command_may_set_in_one_action_what_set_password_sets_in_the_other(cli, machine, user):
    line = f"echo {user.name}:{{{{ secrets.key }}}} | /usr/sbin/chpasswd -c SHA512"
    command = f"- {{run: '{line}', actions: CREATE}}\n"
    text = job(machine, box=(machine.root, "root")), command, setting(user, "actions: UPDATE")
    for options in ([], UPDATE):
        before = (cli.folder / "key").read_text()
        cli.run(*text, options=options).succeeded()
        assert (cli.folder / "key.previous").read_text() == before
        assert opens(machine, user, (cli.folder / "key").read_text())


@pytest.mark.vm
@pytest.mark.parametrize("was_set", [True, False])
def test_logins_settle_a_rotation_that_another_run_has_left(cli, machine, user, was_set):
    steps = ["- {run: 'false', actions: CREATE}\n", setting(user, "actions: CREATE")]
    text = job(machine, box=(machine.root, "root")), *steps[:: -1 if was_set else 1], "- run: 'true'"
    cli.run(*text).failed("rejected")
    cli.run(*text, options=UPDATE).succeeded()
    assert opens(machine, user, (cli.folder / "key").read_text())
    assert opens(machine, user, user.password) != was_set


@pytest.mark.vm
@pytest.mark.parametrize(("actions", "code"), [("DELETE", 0), ("CREATE", 1)])
def test_an_appliance_without_the_new_value_keeps_the_stored_one(cli, machine, user, actions, code):
    other = machine.user(password=user.password)
    head = job(machine, a=(user, "key"), b=(other, "key"))
    steps = "- {set_password: '{{ secrets.key }}', appliance: a}\n"
    outcome = cli.run(head, steps, f"- {{run: 'true', appliance: b, actions: {actions}}}")
    assert outcome.code == code, outcome.out
    assert opens(machine, other, (cli.folder / "key").read_text())
    assert opens(machine, user, (cli.folder / ("key.pending" if code else "key")).read_text())


@pytest.mark.vm
@pytest.mark.parametrize("sets", [True, False])
def test_a_jump_hosts_password_is_proved(cli, machine, user, sets):
    head = job(machine, f"jump_host: {login(machine, user, 'key')}, ", box=(machine.root, "root"))
    outcome = cli.run(head, setting(user, "") if sets else "- run: unused={{ secrets.key }}")
    assert outcome.code == (0 if sets else 1), outcome.out
    assert opens(machine, user, (cli.folder / "key").read_text())
    assert opens(machine, user, user.password) != sets
