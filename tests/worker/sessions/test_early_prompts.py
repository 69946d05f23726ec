"""A prompt that is drawn before the reply: on real BIRD, and on a fake that takes its time over it."""

import textwrap

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.operations import Config, Dialog
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.connect import connect as log_in
from bootstrapper._worker.sessions.link import ApplianceContext
from bootstrapper.testing import check_driver
from tests.lab.bird import DRIVER, start_bird
from tests.lab.machine import Machine
from tests.lab.network import isolated_network
from tests.worker.sessions.test_channel import assert_in_step, connect, failure_of, perform

ERASURES = ["\r\x1b[K\0\0\0", "\r      \r", "\b" * 6 + " " * 6 + "\b" * 6, "\x1b[2K\x1b[G"]


@pytest.fixture
def box(fake):
    fake.on("show a", "alpha")
    fake.on("show b", "beta")
    return fake


def late(*parts, erasure=ERASURES[0], pause=0.05):
    """A handler that shows the prompt before each part of its reply."""

    def handler(line):
        for part in parts:
            line.send(line.prompt, pause=pause)
            line.send(erasure, part)

    return handler


def enters(fake):
    """How many empty lines it has been sent."""
    return fake.lines[0].received.split(b"\r\n")[:-1].count(b"")


def test_no_reply_of_real_bird_is_lost():
    with isolated_network(), Machine() as machine:
        port, user = start_bird(machine, routes=1200).port, machine.user()
        target = Target(
            driver="bird", host="127.0.0.1", port=port, username=user.name, password=user.password
        )
        setting = ApplianceContext(find_driver("bird", {"bird": DRIVER}))
        session = log_in(setting, target, (), Deadline.after(30))
        # More lines than the terminal has, so birdc pages them.
        assert perform(session, "show route").count("blackhole") == 1200
        for number in range(250):
            assert perform(session, f"eval {number}") == str(number)
            assert perform(session, "show route where 1 = 2") == ""
            assert "syntax error" in failure_of(perform, session, "show static absent")[1]
            assert "No such command" in failure_of(perform, session, "bogus")[1]
        ahead = Config(
            lines=tuple(f"eval {number}" for number in range(50)), pipeline=True, accept=(r"^\d+$",)
        )
        assert perform(session, ahead).split() == [str(number) for number in range(50)]
        session.close()


@pytest.mark.parametrize("erasure", ERASURES)
@pytest.mark.parametrize("bytewise", [False, True])
@pytest.mark.vm
def test_the_first_reply_that_comes_late_is_whole_and_so_are_the_next(box, erasure, bytewise):
    box.bytewise = bytewise
    box.on("list", late("one\n\n  two\n", erasure=erasure))
    box.on("wrong", late("% No\n", erasure=erasure))
    session = connect(box)
    assert perform(session, "list") == "one\n\n  two"
    kind, reason = failure_of(perform, session, Config(lines=("wrong", "next")))
    assert (kind, reason.startswith("line 1 `wrong`"), "next" in box.commands) == ("rejected", True, False)
    assert_in_step(session)


def test_a_pause_of_any_length_is_waited_for(box, monkeypatch):
    monkeypatch.setattr("bootstrapper._worker.sessions.command_line.early_prompt._SILENCE_SECONDS", 0.02)
    box.on("list", late("one\n", pause=0.2))
    session = connect(box)
    assert [perform(session, "list") for _ in range(2)] == ["one", "one"]


def test_an_erased_prompt_is_noticed_with_no_pause_and_no_reply(box):
    box.on("list none", lambda line: line.send(line.prompt + ERASURES[0]))
    box.on("list all", late("one\n", "two\n"))
    session = connect(box)
    assert [perform(session, f"list {which}") for which in ("none", "all")] == ["", "one\ntwo"]


def test_a_prompt_of_two_lines_is_not_shown_twice(box):
    box.on("list", late("one\n"))
    session = connect(box)
    box.show_prompt = lambda line: line.send("\n[edit]\n" + line.prompt)
    assert [perform(session, "list") for _ in range(2)] == ["one\n\n[edit]"] * 2


def test_a_complaint_about_an_empty_line_is_no_reply(box):
    box.on("$", "% Unknown command")
    assert perform(connect(box), "quiet") == ""


def test_a_pager_that_takes_the_enter_for_its_key_loses_nothing(box, monkeypatch):
    monkeypatch.setattr("bootstrapper._worker.sessions.command_line.early_prompt._SILENCE_SECONDS", 0.2)

    def pages(line):
        late("one\n--More--")(line)
        line.read()
        line.send(ERASURES[0], "two\n")

    box.on("list", pages)
    session = connect(box)
    assert perform(session, "list") == "one\ntwo"
    assert_in_step(session)


def test_a_terminal_that_echoes_the_enter_early_loses_nothing(box):
    def slow(line):
        line.ask(line.prompt)
        line.send(ERASURES[0], "one\n", line.prompt, pause=0.05)

    box.on("list", slow)
    session = connect(box)
    assert perform(session, "list") == "one"
    assert_in_step(session)


def test_a_question_that_replaces_the_prompt_is_not_answered_unasked(box):
    def clear(line):
        late("")(line)
        box.commands.append(line.ask("Sure? [y/n]"))

    box.on("list", late("one\n"))
    box.on("clear", clear)
    session = connect(box)
    perform(session, "list")
    perform(session, Dialog(command="clear", answers={"Sure": "n"}))
    assert box.commands == ["list", "clear", "n"]
    # Until a prompt has been erased, nothing tells that a question is on its way.
    kind, reason = failure_of(perform, connect(box), "clear")
    assert (kind, "taken for an answer" in reason) == ("unexpected_prompt", True)


@pytest.mark.parametrize(("reply", "kind"), [("% No", "rejected"), ("Done", "unexpected_prompt")])
def test_a_late_reply_that_nothing_foretold_fails_the_step_and_names_its_line(box, reply, kind):
    box.on("set 2", late(reply + "\n", pause=0.3))
    failure = failure_of(perform, connect(box), Config(lines=("set 1", "set 2", "set 3")))
    assert (failure[0], "reply to `set 2`" in failure[1], reply in failure[1]) == (kind, True, True)


def test_quiet_lines_do_not_cost_a_round_trip_each(box):
    box.on("word9 9$", late("2026/01/02 03:04:05 BGP: up\n", pause=0))
    perform(connect(box), Config(lines=tuple(f"word{n % 50} {n}" for n in range(500))))
    assert len(box.commands) == 500
    assert enters(box) < 10


@pytest.mark.parametrize(
    "dialog",
    [
        r"""
        - {send: eval 1, read: "eval 1\r\nbird> "}
        - {read: "\r\e[K1\r\nbird> ", after: 40s}
        """,
        r"""
        - {write: "eval 1\n", read: "eval 1\r\nbird> "}
        - {write: "\n", read: "\r\e[K1\r\nbird> \r\nbird> "}
        """,
        r"""
        - {write: "eval 1\n", read: "eval 1\r\nbird> \r\e[K1\r\nbird> "}
        - {write: "\n", read: "\r\nbird> "}
        """,
    ],
    ids=["by hand", "recorded with a pause", "recorded without one"],
)
def test_a_transcript_with_an_early_prompt_replays(tmp_path, dialog):
    folder = tmp_path / "bird/transcripts"
    folder.mkdir(parents=True)
    (folder.parent / "driver.yaml").write_text(DRIVER)
    transcript = """
        version: 1
        source: documentation
        job: |
          version: 1
          appliances: {box: {driver: bird, host: 192.0.2.1, username: ops, password: ""}}
          steps: [{run: eval 1, expect: '^1$'}]
        result: {status: SUCCESS}
        connections:
        - dialog:
          - {read: "bird> "}
    """
    entries = textwrap.indent(textwrap.dedent(dialog), "  ")
    (folder / "a.yaml").write_text(textwrap.dedent(transcript) + entries)
    check_driver(folder.parent)
