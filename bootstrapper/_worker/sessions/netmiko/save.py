"""Judges the reply to a save, which netmiko takes for a success whatever it says."""

import re

from bootstrapper._shared.errors import Kind
from bootstrapper._worker.sessions.command_line.modes import ModeHandler, other_than, rejected
from bootstrapper._worker.sessions.command_line.prompts import compile_all

# Too wide for other replies, which may quote anything. A save's speaks only of itself.
_FAILURE = re.compile(
    r"(?i)(?<!\bno )(?<!\b0 )(?<!without )(?<![\w/.-])"
    r"(failed|failure|errors?|unsuccessful(ly)?|aborted|denied|unable to|can ?not|can't|could ?n.?t"
    r"|not saved|no space|not enough|insufficient|read-only|is full)(?![\w/-])"
)
_ASKS_OR_WARNS = re.compile(r"(?i)\?|\by(es)?/no?\b|be (undone|reversed|interrupted)")


def check_saved_reply(modes: ModeHandler, said: list[str]) -> None:
    notices = compile_all(modes.spec.config.notices if modes.spec.config else ())
    for line in other_than(notices, said):
        is_aside = _ASKS_OR_WARNS.search(line) or modes.channel.prompts.logs.is_message(line)
        if _FAILURE.search(line) and not is_aside:
            raise rejected(Kind.REJECTED, "saving", [line])
