"""A message that the driver does not know is settled by what the appliance shows.

The vendors' wordings run on a fake that keeps sections; the rest runs on real FRR.
"""

import pytest

from bootstrapper._shared.paths import shipped
from tests.drivers.test_whole_frr import HEAD

NOISE = "%Error opening tftp://192.0.2.9/network-confg (Timed out)"
READY = "Cisco IOS, NX-OS, Adaptive Security Appliance, Junos, VyOS"


class FakeSwitch:
    """Has sections, as IOS does. `says` has a message for a line, and `refuses` those to be dropped."""

    def __init__(self, fake, *, has_do=True):
        self.running, self.saved = {"hostname fake": []}, {}
        self.says, self.refuses, self.reads = {}, set(), 0
        self.section, self.has_do, self.saves = None, has_do, True
        fake._answer = self.answer

    def answer(self, line, command):
        if command in ("show running-config", "show startup-config") or command.startswith("do show"):
            self._show(line, command)
        elif line.mode:
            self._configure(line, command)
        elif command == "configure terminal":
            line.mode, self.section = "(config)", None
        elif command in ("write memory", "copy running-config startup-config"):
            if self.saves:
                self.saved = {key: list(lines) for key, lines in self.running.items()}
            line.send("[OK] Copy complete\n")
        elif command == "show version":
            line.send(READY + "\n")
        elif command.startswith("rollback"):
            line.send("Rollback completed successfully.\n")

    def _show(self, line, command):
        if command.startswith("do ") and not self.has_do:
            line.send("% Invalid input detected\n")
            return
        self.reads += 1
        shown = self.saved if "startup" in command else self.running
        line.send(*(f"{top}\n" + "".join(f" {each}\n" for each in lines) for top, lines in shown.items()))

    def _configure(self, line, command):
        if command in self.says:
            line.send(self.says[command] + "\n")
        if command in ("end", "exit"):
            line.mode = "(config)" if command == "exit" and self.section else ""
            self.section = None
        elif command in self.refuses or not command:
            return
        elif command.startswith(("interface ", "router ", "vlan ", "object-group ")):
            line.mode, self.section = "(config-sub)", command
            self.running.setdefault(command, [])
        elif command.startswith("no "):
            self.running.pop(command[3:], None)
        elif self.section and not command.startswith("ntp "):
            self.running[self.section].append(command)
        else:
            line.mode, self.section = "(config)", None
            self.running[command] = []


@pytest.fixture
def switch(fake):
    return FakeSwitch(fake)


def job(fake, driver):
    return fake.job(head="timeout: 20s").replace("driver: frr", f"driver: {driver}")


@pytest.mark.parametrize(
    ("driver", "lines", "words"),
    [
        ("cisco_ios", ["vlan 20"], "VTP VLAN configuration not allowed when device is in CLIENT mode."),
        ("cisco_ios", ["router bgp 65001"], "BGP is already running; AS is 65000"),
        ("cisco_ios", ["interface Vlan2", "ip address 10.0.0.1 255.0.0.0"], "% 10.0.0.0 overlaps with Vlan1"),
        (
            "cisco_nxos",
            ["interface Ethernet1/1", "channel-group 1"],
            "command failed: port not compatible [speed]",
        ),
        (
            "cisco_asa",
            ["no object-group network G"],
            "Removing object-group (G) not allowed, it is being used.",
        ),
        ("cisco_asa", ["no object-g net G"], "Removing object-group (G) not allowed, it is being used."),
    ],
)
def test_a_refusal_in_unknown_words_is_rejected_and_not_saved(direct, fake, switch, driver, lines, words):
    switch.running |= {
        "router bgp 65000": [],
        "object-group network G": [],
        "interface Vlan1": ["ip address 10.0.0.1 255.0.0.0"],
    }
    switch.says[lines[-1]] = words
    switch.refuses.add(lines[-1])
    done = direct(job(fake, driver), f"- config: {[*lines, 'ntp server late']}\n- save: true")
    assert f'line {len(lines)} `{lines[-1]}` was rejected: "{words}"' in done.failed("rejected")
    assert "ntp server late" not in switch.running
    assert switch.saved == {}


@pytest.mark.parametrize("has_do", [True, False], ids=["read in place", "read from outside"])
@pytest.mark.parametrize("indent", ["", " "], ids=["flat", "indented"])
@pytest.mark.parametrize("noisy", ["interface Vlan2", "description b", "no shutdown", "exit"])
def test_after_noise_the_lines_go_on_in_the_same_section(direct, fake, has_do, indent, noisy):
    switch = FakeSwitch(fake, has_do=has_do)
    switch.says[noisy] = NOISE
    lines = [
        "interface Vlan1",
        "+description a",
        "interface Vlan2",
        "+description b",
        "+no shutdown",
        "+mtu 9000",
    ]
    lines = [line.replace("+", indent) for line in (*lines, "exit", "ntp server a")]
    direct(job(fake, "cisco_ios"), f"- config: {lines}\n- save: true").succeeded()
    assert switch.saved == {
        "hostname fake": [],
        "interface Vlan1": ["description a"],
        "interface Vlan2": ["description b", "mtu 9000"],
        "ntp server a": [],
    }


def test_quiet_lines_are_not_read_back(direct, fake, switch):
    direct(job(fake, "cisco_ios"), "- config: [interface Vlan1, description a, ntp server a]").succeeded()
    assert switch.reads == 0


def test_a_refusal_as_the_last_section_is_left_counts(direct, fake, switch):
    switch.says["exit"] = "Proposed configuration has too many VLANs for this platform."
    switch.refuses.add("name blue")
    done = direct(job(fake, "cisco_ios"), "- config: [vlan 20, name blue]\n- save: true")
    assert "the last section was rejected" in done.failed("rejected")


def test_in_a_pipeline_noise_is_passed_and_a_refusal_names_what_was_sent_behind_it(direct, fake, switch):
    lines = [f"ntp server s{n}" for n in range(100)]
    switch.says |= {lines[3]: NOISE, lines[50]: "No room for it"}
    switch.refuses.add(lines[50])
    done = direct(job(fake, "cisco_ios"), f"- config: {{pipeline: true, lines: {lines}}}")
    assert "line 51 `ntp server s50` was rejected" in done.failed("rejected")
    assert done.json["steps"][0]["applied"] == list(switch.running)[1:]
    assert "lines 1 to 50 were applied; lines 52 to " in done.json["steps"][0]["note"]


def test_a_pipelined_line_is_looked_for_in_its_own_section(direct, fake, switch):
    switch.running["ip access-group A in"] = []
    switch.says["ip access-group A in"] = "Not on this port"
    switch.refuses.add("ip access-group A in")
    lines = ["vlan 20", " name a", " ip access-group A in", " name b"]
    direct(job(fake, "cisco_ios"), f"- config: {{pipeline: true, lines: {lines}}}").failed("rejected")


def test_a_save_that_only_says_so_is_rejected(direct, fake, switch):
    direct(job(fake, "cisco_ios"), "- config: ntp server a\n- save: true").succeeded()
    switch.saves = False
    done = direct(job(fake, "cisco_ios"), "- config: ntp server b\n- save: true")
    assert "`show startup-config` lacks `ntp server b`" in done.failed("rejected")


BLIND = r"""
version: 1
transports: {telnet: {}}
modes:
  main: {prompt: '(?P<name>\w+)#'}
  configure: {prompt: '(?P<name>\w+)\(config\)#', from: main, enter: configure terminal, leave: end}
mode: main
errors: '^% '
config: {mode: configure}
"""


def test_where_nothing_can_be_read_the_message_is_quoted_and_accept_is_the_way_on(direct, fake):
    direct.driver("acme", BLIND)
    fake.on("first", "Applied, more or less")
    reason = direct(job(fake, "acme"), "- config: [first, second]").failed("rejected")
    assert "\"Applied, more or less\"; if that is harmless, list it under 'accept'" in reason
    assert fake.configuration == []
    direct(job(fake, "acme"), "- config: {lines: [first, second], accept: ^Applied}").succeeded()
    assert fake.configuration == ["second"]


def test_the_upper_line_of_a_prompt_is_no_message(direct, fake):
    direct.driver("acme", BLIND)
    fake.show_prompt = lambda line: line.send("[edit]\n" * bool(line.mode) + line.prompt)
    direct(job(fake, "acme"), "- config: [first, second]").succeeded()
    assert fake.configuration == ["first", "second"]


def as_candidate(fake, operational, configure):
    fake.show_prompt = lambda line: line.send(f"\n[edit]\n{configure} " if line.mode else f"{operational} ")
    fake.on("show version", READY)
    fake.on("configure", lambda line: setattr(line, "mode", "#"))
    fake.on("exit", lambda line: setattr(line, "mode", ""))
    fake.on("(top )?show ", lambda line: line.send(*(f"{each}\n" for each in fake.configuration)))


def test_a_file_that_junos_loads_in_part_is_not_committed(direct, fake):
    as_candidate(fake, "ops@fake>", "ops@fake#")
    fake.on("load merge", "a.conf:1:(10) syntax error: x\nload complete (1 errors)")
    fake.on("rollback 0", "load complete")
    done = direct(job(fake, "juniper_junos"), "- config: [set system ntp, load merge a.conf]")
    assert "syntax error: x" in done.failed("rejected")
    assert "rollback 0" in fake.commands
    assert not any(command.startswith("commit") for command in fake.commands)


@pytest.fixture
def vyos(direct, fake):
    as_candidate(fake, "vyos@fake:~$", "vyos@fake#")
    fake.on("discard", "  Changes have been discarded")
    over_telnet = (shipped("drivers") / "vyos/driver.yaml").read_text().replace("ssh: {}", "telnet: {}")
    direct.driver("vyos", over_telnet)
    return lambda steps: direct(job(fake, "vyos"), steps)


@pytest.mark.parametrize(
    "words", ["Traceback (most recent call last):\nOSError: [Errno 28]", "[Errno 30] Read-only file system"]
)
def test_a_save_of_vyos_that_says_anything_unknown_has_failed(vyos, fake, words):
    fake.on("save$", words)
    assert "[Errno" in vyos("- save: true").failed("rejected")


def test_an_undo_that_failed_is_not_called_undone(vyos, fake):
    fake.on("commit", "[[protocols bgp]] failed\nCommit failed")
    fake.on("load", "[Errno 2] No such file or directory: '/tmp/bootstrapper-undo.boot'")
    done = vyos("- config: set system time-zone UTC")
    assert "could not be undone" in done.failed("outcome_unknown")
    assert "No such file" in done.json["steps"][0]["note"]


@pytest.mark.parametrize("driver", ["frr", "netmiko:cisco_ios"])
def test_on_frr_a_notice_passes_and_a_refusal_without_a_marker_does_not(cli, router, driver):
    head = HEAD.replace("driver: frr", f"driver: '{driver}'")
    steps = """\
        - config:
          - router bgp 65000
          - neighbor 192.0.2.9 remote-as 65009
          - neighbor 192.0.2.9 route-map OUT out
          - no neighbor 192.0.2.10
          - neighbor 192.0.2.9 description last
          - route-map OUT permit 10
        - config: [router bgp 65001, neighbor 192.0.2.11 remote-as 1]
    """
    done = cli.take(head, steps)
    assert 'line 1 `router bgp 65001` was rejected: "BGP is already running' in done.failed("rejected")
    assert done.statuses == ["done", "failed"]
    assert "neighbor 192.0.2.9 description last" in router.running()
    assert "192.0.2.11" not in router.running()


@pytest.mark.parametrize("value", ["uplink | include core", "uplink |", "two  spaces", "x" * 4100])
def test_a_line_that_frr_would_take_otherwise_is_refused_before_it_is_sent(direct, fake, value):
    steps = '- config: [interface lo, "description {{ inputs.v }} include x"]'
    direct(fake.job(head="inputs: {v: string}"), steps, inputs={"v": value}).failed("invalid_job", 2)
    assert fake.lines == []
