"""Reads an appliance's whole configuration, and returns once the control side has it on disk."""

import re

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.backup import NOT_WRITTEN, sealed_parts
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import ANSWERED, OperationContext, Session, SessionProvider
from bootstrapper._worker.steps.run_context import RunContext


def take_backup(appliance: str, session: Session, sessions: SessionProvider, run: RunContext) -> None:
    context = OperationContext(run.deadline, sessions, slow=True)
    try:
        text = run.deadline.retry(
            lambda: handle.back_up(session, context), when=lambda failure: failure.kind is Kind.BUSY
        )
    except Failure as failure:
        raise _not_read(failure) from None
    if not text.strip():
        raise _not_read(Failure(Kind.REJECTED, "it shows an empty configuration"))
    if "\ufffd" in text:
        run.reporter.note(f"{appliance}: bytes that are not UTF-8 are U+FFFD in its backup")
    text = text.removesuffix("\n") + "\n"
    for part in sealed_parts(text, run.reporter.row, appliance, run.secrets.stores.handover.seal):
        if not run.reporter.offer(part):
            raise Failure(Kind.LAUNCH_FAILED, NOT_WRITTEN)


def _not_read(failure: Failure) -> Failure:
    """A plain Failure, since a subclass would tell the step that it has been sent, or may be tried again."""
    kind, reason = failure.kind, str(failure)
    if kind not in ANSWERED:  # The last words of a reply that is cut off are lines of the configuration.
        reason = re.sub(r'(?s)".*"', '"..."', reason)
    if kind is Kind.OUTCOME_UNKNOWN:  # The reply is too long.
        kind = Kind.INCOMPATIBLE
    return Failure(kind, f"its backup could not be read: {reason}")
