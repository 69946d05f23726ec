"""Another administrator's changes are neither committed nor undone. The appliances are fakes."""

import json
import re

import pytest

from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.order import Checkpoint
from tests.drivers.fake_configurations import Fake

THEIRS = ("bob", "set address theirs fqdn b.example")
HEAD = "timeout: 40s\nsecrets: {admin: env:A}"
OURS = "set address ours fqdn a.example"


class Device(Fake):
    """One candidate for all users, which outlasts their sessions. A change is its user and its line."""

    unknown = "Invalid syntax."

    def __init__(self, fake):
        self.running, self.pending = [], []
        # What another user does just as a line of ours comes.
        self.meanwhile = lambda: None
        super().__init__(fake)

    def prompt(self, line):
        return self.prompts[bool(line.mode)]

    def change(self, command):
        self.meanwhile()
        if "bad" in command:
            return self.unknown
        self.pending.append(("admin", command))
        return ""

    def take(self, user=None):
        taken = [line for who, line in self.pending if user in (None, who)]
        self.pending = [each for each in self.pending if each[1] not in taken]
        return taken


class PanOs(Device):
    prompts = ("admin@fw> ", "[edit]\nadmin@fw# ")

    def reply(self, line, command):
        if command.startswith("set cli "):  # It draws this line a second time.
            return f"\r{self.prompts[0]}{command}" if "scripting" in command else ""
        if not line.mode:
            line.mode = "configure" * (command == "configure")
            diff = "".join(f"\n+{text}" for _, text in self.pending)
            return {
                "configure": "Entering configuration mode",
                "show chassis-ready": "yes",
                "show system info": "operational-mode: normal",
                "show admins": "Admin From Client",
                "show config diff": diff and f"--- running\n+++ candidate\n@@ -1 +1,2 @@{diff}",
            }.get(command, self.unknown)
        if found := re.fullmatch(r"(commit|revert config)(?: partial admin (\S+))?", command):
            taken = self.take(found[2])
            if found[1] != "commit":
                return "All changes were reverted from configuration"
            self.running += taken
            return "..100%\nConfiguration committed successfully"
        if command == "exit":
            line.mode = ""
        return self.change(command) if command.startswith("set ") else ""


class Junos(Device):
    """It lets `configure exclusive` take over a changed candidate, and discards that at the end."""

    prompts = ("admin@fw> ", "\n[edit]\nadmin@fw# ")
    unknown = "syntax error."

    def reply(self, line, command):
        if not line.mode:
            if command.startswith("configure"):
                line.mode = command
                return "Entering configuration mode"
            settings = "Screen width set to 511\nDisabling complete-on-space\nScreen length set to 0"
            return "Junos: 23.4" if command == "show version" else settings
        if command.startswith("set "):
            if line.mode == "configure":  # Without the lock, another user gets in between.
                self.pending.append(THEIRS)
            return self.change(command)
        if command.startswith("show | compare"):
            return "\n".join(f"+   {text};" for _, text in self.pending)
        if command.startswith("commit"):
            self.running += self.take()
        if command == "rollback 0" or (command.startswith("exit") and "exclusive" in line.mode):
            self.take()
        if command.startswith("exit") or command.endswith("and-quit"):
            line.mode = ""
        return {"commit": "commit complete", "rollback": "load complete"}.get(command.split()[0])


class NxOs(Device):
    prompts = ("sw# ", "sw(config)# ")
    unknown = "% Invalid command at '^' marker."

    def reply(self, line, command):
        if command in ("configure terminal", "end"):
            line.mode = command != "end"
        elif line.mode:
            return self.change(command)
        elif command.startswith("checkpoint"):
            self.checkpoint = list(self.pending)
        elif command.startswith("rollback"):
            self.pending = self.checkpoint
            return "Rollback completed successfully."
        elif command.startswith("show accounting log"):
            entry = (
                "Thu Jan 30 01:41:{:02} 2020:type=update:id=192.0.2.9@pts/3:user={}:cmd=configure terminal"
            )
            return "\n".join(
                f"{entry.format(at, who)} ; {text} (SUCCESS)" for at, (who, text) in enumerate(self.pending)
            )
        return "NX-OS" if command == "show version" else ""


@pytest.fixture
def run(direct, fake):
    direct.secrets["admin"] = "Zq7xK2m9"

    def take(driver, lines, memory=None, **keys):
        job = fake.job("username: admin", 'password: "{{ secrets.admin }}"', head=HEAD)
        step = json.dumps({"config": lines, **keys})
        return direct(job.replace("frr", driver), f"- {step}", memory=memory)

    return take


def netmiko(name, *more):
    return pytest.param(f"netmiko:{name}", *more, marks=pytest.mark.vm)


SHARING = [("paloalto_panos", PanOs), ("juniper_junos", Junos)]
SHARING += [netmiko(*each) for each in SHARING]


@pytest.mark.parametrize(("driver", "kind"), SHARING)
def test_no_line_is_sent_while_the_candidate_has_changes_of_another(run, fake, driver, kind):
    device = kind(fake)
    device.pending = [THEIRS]
    reason = run(driver, OURS, timeout="3s" if "netmiko" in driver else "0.5s").failed("busy")
    assert (device.running, device.pending, OURS in fake.commands) == ([], [THEIRS], False)
    run(driver, [re.search("`(.*)` the step's first", reason)[1], OURS]).succeeded()
    assert (device.running, device.pending) == ([OURS], [])


@pytest.mark.parametrize("driver", ["paloalto_panos", netmiko("paloalto_panos")])
def test_a_change_that_comes_in_mid_step_stays_in_the_candidate(run, fake, driver):
    device = PanOs(fake)
    device.meanwhile = lambda: THEIRS in device.pending or device.pending.append(THEIRS)
    run(driver, [OURS, "set bad"]).failed("rejected")
    assert (device.running, device.pending) == ([], [THEIRS])
    device.pending = []
    run(driver, OURS).succeeded()
    assert (device.running, device.pending) == ([OURS], [THEIRS])


def test_the_password_of_a_first_login_is_no_obstacle(run, fake):
    PanOs(fake).pending = [("admin", "set mgt-config users admin phash $5$abc")]
    run("paloalto_panos", OURS).succeeded()


def test_a_rerun_takes_up_what_its_killed_attempt_left_and_nothing_else(run, fake):
    device = PanOs(fake)
    events = run("paloalto_panos", OURS, timeout="0.5s").succeeded().events
    started = next(at for at, event in enumerate(events) if type(event).__name__ == "StepStarted")
    killed = apply_events(Checkpoint(), events[: started + 1])
    device.running, device.pending = [], [("admin", OURS), ("admin", THEIRS[1])]
    run("paloalto_panos", OURS, killed, timeout="0.5s").failed("busy")
    device.pending.pop()
    run("paloalto_panos", OURS, killed, timeout="0.5s").succeeded()
    assert (set(device.running), device.pending) == ({OURS}, [])


def test_a_timer_is_not_confirmed_together_with_the_change_of_another(run, fake):
    device = Junos(fake)
    log_in = fake.greet
    fake.greet = lambda line: (log_in(line), device.running and device.pending.append(THEIRS))
    assert "undoes itself" in run("juniper_junos", OURS, timeout="1s").failed("busy")
    assert (device.running, device.pending) == ([OURS], [THEIRS])


def test_a_rollback_is_left_out_if_it_would_undo_the_change_of_another(run, fake):
    device = NxOs(fake)
    device.pending = [("bob", "vlan 5")]
    run("cisco_nxos", ["vlan 10", "bad"]).failed("rejected")
    assert device.pending == [("bob", "vlan 5")]
    device.meanwhile = lambda: device.pending.append(("bob", "vlan 6"))
    done = run("cisco_nxos", ["vlan 10", "bad"])
    assert "user=bob" in done.failed("outcome_unknown")
    assert (("bob", "vlan 6") in device.pending, done.json["steps"][0]["applied"]) == (True, ["vlan 10"])
