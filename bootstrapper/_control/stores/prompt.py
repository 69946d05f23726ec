"""`prompt:TEXT`, which the operator types at the terminal before the launch."""

import os
import termios
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.secrets.store import SecretStore, unavailable

# Linux drops what is typed beyond this, and says nothing.
_LINE_BYTES = 4096
_OTHER_STORES = "give it by env: or file: instead"


class Answers(SecretStore):
    """What `ask` has been told."""

    def __init__(self, answers: Mapping[str, str]) -> None:
        self._answers = answers

    def read(self, path: str) -> str | None:
        return self._answers.get(path)

    def create(self, path: str, value: str) -> str:
        raise unavailable("an answer at the terminal cannot be stored")

    def write(self, path: str, value: str | None) -> None:
        raise unavailable("an answer at the terminal cannot be stored")


def ask(questions: Mapping[str, str]) -> Answers:
    """`questions` has a secret's name for each text. Not by getpass, which falls back to standard input."""
    answers = {}
    name = next(iter(questions.values()))
    try:
        with _silent_terminal() as terminal:
            for text in questions:
                name = questions[text]
                answers[text] = _read_answer(terminal, text)
    except KeyboardInterrupt:
        raise Failure(Kind.CANCELLED, f"interrupted at the prompt for secret '{name}'") from None
    except (OSError, termios.error):
        reason = f"secret '{name}' is a prompt:, and there is no terminal to ask at; {_OTHER_STORES}"
        raise unavailable(reason) from None
    except Failure as failure:
        raise failure.within(f"secret '{name}'") from None
    return Answers(answers)


@contextmanager
def _silent_terminal() -> Iterator[int]:
    with open("/dev/tty", "r+b", buffering=0) as file:  # noqa: PTH123
        terminal = file.fileno()
        if os.tcgetpgrp(terminal) != os.getpgrp():  # The kernel would stop the command.
            raise unavailable(f"a command in the background cannot ask at the terminal; {_OTHER_STORES}")
        before = termios.tcgetattr(terminal)
        inward, outward, control, local, *speeds, keys = termios.tcgetattr(terminal)
        inward |= termios.ICRNL
        local = local & ~(termios.ECHO | termios.ECHONL) | termios.ICANON | termios.ISIG
        # After Ctrl-Z, a shell would give the terminal back with its echo on.
        keys[termios.VSUSP] = os.fpathconf(terminal, "PC_VDISABLE")
        try:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, [inward, outward, control, local, *speeds, keys])
            yield terminal
        finally:
            # The flush keeps the rest of a paste from the shell.
            with suppress(termios.error):
                termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


def _read_answer(terminal: int, text: str) -> str:
    question = "".join(each if each.isprintable() else "?" for each in text)
    if not text.endswith((":", "?")):
        question += ":"
    try:
        os.write(terminal, f"{question} ".encode())
        line = os.read(terminal, _LINE_BYTES)
    finally:
        os.write(terminal, b"\n")
    if not line.endswith(b"\n"):
        raise unavailable("the terminal's input ended before an answer")
    if line == b"\n":
        raise unavailable("the answer is empty")
    if len(line) == _LINE_BYTES:
        raise unavailable(f"the answer is too long for a terminal; {_OTHER_STORES}")
    try:
        return line.decode().removesuffix("\n")
    except UnicodeDecodeError:
        raise unavailable("the answer is not valid UTF-8") from None
