"""Sets a password so that, whatever fails, a password that the operator has opens the appliance."""

import re
from collections.abc import Callable
from contextlib import suppress

from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.spec import SetPasswordSpec
from bootstrapper._shared.drivers.quoting import Piece
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.command_line.channel import Answerer
from bootstrapper._worker.sessions.command_line.login import PASSWORD_QUESTIONS
from bootstrapper._worker.sessions.command_line.modes import ModeHandler, RepeatedQuestion

# Given the lines, the mode for them if it is not that of configuration, and an answerer for each.
Apply = Callable[[list[str], str | None, Callable[[], Answerer]], None]


def set_password(
    modes: ModeHandler,
    wanted: operations.SetPassword,
    context: OperationContext,
    apply: Apply,
    save: Callable[[], object],
) -> None:
    link, declared = modes.link, modes.spec.set_password or SetPasswordSpec()
    username = wanted.username or link.target.username
    own = username == link.target.username
    old = modes.password

    def put_in_force(password: str) -> None:
        names = {"<username>": username, "<password>": modes.password, "<new_password>": password}
        usual = declared.own if own and declared.own else declared.lines
        if not (written := declared.users.get(username or "", usual)):
            raise Mistake("this driver can set only the password of the user who is logged in")
        lines = _sendable([_pieces(line, names) for line in written], declared, modes, context)
        modes.names["<new_password>"] = password
        apply(lines, declared.mode, lambda: modes.answerer({}, own=declared.answers | PASSWORD_QUESTIONS))
        if own:
            modes.password = password

    if own and link.used_password and not link.target.private_key and old == wanted.password:
        context.effect.note = "it was in force already"
        save()
        return
    try:
        put_in_force(wanted.password)
    except RepeatedQuestion as failure:
        failure.kind = Kind.REJECTED
        context.sessions.hang_up()
        raise
    if link.transport in CONSOLES:  # The proof ends this session, since a console has only one.
        save()
        context.sessions.prove(username, wanted.password, context.deadline)
        return
    try:
        context.sessions.prove(username, wanted.password, context.deadline)
    except Failure as failure:
        failure.within("the new password does not open the appliance")
        if own and old and failure.kind is Kind.LOGIN_REFUSED:
            with suppress(Failure):
                put_in_force(old)
                context.effect.note = "the old password is back in force"
        raise
    save()


def _pieces(line: str, names: dict[str, str | None]) -> list[Piece]:
    pieces = []
    for index, part in enumerate(re.split("(" + "|".join(names) + ")", line)):
        if (text := names[part] if index % 2 else part) is None:
            raise Mistake(f"setting the password needs the appliance's '{part.strip('<>')}'")
        pieces.append(Piece(text, is_value=bool(index % 2)))
    return pieces


def _sendable(
    written: list[list[Piece]], declared: SetPasswordSpec, modes: ModeHandler, context: OperationContext
) -> list[str]:
    spec = modes.spec
    try:
        lines = [spec.quote(pieces) for pieces in written]
        spec.check_sendable(enumerate(lines, 1), "line", modes.link.transport)
        spec.check_shell_values(lines)
        if spec.takes_scripts:
            from bootstrapper._worker.sessions.shell.value_sender import ValueSender

            mode = declared.mode or (spec.config.mode if spec.config else spec.mode)
            units = ValueSender(modes, "bootstrapper_login").units(lines, mode, context.deadline)
            lines = [unit.line for unit in units]
    except Mistake:  # Its reason would give a character of the password away.
        raise Mistake(
            "the password or user name holds a character that this appliance cannot be sent"
        ) from None
    return lines
