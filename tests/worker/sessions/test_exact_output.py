"""Output that looks like a log message, a pager, an echo or an answer arrives as it was printed."""

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.operations import Config, Dialog
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.connect import connect as log_in
from bootstrapper._worker.sessions.link import ApplianceContext
from tests.lab.machine import Machine
from tests.lab.network import isolated_network
from tests.worker.sessions.test_channel import LOGS, assert_in_step, connect, perform

INSIDE_LINES = [
    "r1 %LINK-3-UPDOWN: down",
    ' event syslog pattern "%LINEPROTO-5-UPDOWN: up"',
    *(f" description {log}" for log in LOGS),
    *(f"logged:{log}" for log in LOGS),
    "other# %LINK-3-UPDOWN: down",
    "last %LINK-3-UPDOWN: down",
]
OTHER_LOGS = [
    "000123: *Mar  1 2026 00:01:02.345 UTC: %SYS-5-CONFIG_I: Configured",
    "1w2d: %SYS-5-CONFIG_I: Configured",
    "2026-01-02T03:04:05.678+00:00 leaf Ebra: %LINEPROTO-5-UPDOWN: up",
    "2026 Jan  5 08:02:14 switch %$ VDC-1 %$ %POAP-2-POAP_INITED: POAP process initialized",
    "RP/0/RSP0/CPU0:Jan  5 08:02:14.123 UTC: ifmgr[203]: %PKT_INFRA-LINK-3-UPDOWN : up",
]


def ssh(driver, port, username, password):
    target = Target(driver=driver, host="127.0.0.1", port=port, username=username, password=password)
    return log_in(ApplianceContext(find_driver(driver, {})), target, (), Deadline.after(30))


def test_a_real_shell_shows_a_file_as_it_is():
    text = "\n".join(["", "", *LOGS, *INSIDE_LINES, "--More--", "sed '' file", "", "$", *OTHER_LOGS])
    with isolated_network(), Machine() as machine:
        port, user = machine.sshd().port, machine.user()
        (user.home / "file").write_text(text + "\n")
        session = ssh("linux", port, user.name, user.password)
        assert perform(session, "sed '' file") == text
        session.close()


def test_real_frr_shows_descriptions_as_they_were_given(router):
    session = ssh("frr", router.ssh_port, router.username, router.password)
    texts = ["x %LINK-3-UPDOWN: down", LOGS[2], f"since{LOGS[2]}"]
    lines = [line for n, text in enumerate(texts) for line in (f"interface e{n}", f" description {text}")]
    assert perform(session, Config(lines=tuple(lines))) == ""
    assert set(lines) <= set(router.running().splitlines())
    assert perform(session, "show running-config") == router.running().rstrip()
    session.close()


def test_text_inside_a_line_is_no_log_message(box):
    box.on("show it", "\n".join(INSIDE_LINES))
    session = connect(box)
    assert perform(session, "show it").split("\n") == INSIDE_LINES
    assert_in_step(session)


def test_a_banner_keeps_its_lines_and_a_log_message_after_it_is_dropped(box):
    banner = ["banner motd ^C", *LOGS, "^ up", "^C", "banner exec ^C Hello ^C"]
    box.configuration = [LOGS[0], *banner, LOGS[0], LOGS[1], "end"]
    assert perform(connect(box), "show running-config").split("\n") == [*banner, "end"]


@pytest.mark.parametrize("command", ["show logging", "more flash:log.txt"])
def test_a_log_or_a_file_keeps_its_lines_but_not_a_message_after_the_prompt(box, command):
    box.on(command, f"{LOGS[0]}\n{LOGS[2]}")
    session = connect(box)
    box.show_prompt = lambda line: line.send(f"{line.prompt}\n{LOGS[1]}\n")
    assert perform(session, command) == f"{LOGS[0]}\n{LOGS[2]}"


@pytest.mark.parametrize("log", LOGS)
def test_a_wrapped_echo_that_holds_a_log_message_is_an_echo(box, log):
    box.echo = lambda line, command: line.send(command.replace("description ", "description \n"), "\n")
    box.on("description", "taken")
    assert perform(connect(box), f"description {log}") == "taken"


@pytest.mark.parametrize("log", OTHER_LOGS)
def test_a_whole_log_line_leaves_nothing_behind(fake, log):
    fake.on("show it", f"one\n{log}\ntwo")
    assert perform(connect(fake), "show it") == "one\ntwo"


@pytest.mark.parametrize("layout", ["fa{log}\nke# ", "fake# \nfake: {log}\n", "fake# {log}\nfake# "])
def test_a_log_message_in_or_after_the_prompt_does_not_hide_it(box, layout):
    session = connect(box)
    box.show_prompt = lambda line: line.send(layout.format(log=LOGS[1]))
    assert perform(session, "quiet") == ""
    assert_in_step(session)


@pytest.mark.parametrize("echo", ["show a{log}\n\n", "show a{log}\n", "sh{log}\now a\n", "{log}show a\n"])
def test_a_log_message_in_the_echo_costs_no_output(box, echo):
    session = connect(box)
    box.echo = lambda line, command: line.send(echo.format(log=LOGS[0]))
    assert perform(session, "show a") == "alpha"


def test_a_log_message_after_a_question_does_not_hide_it(box):
    box.on("clear", lambda line: box.commands.append(line.ask(f"Sure? [y/n]{LOGS[1]}\n")))
    assert perform(connect(box), Dialog(command="clear", answers={"Sure": "y"})) == ""
    assert box.commands == ["clear", "y"]


def test_a_marker_at_which_nothing_waits_is_no_pager(box):
    box.on("show it", lambda line: line.send(" description --More--", "\n--More--", "\nend\n", pause=0.02))
    session = connect(box)
    assert perform(session, "show it") == " description --More--\n--More--\nend"
    assert_in_step(session)


def test_without_an_echo_a_line_that_starts_like_the_command_is_output(fake):
    fake.echo = lambda line, command: None
    fake.on("interface", "first\ninterface e1 is up\nlast")
    assert perform(connect(fake), "interface e1") == "first\ninterface e1 is up\nlast"


def test_the_line_after_an_answer_that_is_not_echoed_is_output(fake):
    fake.on("copy", lambda line: (line.send("Proceed (y/n)\n"), line.read(), line.send("[OK]\n")))
    assert perform(connect(fake), Dialog(command="copy", answers={"Proceed": "y"})) == "[OK]"
