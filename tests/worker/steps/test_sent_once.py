"""`until`, `retries` and a lock never repeat a change, and any command that looks can still be polled."""

import json

import pytest

from bootstrapper._shared.drivers.command_line.operations import Run
from bootstrapper._shared.drivers.netconf.operations import Rpc
from tests.lab.shell import Shell

POLLS = """\
systemctl is-active backup
sudo systemctl status restart.service
test -f /run/reboot-required
curl -fsS http://localhost/start 2>>/dev/null | grep -c 'a >> b; reboot'
curl -G -d a=b http://localhost/
ping -c1 backup
docker exec web cat /ready
/opt/check-backup.sh
velero backup status
execute ping 192.0.2.1
request license info
anything else"""
CHANGES = """\
echo x>>log
cd /; sudo -n systemctl restart nginx && systemctl is-active nginx
sh -c 'date | tee -a log'
curl -sX POST http://localhost/backups
curl --data-binary @a http://localhost/
/opt/backup.sh
useradd test
copy running-config tftp://192.0.2.1/a
request system software add a.tgz
execute backup config tftp a
/system backup save"""
SCRIPT = "version: 1\nappliances: {box: {driver: script}}\nsteps:\n"
TWO_CALLS = """
from bootstrapper.driver import Operation

class Both(Operation, frozen=True):
    def perform(self, appliance):
        appliance.call("run", command="first")
        return appliance.call("run", command="second")

OPERATIONS = {"both": Both}
"""
DRIVER = r"""
version: 1
transports: {telnet: {}}
modes: {main: {prompt: '(?P<name>\w+)#'}}
mode: main
errors: '^% '
busy: '^% Locked'
"""


def test_a_command_is_a_poll_unless_its_words_say_that_it_acts():
    commands = [*POLLS.split("\n"), *CHANGES.split("\n")]
    assert [each for each in commands if Run(command=each).can_poll()] == POLLS.split("\n")


def test_an_rpc_is_a_poll_only_if_its_name_says_so():
    polls = ["<ping/>", "<file-list/>", "<command>show chassis alarms</command>"]
    changes = ["<make-toast/>", "<commit/>", "<request-reboot/>", "<command>clear log</command>"]
    assert [xml for xml in polls + changes if Rpc(xml=xml).can_poll()] == polls


@pytest.mark.parametrize(
    "step",
    [
        {"run": "echo a >> log", "until": "done"},
        {"run": "echo a >> log; false", "until": "done"},
        {"run": "echo a >> log", "expect": "done", "retries": 2},
        {"run": {"command": "f", "idempotent": False}, "until": "done"},
        {"dialog": "f", "until": "done"},
        {"config": "f", "until": "done"},
    ],
)
def test_a_change_in_a_shell_is_made_once(direct, step):
    shell = Shell(direct, "dash")
    assert "not sent again" in shell({"config": "f() { echo a >> log; }"}, step).json["reason"]
    assert shell.files == {"log": "a\n"}


def test_a_step_may_say_that_it_is_safe_to_repeat(direct):
    step = {"run": {"command": "echo a >> log; grep -c a log", "idempotent": True}, "until": "2"}
    Shell(direct, "dash")(step).succeeded()


def test_a_script_that_meets_a_lock_goes_on_from_that_command(direct):
    shell = Shell(direct, "dash")
    locked = "test -e free || { touch free; echo 'E: Could not get lock /a'; false; }"
    shell({"config": ["echo a >> log", locked, "echo b >> log"]}).succeeded()
    assert shell.files["log"] == "a\nb\n"


def test_a_program_on_the_worker_is_polled_unless_it_acts(direct, tmp_path):
    def run(text):
        step = {"run": {"command": "./do", "files": {"do": f"#!/bin/sh\ncd {tmp_path}\n{text}"}}}
        return direct(SCRIPT, f"- {json.dumps(step | {'until': 'done'})}")

    run("test -e up && echo done; touch up").succeeded()
    run("echo a >> log").failed("expectation_failed")
    assert (tmp_path / "log").read_text() == "a\n"


def test_a_drivers_operation_is_not_begun_again_for_a_lock_or_for_until(direct, fake):
    fake.on("second", lambda line: line.send("% Locked\n" if len(fake.commands) == 2 else "running\n"))
    direct.driver("acme", DRIVER, TWO_CALLS)
    direct(fake.job().replace("frr", "acme"), "- {both: {}, until: done}").failed("expectation_failed")
    assert fake.commands == ["first", "second", "second"]
