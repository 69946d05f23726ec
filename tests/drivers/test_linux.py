"""The `linux` driver, and first boot, on real OpenSSH with real accounts."""

import subprocess
import uuid
from dataclasses import replace

import pytest

from bootstrapper._shared.paths import shipped
from tests.lab.machine import Sshd
from tests.lab.waiting import wait_until

NEW = 'Ch0sen\'s "own" $ecret'


@pytest.fixture
def user(machine, direct):
    made = machine.user()
    direct.secrets |= {"admin": made.password}
    return made


def job(sshd, user, *keys, head="secrets: {admin: env:A}"):
    keys = ("driver: linux", "host: 127.0.0.1", f"port: {sshd.port}", f"username: {user.name}", *keys)
    lines = "".join(f"    {key}\n" for key in (*keys, 'password: "{{ secrets.admin }}"'))
    return f"version: 1\ntimeout: 60s\n{head}\nappliances:\n  host:\n{lines}steps:\n"


def opens(machine, user, password):
    """By the shadow file, which the product never reads."""
    digest = machine.inside("getent", "shadow", user.name).split(":")[1]
    command = ["openssl", "passwd", "-6", "-salt", digest.split("$")[2], "-stdin"]
    return subprocess.check_output(command, input=password, text=True).strip() == digest


def test_an_exit_code_rejects_a_line_unless_the_step_reads_it(direct, sshd, user):
    steps = """\
        - {run: "printf 'no newline'; exit_with() { return $1; }", expect: ^no newline$}
        - {run: exit_with 3, expect: "{{ reply.status == 3 }}"}
        - {run: touch skipped, unless: {run: test -d .}}
        - {run: test -e late || ! touch late, until: ^$}
        - config: [touch first, ls /nowhere, touch last]
    """
    done = direct(job(sshd, user), steps)
    assert "line 2 `ls /nowhere` ended with exit code 2" in done.failed("rejected")
    assert done.json["steps"][-1]["applied"] == ["touch first"]
    assert sorted(file.name for file in user.home.iterdir()) == ["first", "late"]


def test_a_script_of_several_lines_runs_with_its_values_as_data(direct, sshd, user):
    steps = """\
        - config: |
            if true; then
              printf %s {{ inputs.x }} > word
            fi
            cat > file <<END
            # {{ inputs.x }}

              indented
            END
        - {put: {path: "{{ inputs.x }}", base64: AP8=, mode: "0640"}}
        - config: echo 'never closed
    """
    value = "it's $(touch oops) !!"
    head = "secrets: {admin: env:A}\ninputs: {x: string}"
    done = direct(job(sshd, user, head=head), steps, inputs={"x": value})
    assert "middle of a command" in done.failed("rejected")
    written = {file.name: file.read_bytes() for file in user.home.iterdir()}
    assert written == {
        "word": value.encode(),
        "file": f"# {value}\n\n  indented\n".encode(),
        value: b"\0\xff",
    }


@pytest.mark.parametrize(
    ("driver", "shell"), [("linux", "/bin/sh"), ("netmiko:linux", "/bin/sh"), ("netmiko:linux", "/bin/bash")]
)
def test_a_secret_stays_text_and_a_script_stops_inside_an_if(direct, machine, user, driver, shell):
    machine.inside("usermod", "--non-unique", "--uid", "0", "--shell", shell, user.name)
    direct.secrets["key"] = secret = "s3cr3t-w0rd's $(touch RAN) !! \\"
    steps = """\
        - config: |
            sed s#OLD#NEW# > out <<EOF
            name={{ secrets.key }}
            EOF
            if true; then
              echo '{{ secrets.key }}!' | cat > /dev/null
              cp /absent x
              touch copied
            fi
    """
    text = job(machine.sshd("PermitRootLogin yes"), user, head="secrets: {admin: env:A, key: env:K}")
    done = direct(text.replace("driver: linux", f"driver: {driver}"), steps)
    assert "ended with exit code 1: \"cp: cannot stat '/absent'" in done.failed("rejected")
    assert {file.name: file.read_text() for file in user.home.glob("[!.]*")} == {"out": f"name={secret}\n"}
    assert "name=" in done.log
    assert "s3cr3t" not in done.log + done.out


def test_a_script_may_end_in_a_command_that_cuts_the_connection(direct, sshd, user):
    steps = """\
        - {config: ["if true; then", "  echo $$ > old; kill -9 $PPID; sleep 9", fi], reconnect: true}
        - run: test "$(cat old)" != $$
    """
    direct(job(sshd, user), steps).succeeded()


def test_a_user_name_is_data_when_its_password_is_set(direct, machine, user):
    other, name = machine.user(), "a$(>RAN)"
    machine.inside("sed", "-i", f"s/^{other.name}:/{name}:/", "/etc/passwd", "/etc/shadow")
    machine.inside("usermod", "--non-unique", "--uid", "0", user.name)
    direct.secrets["new"] = NEW
    text = job(machine.sshd("PermitRootLogin yes"), user, head="secrets: {admin: env:A, new: env:N}")
    direct(text, f"- set_password: {{username: '{name}', password: '{{{{ secrets.new }}}}'}}").succeeded()
    assert opens(machine, replace(other, name=name), NEW)
    assert not (user.home / "RAN").exists()


def test_the_example_runs(direct, sshd, user):
    inputs = {"address": "127.0.0.1", "port": sshd.port, "username": user.name, "folder": "my app"}
    direct.secrets["licence"] = "line one\nline two\n"
    done = direct((shipped("templates") / "jobs/linux.yaml").read_text(), inputs=inputs).succeeded()
    assert (user.home / "my app/licence").read_text() == direct.secrets["licence"]
    assert done.json["outputs"]["kernel"] == subprocess.getoutput("uname -r")


@pytest.mark.parametrize("form", ["in the login", "in the shell", "not forced"])
def test_the_factorys_password_is_replaced_and_a_second_run_finds_that_done(direct, machine, form):
    interactive = ("KbdInteractiveAuthentication yes", "PasswordAuthentication no")
    sshd = machine.sshd(*interactive if form == "in the login" else ())
    user = machine.user(password="factory-default", expired=form != "not forced")
    direct.secrets["admin"] = NEW
    for run in ("first", "second"):
        done = direct(job(sshd, user, "factory_password: factory-default"), f"- run: touch {run}").succeeded()
        assert opens(machine, user, NEW)
        assert "ecret" not in done.log
    assert sorted(file.name for file in user.home.iterdir()) == ["first", "second"]


def test_a_password_that_the_policy_refuses_is_quoted_and_the_old_one_stays(direct, machine, sshd, user):
    done = direct(job(sshd, user), "- set_password: abc")
    assert "longer password" in done.failed("rejected")
    assert opens(machine, user, user.password)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.vm
def test_a_rotation_that_is_killed_leaves_a_stored_password_that_works(cli, machine, sshd, user, moment):
    store = cli.folder / "admin"
    store.write_text(user.password)
    halt = "- run: test -e halted || { touch halted; read -r never; }\n"
    change = '- set_password: "{{ secrets.admin }}"\n'
    head = "secrets: {admin: {from: 'file:admin', rotate: true}}"
    text = job(sshd, user, head=head) + (halt + change if moment == "before" else change + halt)
    running = cli.start("run", cli.write(text), "--json")
    wait_until((user.home / "halted").exists)
    subprocess.run(["kill", "-9", str(cli.worker_pid())], check=True)
    run = cli.finish(running).json["run"]
    pending = (cli.folder / "admin.pending").read_text()
    assert store.read_text() == user.password
    assert opens(machine, user, user.password if moment == "before" else pending)

    cli("rerun", run, "--unknown", "repeat").succeeded()
    assert store.read_text() == pending
    assert opens(machine, user, pending)
    assert pending not in cli.everything_written()


def test_a_console_is_taken_from_its_expired_factory_password(direct, machine):
    user = machine.user(password="factory-default", expired=True)
    console = Sshd(machine.console_server(machine.serial_line(), "telnet"), None)
    direct.secrets["admin"] = NEW
    keys = ("transport: console", "factory_password: factory-default")
    direct(job(console, user, *keys), "- run: touch done").succeeded()
    assert opens(machine, user, NEW)
    assert (user.home / "done").exists()


def test_reboot_waits_until_the_boot_id_is_new(direct, machine, sshd, user):
    """The `sudo` is a fake, which ends the session at once and changes the boot id a moment later."""
    boot_id = "/proc/sys/kernel/random/boot_id"
    (user.home / "id").write_text(f"{uuid.uuid4()}\n")
    (user.home / "id").chmod(0o666)
    (user.home / "sudo").write_text(
        f"#!/bin/sh\ntrap '' HUP\n(sleep 0.5; echo {uuid.uuid4()} > id; touch $1) &\nkill -9 $PPID\n"
    )
    (user.home / "sudo").chmod(0o755)
    machine.inside("mount", "--bind", f"/home/{user.name}/id", boot_id)
    try:
        steps = "- run: PATH=$HOME:$PATH\n- reboot: true\n- run: test -e reboot"
        direct(job(sshd, user), steps).succeeded()
    finally:
        machine.inside("umount", boot_id)
    assert (user.home / "reboot").exists()
