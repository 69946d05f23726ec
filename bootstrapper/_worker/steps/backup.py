"""Reads an appliance's whole configuration, and returns once the control side has it on disk."""

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.backup import NOT_WRITTEN, sealed_parts
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import OperationContext, Session, SessionProvider
from bootstrapper._worker.steps.run_context import RunContext


def take_backup(appliance: str, session: Session, sessions: SessionProvider, run: RunContext) -> None:
    context = OperationContext(run.deadline, sessions, slow=True)
    try:
        text = run.deadline.retry(
            lambda: handle.back_up(session, context), when=lambda failure: failure.kind is Kind.BUSY
        )
    except Failure as failure:
        # A subclass would tell the step that it has been sent, or may be tried again.
        raise Failure(failure.kind, f"its backup could not be read: {failure}") from None
    if not text.strip():
        raise Failure(Kind.REJECTED, "its backup could not be read: it shows an empty configuration")
    if "\ufffd" in text:
        run.reporter.note(f"{appliance}: bytes that are not UTF-8 are U+FFFD in its backup")
    text = text.removesuffix("\n") + "\n"
    for part in sealed_parts(text, run.reporter.row, appliance, run.secrets.stores.handover.seal):
        if not run.reporter.offer(part):
            raise Failure(Kind.LAUNCH_FAILED, NOT_WRITTEN)
