"""Jobs at a server's console: real login and FRR behind real websockify, and a fake of Nova's API."""

import json
import shlex
import shutil
import uuid

import pytest

from bootstrapper._shared.paths import shipped
from tests.lab.machine import sockets
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

JOB = """
version: 1
name: first-boot
timeout: 90s
inputs: {server: string}
secrets: {password: env:LOGIN, factory: env:FACTORY}
appliances:
  box:
    transport: nova_console
    server: "{{ inputs.server }}"
"""
FAKE_REBOOT = """#!/bin/sh
cat /proc/sys/kernel/random/uuid > boot_id
echo booted >> file
seq 500
kill -KILL $PPID
"""


@pytest.fixture
def cloud(cli, nova):
    """Ask for it after the fixture that makes the network."""
    nova.start_proxy()
    cli.write(json.dumps({"clouds": {"fake": nova.settings}}), name="clouds.yaml")
    cli.environment |= {"OS_CLOUD": "fake", "LOGIN": "a-new-Passw0rd-of-ours", "FACTORY": "unused-one"}
    return nova


def linux_server(machine, cloud):
    near = machine.serial_line()
    return cloud.add_server(cloud.serial_port(f"/proc/{machine._init}/root{near.readlink()},rawer"))


def linux(user):
    login = {"driver": "linux", "username": user.name, "password": "{{ secrets.password }}"}
    login["factory_password"] = "{{ secrets.factory }}"
    return JOB + "".join(f"    {key}: '{value}'\n" for key, value in login.items())


def test_a_factory_login_is_replaced_and_a_reboot_is_followed_after_the_url_has_expired(machine, cli, cloud):
    user = machine.user()
    cli.environment["FACTORY"] = user.password
    (user.home / "boot_id").write_text(f"{uuid.uuid4()}\n")
    (user.home / "boot_id").chmod(0o666)
    machine.inside("mount", "--bind", f"/home/{user.name}/boot_id", "/proc/sys/kernel/random/boot_id")
    (user.home / ".profile").write_text("PATH=$HOME:$PATH")
    (user.home / "sudo").write_text(FAKE_REBOOT)
    (user.home / "sudo").chmod(0o755)
    server = linux_server(machine, cloud)
    cloud.servers[server].statuses = ["BUILD", "BUILD", "ACTIVE"]
    cloud.servers[server].errors = [409, 429, 503]
    steps = """
        steps:
          - run: echo one > file
          - {run: exit, reconnect: true}
          - reboot: true
          - run: echo two >> file
    """
    job = cli.write(linux(user), steps)

    running = cli.start("run", job, "-i", f"server={server.upper()}", "--json", "--verbose")
    wait_until(lambda: sockets("established", cloud.servers[server].port), 60)
    cloud.expire_tokens()
    done = cli.finish(running).succeeded()

    assert (user.home / "file").read_text() == "one\nbooted\ntwo\n"
    assert "replaced the factory's password" in done.err
    assert f"waiting for server {server} to start" in done.err
    wait_until(lambda: user.name not in machine.inside("ps", "-e", "-o", "user="))
    [token] = cloud.tokens
    for secret in (token, user.password, cli.environment["LOGIN"]):
        assert secret not in cli.everything_written()


def test_every_row_of_a_fleet_is_connected_at_once_and_a_bad_row_fails_alone(machine, cli, cloud):
    user = machine.user(cli.environment["LOGIN"])
    good = [linux_server(machine, cloud) for _ in range(2)]
    off = cloud.add_server(statuses=["SHUTOFF"])
    cli.write("\n".join(["server", *good, off]), name="rows.csv")
    steps = "steps: [{run: 'until [ -e go ]; do sleep 0.1; done; tty >> lines'}]"
    job = cli.write(linux(user), steps)

    running = cli.start("run", job, "--each", "rows.csv", "--parallel", 1, "--json")
    wait_until(lambda: all(sockets("established", cloud.servers[each].port) for each in good), 60)
    cloud.expire_tokens()
    (user.home / "go").touch()
    done = cli.finish(running)

    assert "1 of 3 rows failed" in done.failed("unreachable")
    assert f"server {off} is SHUTOFF" in done.json["reason"]
    assert len(set((user.home / "lines").read_text().split())) == 2
    cloud.servers[off] = cloud.servers[good[0]]
    cli("rerun", done.json["run"]).succeeded()
    assert (len(cloud.tokens), len((user.home / "lines").read_text().split())) == (3, 3)


def test_ensure_keeps_its_state_by_the_servers_id(router, cli, cloud):
    shell = cli.folder / "vtysh.sh"
    shell.write_text(f"while :; do TERM=vt100 {shlex.join(router._enter('vtysh'))}; done")
    server = cloud.add_server(cloud.serial_port(f"EXEC:sh {shell},pty,stderr,setsid,ctty"))
    route = "ip route 192.0.2.0/24 blackhole"
    job = "job.yaml"
    (cli.folder / job).write_text(f"{JOB}    driver: frr\nsteps: [{{ensure: {route}}}, {{save: true}}]")
    given = (job, "-i", f"server={server}")

    assert route in cli("plan", *given).succeeded().out
    assert cloud.tokens == []
    assert route in cli("run", *given, "--check").succeeded().out
    assert route not in router.running()
    cli("run", *given).succeeded()
    assert route in router.saved()
    other = cli("run", job, "-i", f"server={cloud.add_server()}", "--action", "delete")
    assert (other.code, "has no state" in other.err) == (2, True)
    cli("run", *given, "--action", "delete").succeeded()
    assert route not in router.saved()
    assert f"forgot {server}" in cli("forget", server).succeeded().out


def test_a_recording_holds_no_url_and_is_replayed_without_a_cloud(machine, cli, cloud):
    user = machine.user(cli.environment["LOGIN"])
    (folder := cli.folder / "acme").mkdir()
    shutil.copy(shipped("drivers") / "linux/driver.yaml", folder)
    job = cli.write(linux(user).replace("'linux'", "acme"), "steps: [{run: echo hello}]")

    cli("driver", "record", "acme", job, "-i", f"server={linux_server(machine, cloud)}").succeeded()

    [transcript] = folder.glob("transcripts/*")
    assert "echo hello" in transcript.read_text()
    assert cloud.tokens[0] not in transcript.read_text()
    (cli.folder / "clouds.yaml").unlink()
    cli("driver", "check", "acme").succeeded()
    without_cloud = cli("run", job, "--drivers", "acme", "-i", f"server={cloud.add_server()}")
    assert (without_cloud.code, "no usable cloud" in without_cloud.err) == (2, True), without_cloud.err
