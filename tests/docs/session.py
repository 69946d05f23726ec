"""Follows a page as its reader would: writes its files, and types its commands into one shell on a terminal.

`python -m tests.docs.session PAGE...` puts what the commands print now into a page, wherever that differs.
"""

import difflib
import os
import pty
import re
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import termios
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.docs.ansible_team import ansible_team
from tests.docs.pages import BLOCKS, PAGES, files_of
from tests.lab.command import PROGRAM, Command

# The pages' ports. Each stands for a free one, so that sessions can run at once.
_PORT = re.compile(r"\b(?:202[2-4]|9999)\b(?!-)")
_RUN_ID = re.compile(r"\b[0-9a-f]{12}\b")
_START_OF_RUN_ID = re.compile(r"\b[0-9a-f]{4,12}\b")
_VARYING = {
    r"\d{4}-\d\d-\d\d": "DATE",
    r"\d\d:\d\d:\d\d": "TIME",
    r" +\d+\.\d s\b": " SECONDS",
    r"\(\d+\.\d s\)": "(SECONDS)",
    r" in \d+\.\d+s$": " in SECONDS",
    r'"seconds": [\d.]+': "SECONDS",
    r"SHA256:[\w+/]+": "HOST KEY",
    r"appliance \d+\.\d+\.\w+": "appliance RELEASE",
}
_LEFT_OUT = "..."
_READERS_FOLDER = "/home/you"
_END = re.compile(r"\0(\d+)\0")
_PATIENCE = 90

# The files that a page takes for given. The others are in files/, in a folder with the page's name.
_GOES_ON_FROM = dict.fromkeys(("troubleshooting.md", "runs.md", "api.md"), "getting-started.md")


@dataclass(frozen=True)
class Entry:
    """A command of a console block, and the lines below it."""

    line: int
    command: str
    shown: list[str]


def entries(block):
    found = re.finditer(r"^\$ ((?:.*\\\n)*.*)\n?((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
    assert block.text.startswith("$ "), f"{block} does not start with a command"
    return [
        Entry(block.line + 1 + block.text.count("\n", 0, each.start()), each[1], each[2].splitlines())
        for each in found
    ]


def matches(shown, printed):
    """Whether a page's lines are those that were printed. A line of three dots stands for one or more."""
    pattern = "".join(
        r"(?:.*\n)+" if line == _LEFT_OUT else re.escape(_steady(line) + "\n") for line in shown
    )
    return bool(re.fullmatch(pattern, "".join(_steady(line) + "\n" for line in printed)))


def _steady(line):
    for pattern, name in _VARYING.items():
        line = re.sub(pattern, name, line)
    return line.rstrip()


class Terminal:
    """A shell whose output goes to a terminal, since the command shows its progress differently in a pipe."""

    def __init__(self, folder, environment):
        self._screen, device = pty.openpty()
        termios.tcsetwinsize(device, (24, 200))
        self._shell = subprocess.Popen(
            ["bash"],
            cwd=folder,
            env=environment | {"TERM": "xterm", "NO_COLOR": "1"},
            stdin=subprocess.PIPE,
            stdout=device,
            stderr=device,
            text=True,
            start_new_session=True,
        )
        os.close(device)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()
        os.close(self._screen)

    def type(self, command, at_least):
        """The exit code and the lines of a command. It waits for `at_least` lines from the background."""
        report = r"code=$?; printf '\0%d\0' $code; (exit $code)"
        self._shell.stdin.write(f"{{ {command}\n}} </dev/null; {report}\n")
        self._shell.stdin.flush()
        output = b""
        while True:
            text = output.decode(errors="replace")
            if (end := _END.search(text)) and text.count("\n") >= at_least:
                break
            assert select.select([self._screen], [], [], _PATIENCE)[0], f"{command} hangs after:\n{text}"
            output += os.read(self._screen, 65536)
        # The live line is drawn again and again, and at the end it is taken back.
        text = re.sub(r"\r\n(\x1b\[\?25h)?\r\x1b\[1A", "\r", _END.sub("", text))
        lines = [line.rpartition("\r\x1b[2K")[2] for line in text.split("\r\n")]
        return int(end[1]), lines[:-1]


class Session(ExitStack):
    """It translates the page's ports and run ids to the real ones, and back."""

    def __init__(self, cli):
        super().__init__()
        self._folder = cli.folder
        self._ports, self._runs = {}, {}
        path = f"{PROGRAM.parent}:{cli.environment['PATH']}:/usr/sbin"
        environment = cli.environment | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        for name in ("ROUTER_PASSWORD", "BOOTSTRAPPER_CONFIG"):
            if environment.get(name) == os.environ.get(name):
                environment.pop(name, None)
        self._terminal = Terminal(cli.folder, environment)
        self.callback(self._terminal.close)

    def follow(self, page, blocks):
        """Yields each entry that shows something else than its command prints, with what it does print."""
        for file in Path(__file__).parent.glob(f"files/{Path(page).stem}/*"):
            copy = Path(shutil.copy(file, self._folder))
            copy.write_text(self._with_real_ports(file.read_text()))
        given = files_of(_GOES_ON_FROM[page]).values() if page in _GOES_ON_FROM else []
        for block in [*given, *blocks]:
            if block.file:
                block.write(self._folder, self._with_real_ports(block.text))
            elif block.language == "hidden":
                code, printed = self._type(entries(block)[0])
                assert code == 0, f"{block}: {printed}"
            elif block.language == "console":
                for entry in entries(block):
                    _, printed = self._type(entry)
                    if not matches(entry.shown, printed):
                        yield entry, printed

    def _type(self, entry):
        command = _START_OF_RUN_ID.sub(self._real_run, self._with_real_ports(entry.command))
        at_least = max(len(entry.shown), 1) if command.endswith("&") else 0
        code, lines = self._terminal.type(command, at_least)
        self._learn_runs(entry.shown, lines)
        return code, [self._as_on_the_page(line) for line in lines]

    def _with_real_ports(self, text):
        for port in set(_PORT.findall(text)) - set(self._ports):
            # While this is bound, no other test is given the port, and a server may still listen on it.
            reserved = self.enter_context(socket.socket())
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
            self._ports[port] = str(reserved.getsockname()[1])
        return _PORT.sub(lambda found: self._ports[found[0]], text)

    def _real_run(self, found):
        return next((real for shown, real in self._runs.items() if shown.startswith(found[0])), found[0])

    def _learn_runs(self, shown, printed):
        """An id keeps the meaning that it has where the page first shows it."""

        def new_ids(lines, known):
            return dict.fromkeys(each for each in _RUN_ID.findall("\n".join(lines)) if each not in known)

        pairs = zip(new_ids(shown, self._runs), new_ids(printed, self._runs.values()), strict=False)
        self._runs.update(list(pairs))

    def _as_on_the_page(self, line):
        line = line.replace(str(self._folder), _READERS_FOLDER)
        for shown, real in (self._ports | self._runs).items():
            line = re.sub(rf"\b{real}\b", shown, line)
        return line


def surroundings_of(page, cli):
    """What the page's reader has, beyond a shell."""
    return ansible_team(cli) if page == "ansible.md" else nullcontext()


def differences(cli, page, blocks=None):
    """A report on each command that prints something else than the page shows."""
    reports = []
    with Session(cli) as session:
        for entry, printed in session.follow(page, blocks or BLOCKS[page]):
            lines = difflib.ndiff(list(map(_steady, entry.shown)), list(map(_steady, printed)))
            reports.append("\n".join([f"{page}:{entry.line}: $ {entry.command}", *lines]))
    return reports


def rewrite(page):
    lines = PAGES[page].read_text().splitlines()
    folder = Path(tempfile.mkdtemp())
    with Command(folder) as cli, surroundings_of(page, cli), Session(cli) as session:
        differing = list(session.follow(page, BLOCKS[page]))
    shutil.rmtree(folder)
    for entry, printed in reversed(differing):
        start = entry.line + entry.command.count("\n")
        lines[start : start + len(entry.shown)] = [line.rstrip() for line in printed]
    PAGES[page].write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        rewrite(Path(argument).name)
