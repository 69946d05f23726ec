"""Restarts an appliance, and does not take the time before it has gone for its return."""

import re
from collections.abc import Callable

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.command_line.config_spec import Command
from bootstrapper._shared.drivers.command_line.spec import Reboot
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing
from bootstrapper._worker.sessions.base import Parting, Session, Turn
from bootstrapper._worker.sessions.command_line.login import Login
from bootstrapper._worker.sessions.command_line.modes import Conversation, quoted

# Sessions end a little before the appliance stops taking new ones.
_GOING_SECONDS = 10


def reboot(
    talk: Conversation, declared: Reboot, turn: Turn, talk_of: Callable[[Session], Conversation]
) -> None:
    before = declared.boot_id and _boot_id(talk, declared.boot_id, turn.deadline)
    talk.enter(declared.mode or talk.spec.mode, turn.deadline)
    talk.dialog.patient = True
    talk.dialog.until = farewell(talk)
    what = quoted(declared.command)
    try:
        reply = talk.send(declared.command, what, turn.deadline, talk.answerer({}, own=declared.answers))
        talk.check(what, reply)
        talk.dialog.wait_for_hang_up(turn.deadline)
    except ConnectionLost as lost:
        talk.check(what, lost.said, any_status=True)
    turn.effect.rebooted = True
    if not (before or talk.link.transport in CONSOLES or turn.parting is Parting.MOVES):
        talk.link.wait_until_down(turn.deadline.within(_GOING_SECONDS))

    def look() -> None:
        again = talk_of(turn.logins.afresh(turn.deadline))
        if declared.boot_id and _boot_id(again, declared.boot_id, turn.deadline) == before:
            raise Passing(Kind.TIMEOUT, "it has not restarted")

    turn.deadline.retry(look, first_pause=1)


def farewell(talk: Conversation) -> Callable[[str], bool] | None:
    """A console is never hung up. There, a question of the login shows that the session has ended."""
    return Login(talk.spec, talk.link).starts if talk.link.transport in CONSOLES else None


def _boot_id(talk: Conversation, command: Command, deadline: Deadline) -> str:
    text = "\n".join(talk.command(command, deadline))
    if not (found := re.search(command.expect or r"(?s).+", text, re.MULTILINE)):
        raise Failure(Kind.REJECTED, f"{quoted(command.command)} printed nothing")
    return found[0]
