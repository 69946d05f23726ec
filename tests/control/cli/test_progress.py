"""The live line, on a real pseudo-terminal."""

import json
import re
import threading

import pexpect
import pytest

from tests.lab.command import PROGRAM, restore_signals
from tests.lab.waiting import wait_until

ERASE = "\r\x1b[2K"
HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"


@pytest.fixture
def on_terminal(cli, fake):
    """Starts a run, and returns once its one step waits for the appliance."""
    release, children = threading.Event(), []
    fake.on("hold", lambda line: release.wait(60) and line.send("released\n"))

    def start(name="hold", columns=200, **environment):
        job = cli.write(fake.job(), f"- {{run: hold, name: {json.dumps(name)}}}")
        child = pexpect.spawn(
            str(PROGRAM),
            ["run", job],
            cwd=cli.folder,
            env=cli.environment | {"TERM": "xterm"} | environment,
            dimensions=(24, columns),
            encoding="utf-8",
            preexec_fn=restore_signals,
        )
        children.append(child)
        wait_until(lambda: "hold" in fake.commands)
        return child

    start.release = release.set
    yield start
    release.set()
    for child in children:
        child.close(force=True)


def live_line(child):
    child.expect(re.escape(ERASE) + r". (box[^\r\n]*)\r")
    return child.match[1]


def test_a_step_name_is_shown_as_it_is_written(on_terminal):
    name = '[red]x[/blue] :smile: "a" 192.0.2.1 https://example.com \u202e'
    child = on_terminal(name)
    assert live_line(child).startswith("box: " + name.replace("\u202e", r"\u202e"))
    assert child.before.rfind(SHOW_CURSOR) > child.before.rfind(HIDE_CURSOR)


@pytest.mark.parametrize(("name", "shown"), [("x" * 50, "x" * 12), ("界" * 50, "界" * 6)])
def test_the_line_fits_a_narrow_terminal_whatever_columns_says(on_terminal, name, shown):
    assert live_line(on_terminal(name, columns=20, COLUMNS="200")) == f"box: {shown}"


def test_ctrl_c_reaps_the_worker_and_takes_the_line_away(on_terminal, cli):
    child = on_terminal(NO_COLOR="1")
    live_line(child)
    child.sendintr()
    child.expect("the worker is reaped")
    assert re.search(r"\x1b\[2KFAILURE .*cancelled", child.read(), re.DOTALL)
    assert (child.wait(), cli.workers()) == (1, [])


def test_a_terminal_that_closes_leaves_no_worker(on_terminal, cli):
    child = on_terminal()
    live_line(child)
    child.ptyproc.fileobj.close()
    wait_until(lambda: not child.isalive())
    assert cli.workers() == []
    assert cli("list", "--json").json[0]["error"] == "cancelled"


@pytest.mark.parametrize("term", ["dumb", "unknown"])
def test_a_dumb_terminal_gets_plain_lines(on_terminal, term):
    child = on_terminal(TERM=term, NO_COLOR="1")
    on_terminal.release()
    printed = child.read()
    assert "  box: hold ...\r\n" in printed
    assert "\x1b" not in printed
