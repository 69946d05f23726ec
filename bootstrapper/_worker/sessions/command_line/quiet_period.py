"""Output can pause anywhere, so text that only looks like a prompt is believed after a silence."""

from collections.abc import Callable

from bootstrapper._worker.sessions.command_line.prompts import CONTINUATION, Prompt, Prompts
from bootstrapper._worker.sessions.command_line.reply_parser import BlockParser, ReplyParser

QUIET_SECONDS = 1.0

# The silence that must follow a prompt before it is believed; None if it cannot be yet.
QuietPeriod = Callable[[Prompt], float | None]


def is_key(command: str) -> bool:
    return len(command) == 1 and command < " "


def after_command(command: str, parser: ReplyParser, before: Prompt, prompts: Prompts) -> QuietPeriod:
    def quiet_period(prompt: Prompt) -> float | None:
        # Before the echo, it is a prompt left over from earlier, unless the appliance has no echo.
        if not parser.echoed and parser.expects_echo is None:
            return QUIET_SECONDS
        if not parser.echoed and parser.expects_echo:
            return 3 * QUIET_SECONDS if parser.size else None
        if prompt.mode == CONTINUATION and any(line.strip() for line in parser.lines):
            return QUIET_SECONDS
        if is_key(command) and prompt == before:  # It may redraw the prompt before it acts.
            return QUIET_SECONDS
        named = prompt.name in (word.strip("\"'") for word in command.split()[1:])
        return 0 if named or prompt.name in prompts.names else QUIET_SECONDS

    return quiet_period


def after_block(parser: BlockParser, prompts: Prompts) -> QuietPeriod:
    def quiet_period(prompt: Prompt) -> float | None:
        if prompt.mode == CONTINUATION:
            return None
        return 0 if parser.is_all_echoed and prompt.name in prompts.names else QUIET_SECONDS

    return quiet_period
