"""The ways in which real appliances misbehave, played by a fake, whole and a byte at a time."""

import textwrap
import time

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.operations import Config, Dialog, Run
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.connect import connect as log_in
from bootstrapper._worker.sessions.link import ApplianceContext
from tests.lab.fake_appliance import VERSION

LOGS = [
    "*Mar  1 00:01:02.345: %SYS-5-CONFIG_I: Configured from console by vty0",
    "%LINEPROTO-5-UPDOWN: Line protocol on Interface Gi0/1, changed state to up",
    "2026/01/02 03:04:05 BGP: [M59KS-A3ZXZ] %ADJCHANGE: neighbor 192.0.2.1 Up",
]


def connect(fake, seconds=30, fallbacks=(), **credentials):
    target = Target(driver="frr", host="127.0.0.1", port=fake.port, transport="telnet", **credentials)
    return log_in(ApplianceContext(find_driver("frr", {})), target, fallbacks, Deadline.after(seconds))


def perform(session, operation):
    return session.perform(
        Run(command=operation) if isinstance(operation, str) else operation,
        OperationContext(Deadline.after(30), None),
    ).text


def assert_in_step(session):
    assert [perform(session, command) for command in ("show a", "show b", "show a")] == [
        "alpha",
        "beta",
        "alpha",
    ]


def failure_of(function, *arguments, **options):
    with pytest.raises(Failure) as caught:
        function(*arguments, **options)
    return caught.value.kind, caught.value.reason


def test_it_waits_until_the_readiness_check_passes(box):
    replies = iter(["% System is booting", "Please wait", VERSION])
    box.on("show version", lambda line: line.send(next(replies) + "\n"))
    assert_in_step(connect(box))
    assert len(box.lines) == 3


def test_an_appliance_that_never_gets_ready_is_quoted(fake):
    fake.on("show version", "% System is booting")
    kind, reason = failure_of(connect, fake, seconds=1.5)
    assert kind == "unreachable"
    assert "System is booting" in reason


def test_a_port_that_hangs_up_while_booting_is_tried_again(fake):
    fake.on("show a", "alpha")
    fake.greet = lambda line: len(fake.lines) > 2 or line.connection.close()
    assert perform(connect(fake), "show a") == "alpha"


def test_a_banner_is_no_prompt(box):
    box.greet = lambda line: line.send("#########", "\n# Keep out #\nWelcome>", "\nmail-to#", "\n", pause=0.1)
    assert_in_step(connect(box))


def test_a_banner_before_the_password_costs_no_try(box):
    given = []

    def read_login(line):
        line.send("Welcome>", "\nLast login:", " never\npassword:", " ask the admin\n", pause=0.02)
        given.extend([line.ask("Username: "), line.ask("Password: ")])

    box.greet = read_login
    assert_in_step(connect(box, username="ops", password="pw"))
    assert given == ["ops", "pw"]


def test_output_that_pauses_after_what_looks_like_a_prompt_is_read_whole(fake):
    fake.on("show odd", lambda line: line.send("one\nother#", " two\n", pause=0.2))
    assert perform(connect(fake), "show odd") == "one\nother# two"


@pytest.mark.parametrize("command", ["hostname edge1", "load profile"])
def test_a_new_hostname_is_learned(box, command):
    box.on("load profile", lambda line: setattr(box, "hostname", "edge1"))
    session = connect(box)
    perform(session, Config(lines=(command, "ip forwarding")))
    assert_in_step(session)
    assert box.hostname == "edge1"


@pytest.mark.parametrize(
    ("marker", "erasure"),
    [
        ("\x1b[7m--More--\x1b[m\a", "\r\x1b[K"),
        (" --More-- ", "\b" * 10 + " " * 10 + "\b" * 10),
        ("<--- More --->", "\r" + " " * 14 + "\r"),
        ("---(more 42%)---", "\r" + " " * 40 + "\r"),
    ],
)
def test_a_pager_is_answered_and_leaves_no_trace(box, marker, erasure):
    def pages(line):
        for page in ("one\n", "  two\n"):
            line.send(page, marker)
            assert line.key() == b" "
            line.send(erasure)
        line.send("three\n")

    box.on("show pages", pages)
    session = connect(box)
    assert perform(session, "show pages") == "one\n  two\nthree"
    assert_in_step(session)


@pytest.mark.vm
@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("layout", ["{log}\n", "\n{log}\n", "\n{log}", "\n{log}\n{prompt}"])
def test_a_log_line_after_the_prompt_is_neither_output_nor_error(box, log, layout):
    def show_prompt(line):
        line.send(line.prompt[:2], line.prompt[2:] + layout.format(log=log, prompt=line.prompt), pause=0.005)

    session = connect(box)
    box.show_prompt = show_prompt
    assert perform(session, Config(lines=("ip forwarding", "ipv6 forwarding"))) == ""
    assert_in_step(session)


def test_a_log_line_inside_the_output_or_the_echo_is_taken_out(box):
    box.on("show split", f"first\nsec{LOGS[0]}\nond\n{LOGS[1]}\nthird")
    box.on("show log", LOGS[0])
    session = connect(box)
    assert perform(session, "show log") == LOGS[0]
    box.echo = lambda line, command: line.send(f"{command[:-1]}{LOGS[2]}\n{command[-1:]}\n")
    assert perform(session, "show split") == "first\nsecond\nthird"


def test_escape_sequences_around_the_prompt_are_parsed(box):
    around = "\x1b]0;title #\x07\x1b[?2004h\x1b(B\x1b[1;38;5;208m{}\x1b[0m\x1bP+q\x1b\\\x1b=\x1b[6 q"
    box.show_prompt = lambda line: line.send(around.format(line.prompt))
    assert_in_step(connect(box))


@pytest.mark.parametrize(
    "echo",
    [
        lambda c: c[:30] + "\b" * 30 + "$" + c[-29:],
        lambda c: "".join(f"\rfake(config)# ${c[max(0, n - 20) : n]}" for n in range(10, len(c) + 10, 10)),
        lambda c: "$" + c[-25:],
        lambda c: c[:25] + "$",
        lambda c: "".join(f"{letter}x\b \b" for letter in c),
        lambda c: " \r".join(textwrap.wrap(c, 30, drop_whitespace=False)),
        lambda c: "\n".join(textwrap.wrap(c, 30, drop_whitespace=False)),
        lambda c: c[:12] + "*" * 8,
    ],
    ids=["backspaced", "redrawn", "tail", "head", "corrected", "returned", "wrapped", "masked"],
)
def test_a_mangled_echo_is_still_an_echo(box, echo):
    long = "description " + " ".join(f"word{n}" for n in range(14))
    box.echo = lambda line, command: line.send((echo(command) if len(command) > 40 else command) + "\n")
    box.on("bad", "% Unknown command")
    session = connect(box)
    assert perform(session, Config(lines=(long,))) == ""
    assert failure_of(perform, session, Config(lines=(f"bad {long}",)))[0] == "rejected"
    assert_in_step(session)


def test_without_an_echo_an_error_that_repeats_the_command_is_still_an_error(fake):
    fake.echo = lambda line, command: None
    fake.on("show a", "alpha")
    fake.on("bogus", "% Unknown command: bogus")
    session = connect(fake)
    assert perform(session, "show a") == "alpha"
    assert failure_of(perform, session, "bogus")[0] == "rejected"


def test_a_declared_question_is_answered(box):
    box.on("clear", lambda line: box.commands.append(line.ask("Do you want to continue? [confirm]")))
    session = connect(box)
    assert perform(session, Dialog(command="clear it", answers={"continue": "y"})) == ""
    assert perform(session, Config(lines=("clear it", "next"), answers={"continue": ""})) == ""
    assert box.commands == ["clear it", "y", "clear it", "", "next"]


@pytest.mark.parametrize("question", ["Do you want to continue? [confirm]", "Proceed (y/n)\n", "Password: "])
def test_another_question_fails_quoted_and_is_not_answered_by_the_next_line(fake, question):
    fake.on("clear", lambda line: fake.commands.append(line.ask(question)))
    kind, reason = failure_of(perform, connect(fake), Config(lines=("clear it", "next")))
    assert kind == "unexpected_prompt"
    assert question.strip() in reason
    assert fake.commands == ["clear it"]


def test_a_question_that_comes_back_is_not_answered_for_ever(fake):
    fake.on("clear", lambda line: [line.ask("Sure? ") for _ in range(100)])
    kind, reason = failure_of(perform, connect(fake), Dialog(command="clear", answers={"Sure": "maybe"}))
    assert (kind, "again" in reason) == ("unexpected_prompt", True)


def test_slow_output_that_ends_in_a_question_mark_is_no_question(fake):
    fake.on(
        "show slow", lambda line: (line.send("10.0.0.0/8 0 65001 ?\n"), time.sleep(3), line.send("end\n"))
    )
    assert perform(connect(fake), "show slow").endswith("?\nend")


def test_telnet_options_in_mid_stream_are_agreed_once_and_refused_each_time(box):
    options = b"\xff\xfb\x01\xff\xfd\x27\xff\xfd\x1f"
    box.show_prompt = lambda line: line.send(options, line.prompt[:2], options, line.prompt[2:])
    assert_in_step(connect(box))
    [line] = box.lines
    assert [line.received.count(agreement) for agreement in (b"\xff\xfd\x01", b"\xff\xfb\x1f")] == [1, 1]
    assert line.received.count(b"\xff\xfc\x27") > 10


def test_output_that_is_not_utf8_is_read(box):
    box.on("show raw", lambda line: line.send(b"caf\xe9 \xc3\xa9 \x00\x9b\xff\xff\r\n"))
    assert perform(connect(box), "show raw") == "caf\ufffd é \ufffd\ufffd"


def first_boot(fake, state, policy=lambda password: True):
    def read_login(line):
        while line.ask("Password: ") != state["password"]:
            state["refusals"] += 1
        while state["password"] == "factory":
            chosen = line.ask("Enter new password: ")
            if chosen == line.ask("Confirm password: ") and policy(chosen):
                state["password"] = chosen
            else:
                line.send("New password doesn't conform to the password policy\n")

    fake.greet = read_login
    return state


def test_a_forced_password_change_is_made_once(box):
    state = first_boot(box, {"password": "factory", "refusals": 0})
    for _ in range(2):
        assert_in_step(connect(box, password="chosen", fallbacks=["factory"]))
    assert state == {"password": "chosen", "refusals": 1}


def test_a_new_password_that_is_refused_fails_at_once_quoted(fake):
    first_boot(fake, {"password": "factory", "refusals": 0}, policy=lambda password: False)
    kind, reason = failure_of(connect, fake, password="weak", fallbacks=["factory"])
    assert (kind, "password policy" in reason) == ("rejected", True)


def test_a_password_that_is_refused_by_hanging_up_is_tried_only_twice(fake):
    fake.greet = lambda line: (line.ask("Password: "), line.connection.close())
    assert failure_of(connect, fake, password="wrong")[0] == "login_refused"
    assert len(fake.lines) == 2


def test_endless_output_ends_the_step(fake, monkeypatch):
    monkeypatch.setattr("bootstrapper._worker.sessions.command_line.terminal.MAX_REPLY", 2**20)
    fake.on("show all", lambda line: [line.send("x" * 65536) for _ in range(10_000)])
    assert "longer than 1 MiB" in failure_of(perform, connect(fake), "show all")[1]
