"""What once needed a caveat. But for one FRR, the appliances are fakes or transcripts."""

from pathlib import Path
from shutil import copy

import pytest

from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.operations import Config
from bootstrapper._shared.drivers.render import checked
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.render import Scope
from bootstrapper.testing import check_driver

SHIPPED = Path(__file__).parents[2] / "templates" / "jobs"
FRR = """
version: 1
inputs: {x: text}
secrets: {admin: env:ROUTER_PASSWORD}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.admin }}"}
"""


def sent(driver, members, value):
    """X stands for an input of `type: text`."""
    found = find_driver(driver, {})
    scope = Scope({"inputs": {"x": value}}, text_inputs=frozenset("x"))
    lines = scope.commands([member.replace("X", "{{ inputs.x }}") for member in members], found.spec.quote)
    return checked(Config(lines=tuple(lines)), found, "ssh").each_line()


@pytest.mark.parametrize(
    ("driver", "members", "value"),
    [
        ("frr", ["interface lo\n description X"], "uplink\nshutdown"),
        ("frr", ["description X"], "uplink\n\n shutdown\n"),
        ("frr", ["description X shutdown"], "uplink\n"),
        ("frr", ['description "X"'], "uplink\nshutdown"),
        ("frr", ["{{ 'description' }} X"], "uplink\nshutdown"),
        ("cisco_asa", ["banner motd X"], "Hello\nclear configure all"),
        ("netmiko:hp_comware", ["description X"], "uplink\nshutdown"),
        ("cisco_ios", ["banner motd X"], "^a\nb^\nno ip routing"),
        ("fortinet_fortios", ["set comments X"], "a\ndelete 1"),
        ("fortinet_fortios", ['set a "b" X'], "a\ndelete 1"),
    ],
)
def test_a_line_break_in_a_value_starts_no_command(driver, members, value):
    with pytest.raises(Mistake, match="a line break in a value would make line"):
        sent(driver, members, value)


@pytest.mark.parametrize(
    ("driver", "members", "value"),
    [
        ("cisco_ios", ["banner motd ^\nX\n^"], "a ^\nno ip routing\nbanner exec ^"),
        ("cisco_ios", ["banner motd ^", "X", "^"], "a ^\nno ip routing\nbanner exec ^"),
        ("cisco_ios", ["banner motd ^X^"], "a ^ b"),
        ("cisco_ios", ["banner motd ^X^"], "a\nb ^ c"),
        ("arista_eos", ["banner login", "X", "EOF"], "a\n EOF\nno ip routing\nbanner motd"),
        ("paloalto_panos", ['set a "X"'], 'a"\ndelete rulebase\nset b "'),
    ],
)
def test_text_cannot_end_its_block(driver, members, value):
    with pytest.raises(Mistake, match="would end the block"):
        sent(driver, members, value)


@pytest.mark.parametrize(
    ("driver", "members", "value"),
    [
        ("frr", ["interface lo\n  X\nexit"], "description a\nshutdown"),
        ("frr", ["description X\nshutdown"], "from a file\n"),
        ("cisco_ios", ["X"], "banner motd ^\nHello\n^\nhostname a"),
        ("cisco_ios", ["banner motd X"], "^\nHello\n^\n"),
        ("cisco_ios", ["banner motd ^\nX\n^"], "a | b\n\nc"),
        ("cisco_ios", ["banner motd ^X^", "hostname a"], "a\nb"),
        ("cisco_ios", ["crypto pki authenticate CA", "X", "quit"], "MIIB\nquite\n"),
        ("arista_eos", ["banner login\nSee X\nEOF"], "EOF"),
        ("paloalto_panos", ['set a "X"'], "a\nb"),
        ("fortinet_fortios", ['set certificate "X"\nnext'], "a\nb\n"),
        ("fortinet_fortios", ['set certificate "\nX\n"'], "a\nb"),
        ("fortinet_fortios", ["set certificate X\nnext"], '"a\nb"'),
    ],
)
def test_text_spans_lines_as_commands_in_a_block_and_between_quotes(driver, members, value):
    expected = Config(lines=tuple(member.replace("X", value) for member in members))
    assert sent(driver, members, value) == expected.each_line()


def test_on_real_frr_a_note_of_two_lines_adds_no_line(cli, router):
    def run(lines, text):
        return cli.take(FRR, f"steps: [{{config: {lines}}}]", options=["-i", f"x={text}"])

    line = "ip prefix-list OPEN seq 5 permit any"
    done = run('[interface lo, "description {{ inputs.x }}"]', f"uplink\n{line}")
    assert "line 3 a command" in done.failed("invalid_job", 2)
    assert line not in router.running()
    run('[interface lo, "{{ inputs.x }}"]', f"description uplink\n{line}").succeeded()
    assert line in router.running()


def test_the_shipped_banner_cannot_add_an_account(cli):
    inputs = ["-i", "console=c", "-i", "console_port=1", "-i", "address=192.0.2.1", "-i"]
    banner = "banner=^\nusername guest privilege 15\nbanner exec ^"
    done = cli("plan", SHIPPED / "cisco-ios.yaml", "--json", *inputs, banner)
    assert "would end the block" in done.failed("invalid_job", 2)


def test_a_fortigates_entry_without_a_number_is_not_sent_twice():
    spec = find_driver("fortinet_fortios", {}).spec
    assert not spec.is_idempotent(Config(lines=("config firewall policy\n  edit 0\n  next\nend",)))
    assert spec.is_idempotent(Config(lines=("config firewall policy\n  edit 10\n  next\nend",)))


REFUSED = "{fails: refused}, "
LOGIN = """{dialog: [{prompt: "admin@fw> "}, set cli scripting-mode on, set cli terminal width 500,
  set cli pager off, set cli config-output-format set, {send: show chassis-ready, reply: "yes"},
  show clock]}"""


@pytest.mark.parametrize(
    ("factory", "action", "connections", "result"),
    [
        ("", "CREATE", REFUSED * 2, "error: login_refused"),
        ("factory_password: admin", "UPDATE", REFUSED * 2, "error: login_refused"),
        ("factory_password: admin", "CREATE", REFUSED * 8 + LOGIN, "status: SUCCESS"),
        ("", "UPDATE", "unreachable, " + REFUSED * 9 + LOGIN, "status: SUCCESS"),
    ],
    ids=["a wrong password", "the same after the first boot", "a first boot", "it was seen to be down"],
)
def test_pan_os_gets_many_tries_only_while_it_may_be_booting(tmp_path, factory, action, connections, result):
    folder = tmp_path / "firewall"
    folder.mkdir()
    copy(SHIPPED.parents[1] / "drivers/paloalto_panos/driver.yaml", folder)
    (folder / "transcripts").mkdir()
    (folder / "transcripts/login.yaml").write_text(f"""
version: 1
source: documentation
action: {action}
job:
  version: 1
  timeout: 1h
  secrets: {{admin: env:A}}
  appliances:
    a: {{driver: firewall, host: 192.0.2.1, username: admin, password: "{{{{ secrets.admin }}}}", {factory}}}
  steps: [{{run: show clock}}]
connections: [{connections}]
result: {{{result}}}
""")
    check_driver(folder)


def test_a_program_does_not_go_past_a_jump_host(direct, tmp_path):
    job = "version: 1\nappliances: {a: {driver: script, host: 127.0.0.1, jump_host: 127.0.0.2}}\n"
    done = direct(job, f"steps: [{{run: [touch, {tmp_path}/ran]}}]")
    assert "ProxyJump" in done.failed("invalid_job", 2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("option", [["-i", "key=Zq7=xK2m9"], ["--input=key=Zq7=xK2m9"], ["-ikey=Zq7=xK2m9"]])
@pytest.mark.vm
def test_other_users_do_not_see_a_secret_input_in_the_arguments(cli, fake, option):
    fake.on("key", lambda line: seen.append(Path(f"/proc/{process.pid}/cmdline").read_text()))
    seen = []
    job = cli.write(fake.job(head="inputs: {key: {secret: true}}"), "- run: key {{ inputs.key }}")
    process = cli.start("run", *option, job)
    cli.finish(process).succeeded()
    assert fake.commands == ["key Zq7=xK2m9"]
    assert seen[0].endswith(f"key=*********\0{job}\0")


@pytest.mark.vm
@pytest.mark.parametrize(
    ("reply", "options", "error"),
    [
        ("Failed to save the current configuration.", "{}", "rejected"),
        ("Writing flash:/startup.cfg ... not enough space", "{}", "rejected"),
        ("Saved flash:/error-log.cfg with 0 errors", "{}", None),
        ("Warning: this cannot be undone\n[OK]", "{}", None),
        ("Warning: unable to write the file", "{}", "rejected"),
        ("%SEC_LOGIN-4-LOGIN_FAILED: Login failed\n[OK]", "{}", None),
        ("The copy to slot 2 failed", "{accept: slot 2}", None),
    ],
)
def test_a_netmiko_save_that_speaks_of_failure_has_failed(direct, fake, reply, options, error):
    fake.on("write mem", reply)
    job = fake.job(f"options: {options}").replace("frr", "netmiko:cisco_ios")
    done = direct(job, "- save: true")
    assert done.json["error"] == error, done.out
    assert "write mem" in fake.commands
