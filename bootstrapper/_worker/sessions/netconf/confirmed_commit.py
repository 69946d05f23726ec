"""A confirmed commit, which the appliance undoes unless a fresh login has worked."""

import math
import secrets
from collections.abc import Callable
from contextlib import closing, suppress
from xml.etree.ElementTree import Element

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Undone
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions.base import Disconnect, OperationContext, Session
from bootstrapper._worker.sessions.commit import ConfirmTimer, timer_for_step
from bootstrapper._worker.sessions.netconf.client import NetconfClient, RpcError
from bootstrapper._worker.sessions.netconf.diff import outline

UNDONE = "undone: nothing was applied"

ReadBack = Callable[[NetconfClient, Deadline], list[Element]]


class ConfirmedCommit(ConfirmTimer):
    def __init__(self, client: NetconfClient, seconds: float | None, context: OperationContext) -> None:
        seconds = math.ceil(seconds or timer_for_step(context))
        super().__init__(context, seconds, f"{seconds} s")
        self._old = client
        self._deadline = context.deadline
        self._token = (context.change or secrets.token_hex(8)) if client.can_persist else None
        persist = f"<persist>{self._token}</persist>" if self._token else ""
        self.arguments = f"<confirmed/><confirm-timeout>{seconds}</confirm-timeout>{persist}"

    def confirm(self, unlock: Callable[[], None], read_back: ReadBack) -> list[Element]:
        """Returns what `read_back` saw, from the fresh login."""

        def read_back_in_time(client: NetconfClient, deadline: Deadline) -> list[Element]:
            try:
                return read_back(client, deadline)
            except Failure as failure:
                is_gone = failure.kind is Kind.REJECTED and not isinstance(failure, RpcError)
                raise self.taken_back() if is_gone and not self.earliest.remaining else failure from None

        confirm = self._confirm_in_new_session if self._token else self._confirm_in_old_session
        after = confirm(unlock, read_back_in_time)
        if self.earliest.remaining:
            return after
        # A server may say OK to a confirmation that has come too late.
        return read_back_in_time(_client_of(self.context.sessions.session(self._deadline)), self._deadline)

    def _confirm_in_new_session(self, unlock: Callable[[], None], read_back: ReadBack) -> list[Element]:
        if self.context.disconnect is not Disconnect.NONE:
            self._old.close()
        unlock()
        fresh = _client_of(self.fresh_login())
        try:
            after = read_back(fresh, self._deadline)
            self._refuse_others_changes(fresh)
        except Failure as failure:
            raise self._cancel(fresh, failure) from None
        try:
            self._commit(fresh)
        except RpcError as refusal:
            # netconfd can refuse a confirmation and yet carry it out, if the edit removes and adds.
            if not self._is_over(fresh):
                raise self._cancel(fresh, refusal) from None
            return read_back(fresh, self._deadline)
        return after

    def _is_over(self, fresh: NetconfClient) -> bool:
        """Whether no timer is left to take the change back."""
        try:
            self._commit(fresh)
        except RpcError as refusal:
            # The tag is RFC 6241's for an unknown id, and the words are netconfd's.
            return "invalid-value" in refusal.tags or "confirmed commit not active" in refusal.reason
        return True

    def _confirm_in_old_session(self, unlock: Callable[[], None], read_back: ReadBack) -> list[Element]:
        """In version 1.0, only the session that began it can confirm it, and its end undoes it."""
        self._old.is_kept_open = True
        with closing(self._old):
            fresh = _client_of(self.fresh_login())
            try:
                after = read_back(fresh, self._deadline)
            except Failure as failure:
                raise self.left_to_expire(failure) from None
            self._old.ask("<commit/>", self._deadline)
            unlock()
        return after

    def _refuse_others_changes(self, fresh: NetconfClient) -> None:
        """A confirmation commits the whole candidate, which has been unlocked meanwhile."""
        candidate, running = (fresh.read(name, None, self._deadline) for name in ("candidate", "running"))
        if outline(candidate) != outline(running):
            # Only the server knows whether the difference is someone's edit. If so, it gives no lock.
            with fresh.locked("candidate", self._deadline):
                pass

    def _commit(self, fresh: NetconfClient) -> None:
        request = f"<commit><persist-id>{self._token}</persist-id></commit>"
        try:
            fresh.ask(request, self._deadline)
        except RpcError as refusal:
            if not (refusal.is_busy and self.context.disconnect is Disconnect.NEW_ADDRESS):
                raise
            # The server cannot see that our session at the old address has ended, and keeps its locks.
            fresh.ask(f"<kill-session><session-id>{self._old.id}</session-id></kill-session>", self._deadline)
            fresh.ask(request, self._deadline)

    def _cancel(self, fresh: NetconfClient, failure: Failure) -> Failure:
        try:
            fresh.ask(
                f"<cancel-commit><persist-id>{self._token}</persist-id></cancel-commit>", self._deadline
            )
        except Failure:
            return self.left_to_expire(failure)
        self.context.effect.note = UNDONE
        return Undone(failure.kind, failure.reason)


def cancel_unconfirmed(client: NetconfClient, context: OperationContext) -> None:
    """Take back the commit of this change, if a worker that was cut off has left it to its timer."""
    if client.can_persist:
        with suppress(RpcError):
            client.ask(
                f"<cancel-commit><persist-id>{context.change}</persist-id></cancel-commit>", context.deadline
            )


def _client_of(session: Session) -> NetconfClient:
    client = getattr(session, "client", None)
    assert isinstance(client, NetconfClient)
    return client
