"""A confirmed commit, which the appliance undoes unless a fresh login has worked."""

import math
import secrets
from collections.abc import Callable
from contextlib import closing
from xml.etree.ElementTree import Element

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import TIMER_SECONDS, Undone
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.sessions.base import Disconnect, OperationContext
from bootstrapper._worker.sessions.commit import ConfirmTimer
from bootstrapper._worker.sessions.netconf.client import NetconfClient, RpcError
from bootstrapper._worker.sessions.netconf.diff import outline

UNDONE = "undone: nothing was applied"

ReadBack = Callable[[NetconfClient, Deadline], list[Element]]


class ConfirmedCommit(ConfirmTimer):
    def __init__(self, client: NetconfClient, seconds: float | None, context: OperationContext) -> None:
        seconds = math.ceil(seconds or TIMER_SECONDS)
        super().__init__(context, seconds, f"{seconds} s")
        self._old = client
        self._token = secrets.token_hex(8) if client.can_persist else None
        persist = f"<persist>{self._token}</persist>" if self._token else ""
        self.arguments = f"<confirmed/><confirm-timeout>{seconds}</confirm-timeout>{persist}"

    def confirm(self, unlock: Callable[[], None], read_back: ReadBack) -> list[Element]:
        """Returns what `read_back` saw, from the fresh login."""
        if not self._token:
            return self._confirm_in_old_session(unlock, read_back)
        if self.context.disconnect is not Disconnect.NONE:
            self._old.close()
        unlock()
        fresh = self._fresh_client()
        try:
            after = read_back(fresh, self.expiry)
            self._refuse_others_changes(fresh)
        except Failure as failure:
            raise self._cancel(fresh, failure) from None
        try:
            self._commit(fresh)
        except RpcError as refusal:
            raise self._cancel(fresh, refusal) from None
        return after

    def _confirm_in_old_session(self, unlock: Callable[[], None], read_back: ReadBack) -> list[Element]:
        """In version 1.0, only the session that began it can confirm it, and its end undoes it."""
        self._old.is_kept_open = True
        with closing(self._old):
            fresh = self._fresh_client()
            try:
                after = read_back(fresh, self.expiry)
            except Failure as failure:
                raise self.left_to_expire(failure) from None
            self._old.ask("<commit/>", self.expiry)
            unlock()
        return after

    def _fresh_client(self) -> NetconfClient:
        client = getattr(self.fresh_login(), "client", None)
        assert isinstance(client, NetconfClient)
        return client

    def _refuse_others_changes(self, fresh: NetconfClient) -> None:
        """A confirmation commits the whole candidate, which has been unlocked meanwhile."""
        candidate, running = (fresh.read(name, None, self.expiry) for name in ("candidate", "running"))
        if outline(candidate) != outline(running):
            # Only the server knows whether the difference is someone's edit. If so, it gives no lock.
            with fresh.locked("candidate", self.expiry):
                pass

    def _commit(self, fresh: NetconfClient) -> None:
        request = f"<commit><persist-id>{self._token}</persist-id></commit>"
        try:
            fresh.ask(request, self.expiry)
        except RpcError as refusal:
            if not (refusal.is_busy and self.context.disconnect is Disconnect.NEW_ADDRESS):
                raise
            # The server cannot see that our session at the old address has ended, and keeps its locks.
            fresh.ask(f"<kill-session><session-id>{self._old.id}</session-id></kill-session>", self.expiry)
            fresh.ask(request, self.expiry)

    def _cancel(self, fresh: NetconfClient, failure: Failure) -> Failure:
        try:
            fresh.ask(f"<cancel-commit><persist-id>{self._token}</persist-id></cancel-commit>", self.expiry)
        except Failure:
            return self.left_to_expire(failure)
        self.context.effect.note = UNDONE
        return Undone(failure.kind, failure.reason)
