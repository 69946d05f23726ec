"""`reply.table`. The replies here are written for these tests, in the layouts of Cisco's IOS."""

import subprocess
import sys

import pytest
from ntc_templates.parse import parse_output

from bootstrapper._shared.drivers.catalog import built_in, find_driver
from bootstrapper._shared.drivers.tables import index, parser
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.order import Checkpoint

BRIEF = """\
Interface              IP-Address      OK? Method Status                Protocol
GigabitEthernet1       192.0.2.1       YES NVRAM  up                    up
GigabitEthernet2       unassigned      YES unset  administratively down down"""
PEERS = """\
Value PEER (\\S+)
Value STATE (\\w+)

Start
  ^Peer +State
  ^peer ${PEER} ${STATE} -> Record
"""
OWN = "files: [own.textfsm]\noutputs: {found: '{{ captured.found }}'}"
TAKE = "capture: {found: '{{ reply.table }}'}"
NONE_DOWN = "\"{{ reply.table | rejectattr('state', 'eq', 'up') | list | length == 0 }}\""


@pytest.fixture
def ios(direct, fake):
    """Takes steps on the fake, by a driver whose platform is cisco_ios."""
    frr = (built_in()["frr"].path / "driver.yaml").read_text()
    direct.driver("like_ios", f"{frr}\nntc_platform: cisco_ios\n")
    head = "outputs: {found: '{{ captured.found }}'}"
    return lambda *steps: direct(fake.job(head=head).replace("driver: frr", "driver: like_ios"), *steps)


@pytest.fixture
def own(direct, fake):
    def take(step, template=PEERS, head=OWN, **options):
        (direct.folder / "own.textfsm").write_text(template)
        job = fake.job(head=head if "found" in step else "files: [own.textfsm]")
        return direct(job, f"- {{{step}}}", **options)

    return take


@pytest.mark.parametrize("command", ["show ip interface brief", "sh  ip int br", "sh ip int br | no-more"])
def test_the_table_is_what_ntc_templates_gives(ios, fake, command):
    fake.on("sh.* ip int", BRIEF)
    expect = "expect: \"{{ reply.table[0].ip_address == '192.0.2.1' }}\""
    found = ios(f"- {{run: '{command}', {expect}, {TAKE}}}").succeeded().json["outputs"]["found"]
    assert found == parse_output("cisco_ios", "show ip interface brief", BRIEF)
    assert [row["interface"] for row in found] == ["GigabitEthernet1", "GigabitEthernet2"]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("run: show nothing", "no template for `show nothing` on cisco_ios"),
        ("run: show ip rip database", "no template for `show ip rip database`"),
        ("run: sh ip int br | include up", "needs the whole output of one command"),
        ("run: show version; show clock", "needs the whole output of one command"),
        ('run: "show version\\nshow clock"', "takes one command"),
        ("config: vlan 2", "none for 'config'"),
        ("run: show version, textfsm: absent", "'absent' is not among the job's 'files'"),
    ],
)
def test_a_missing_template_is_refused_before_the_launch(ios, fake, step, reason):
    assert reason in ios(f"- {{{step}, {TAKE}}}").failed("invalid_job", 2)
    assert fake.lines == []


def test_a_command_that_only_the_worker_learns_is_not_sent_without_a_template(ios, fake):
    fake.on("show name", "nothing")
    steps = (
        "- {run: show name, capture: {name: '\\w+'}}\n",
        f"- {{run: 'show {{{{ captured.name }}}}', {TAKE}}}",
    )
    assert "no template for `show nothing`" in ios(*steps).failed("invalid_job")
    assert fake.commands == ["show name"]


def test_a_driver_without_a_platform_needs_a_template_of_the_jobs(own):
    assert "no templates for driver 'frr'" in own(f"run: show x, {TAKE}").failed("invalid_job", 2)


@pytest.mark.parametrize(
    "template", ["", "Start\n  ^x\n", "Value A (\n\nStart\n", "Value A (a)\n\nStart\n  ^${B}\n"]
)
def test_a_broken_template_is_refused_before_the_launch(own, template):
    outcome = own(f"run: show x, textfsm: own.textfsm, {TAKE}", template)
    assert "'own.textfsm' is no TextFSM template" in outcome.failed("invalid_job", 2)


@pytest.mark.parametrize(
    ("reply", "more_rules", "reason"),
    [
        ("Neighbor 192.0.2.1 is down", "", "finds no row, and does not know line 1"),
        ("Peer State\nNeighbor 192.0.2.1 is down", "  ^.*\n", "finds no row, and does not know line 2"),
        ("peer a up\nNeighbor b is down", "  ^. -> Error\n", "does not understand line 2"),
        ("", "", "the reply is empty"),
    ],
)
def test_a_reply_that_is_not_understood_satisfies_nothing(own, fake, reply, more_rules, reason):
    fake.on("show peers", reply)
    outcome = own(f"run: show peers, textfsm: own.textfsm, expect: {NONE_DOWN}", PEERS + more_rules)
    assert reason in outcome.failed("expectation_failed")


def test_a_table_is_empty_if_its_heading_is_known_or_the_author_gives_a_default(own, fake):
    fake.on("show peers", "Peer State")
    assert own(f"run: show peers, textfsm: own.textfsm, {TAKE}").json["outputs"] == {"found": []}
    step = "run: show blank, textfsm: own.textfsm, capture: {found: '{{ reply.table | default([]) }}'}"
    assert own(step).json["outputs"] == {"found": []}


def test_until_waits_for_a_table(own, fake):
    replies = ["", "starting", "peer a down", "peer a up"]
    fake.on("show peers", lambda line: line.send(replies.pop(0) + "\n"))
    outcome = own(f"run: show peers, textfsm: own.textfsm, until: {NONE_DOWN}, {TAKE}")
    assert outcome.succeeded().json["outputs"] == {"found": [{"peer": "a", "state": "up"}]}


@pytest.mark.parametrize(
    ("reply", "status"),
    [("peer a up", "skipped"), ("peer a down", "done"), ("", "done"), ("What?", "failed")],
)
def test_unless_sends_nothing_after_a_reply_that_it_cannot_read(own, fake, reply, status):
    fake.on("show peers", reply)
    outcome = own(f"run: clear x, unless: {{run: show peers, textfsm: own.textfsm, expect: {NONE_DOWN}}}")
    assert (outcome.statuses, "clear x" in fake.commands) == ([status], status == "done")


def test_a_check_reads_tables(own, fake):
    fake.on("show peers", "peer a up")
    outcome = own(f"run: show peers, textfsm: own.textfsm, {TAKE}", check=True)
    assert outcome.json["outputs"] == {"found": [{"peer": "a", "state": "up"}]}


@pytest.mark.parametrize("ending", ["", "\x1b[m"])
def test_a_template_sees_the_spaces_of_an_empty_last_column(own, fake, ending):
    fake.on("show ports", f"1  uplink{ending}\n2  {ending}")
    template = "Value PORT (\\d)\nValue NAME (\\S*)\n\nStart\n  ^${PORT}\\s+${NAME} -> Record\n"
    found = own(f"run: show ports, textfsm: own.textfsm, {TAKE}", template).json["outputs"]["found"]
    assert found == [{"port": "1", "name": "uplink"}, {"port": "2", "name": ""}]


@pytest.mark.parametrize(
    "expression", ["reply.table", "reply.table[0].word", "reply.table[0].word | b64encode"]
)
@pytest.mark.parametrize("word", ["Unkn0wnWord", "$1$Unkn0wn$Word"])
def test_a_password_in_a_column_is_withheld(own, fake, expression, word):
    fake.on("show users", f"username admin password {word}")
    template = (
        "Value USER (\\S+)\nValue WORD ([$$\\w]+)\n\nStart\n  ^username ${USER} password ${WORD} -> Record\n"
    )
    outcome = own(
        f"run: show users, textfsm: own.textfsm, capture: {{found: '{{{{ {expression} }}}}'}}", template
    )
    assert outcome.succeeded().json["outputs"] == {"found": None}
    assert "Unkn0wn" not in repr(outcome.events)


def test_a_column_beside_a_password_is_given(own, fake):
    fake.on("show users", "username admin password Unkn0wnWord")
    template = (
        "Value USER (\\S+)\nValue WORD (\\S+)\n\nStart\n  ^username ${USER} password ${WORD} -> Record\n"
    )
    step = "run: show users, textfsm: own.textfsm, capture: {found: '{{ reply.table[0].user }}'}"
    assert own(step, template).json["outputs"] == {"found": "admin"}


def test_a_rerun_reads_again_with_a_corrected_template(own, fake):
    fake.on("show peers", "peer a up")
    step = f"run: show peers, textfsm: own.textfsm, {TAKE}"
    memory = apply_events(Checkpoint(), own(step).events)
    again = own(step, PEERS.replace("PEER", "NAME"), memory=memory)
    assert again.json["outputs"] == {"found": [{"name": "a", "state": "up"}]}


def test_a_rule_that_backtracks_is_stopped(monkeypatch):
    monkeypatch.setattr(parser, "MAX_SECONDS", 0.05)
    slow = parser.TableParser({"slow": "Value A ((a|aa)+)\n\nStart\n  ^${A}\\1b$$ -> Record\n"})
    with pytest.raises(Failure, match="more than the limit of"):
        slow.parse("a" * 200 + "!b")


def test_a_table_far_larger_than_its_text_is_stopped():
    growing = parser.TableParser({"t": "Value Filldown A (a+)\n\nStart\n  ^${A}\n  ^b -> Record\n"})
    with pytest.raises(Failure, match="more than the limit of"):
        growing.parse("a" * 2**20 + "\nb" * 100)


def test_further_templates_add_columns_by_key():
    template = "Value Key SLOT (\\d)\nValue %s (\\w+)\n\nStart\n  ^%s ${SLOT} ${%s} -> Record\n"
    both = parser.TableParser({name: template % (name, name, name) for name in ("KIND", "STATE")})
    rows = both.parse("KIND 1 fan\nKIND 2 card\nSTATE 2 ok")
    assert rows == [{"slot": "1", "kind": "fan", "state": ""}, {"slot": "2", "kind": "card", "state": "ok"}]


@pytest.mark.parametrize(
    ("driver", "command", "template"),
    [
        ("arista_eos", "sh ver", "arista_eos_show_version"),
        ("cisco_asa", "show version", "cisco_asa_show_version"),
        ("cisco_ios", "show interfaces Gi1", "cisco_ios_show_interfaces"),
        ("cisco_nxos", "show version", "cisco_nxos_show_version"),
        ("fortinet_fortios", "get system status", "fortinet_get_system_status"),
        ("juniper_junos", "show version", "juniper_junos_show_version"),
        ("linux", "ip address show", "linux_ip_address_show"),
        ("mikrotik_routeros", "/system identity print", "mikrotik_routeros_system_identity_print"),
        ("paloalto_panos", "show system info", "paloalto_panos_show_system_info"),
        ("vyos", "show interfaces", "vyatta_vyos_show_interfaces"),
        ("netmiko:cisco_xe", "show version", "cisco_ios_show_version"),
        ("netmiko:hp_procurve_telnet", "show vlans", "hp_procurve_show_vlans"),
    ],
)
def test_each_driver_has_its_platforms_templates(driver, command, template):
    platform = find_driver(driver, {}).spec.table_platform()
    assert index.templates_for(platform, command) == [f"{template}.textfsm"]


def test_the_variable_of_ntc_templates_is_not_followed(monkeypatch, tmp_path):
    (tmp_path / "index").write_text("Template, Hostname, Platform, Command\n\nx.textfsm, .*, other, show x\n")
    monkeypatch.setenv("NTC_TEMPLATES_DIR", str(tmp_path))
    with pytest.raises(Mistake, match="no template"):
        index.templates_for("other", "show x")


def test_only_a_job_that_reads_a_table_imports_textfsm():
    code = "import sys, bootstrapper._worker.main, bootstrapper._control.runs.start; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "bootstrapper._worker.steps.expectations" in modules
    assert not {"textfsm", "ntc_templates", "regex"} & set(modules)
