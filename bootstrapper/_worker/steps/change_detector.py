"""Tells whether a run has changed an appliance, by its replies or by its configuration before and after."""

import hashlib
from collections.abc import Callable

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol import fingerprints
from bootstrapper._shared.protocol.result import any_changed
from bootstrapper._worker.sessions.base import OperationContext, Session
from bootstrapper._worker.steps.appliance import ApplianceConnection

# The run's result must not wait long for this.
_SECONDS = 60


class ChangeDetector:
    def __init__(
        self, appliance: ApplianceConnection, redact: Callable[[str], str], key: bytes, *, enabled: bool
    ) -> None:
        self._appliance = appliance
        self._redact = redact
        self._key = key
        self._enabled = enabled
        self._before: str | None = None
        self._has_looked = False
        self._answers: list[bool | None] = []
        self._depends_on_snapshot = False
        # The sessions in which a check has previewed a change of the configuration.
        self._previewed_in: set[Session] = set()

    @property
    def first_snapshot(self) -> str | None:
        return self._before

    def before(self, operation: Operation, deadline: Deadline) -> None:
        if self._appliance.setting.driver.spec.is_in_snapshot(operation):
            self._first_look(deadline)

    def after(self, operation: Operation, changed: bool | None) -> None:
        """Also after a failure, with None."""
        spec = self._appliance.setting.driver.spec
        if changed is None and spec.is_in_snapshot(operation):
            self._depends_on_snapshot = True
        elif changed is not None or not spec.only_reads(operation):
            self._answers.append(changed)

    def predict(self, changed: bool | None) -> None:
        """In a check."""
        self._answers.append(changed)

    def foresee_change(self, operation: Operation, session: Session) -> None:
        """In a check. A later step may take a change of the configuration back."""
        if self._appliance.setting.driver.spec.is_in_snapshot(operation):
            self._previewed_in.add(session)
        else:
            self._answers.append(True)

    def is_as_left(self, digest: str | None, deadline: Deadline) -> bool:
        """Whether the configuration was, when this attempt came, as the one before had left it."""
        return bool(digest) and self._digest(self._first_look(deadline)) == digest

    def result(self, deadline: Deadline) -> tuple[bool | None, str | None]:
        """Whether anything has changed, and a digest of the configuration."""
        wanted = self._before is not None and self._appliance.is_connected
        now = self._snapshot(deadline) if wanted and self._depends_on_snapshot else None
        answers = [*self._answers, self._appliance.has_changed_password]
        answers += [session.net_change() for session in self._previewed_in]
        if self._depends_on_snapshot:
            answers.append(None if now is None else now != self._before)
        # If a restart may have cost it a step, a rerun has to look for each one.
        return any_changed(answers), None if self._appliance.unsaved.may_be_lost else self._digest(now)

    def _first_look(self, deadline: Deadline) -> str | None:
        if self._enabled and not self._has_looked:
            self._appliance.session(deadline)
            self._before, self._has_looked = self._snapshot(deadline), True
        return self._before

    def _snapshot(self, deadline: Deadline) -> str | None:
        try:
            limit = deadline.within(_SECONDS)
            session = self._appliance.session(limit)
            snapshot = session.snapshot(OperationContext(limit, self._appliance, slow=True))
            self._appliance.unsaved.in_doubt |= session.link.has_restarted
            return snapshot
        except Failure as failure:  # A user may be allowed to configure, and not to see it all.
            if failure.kind not in (Kind.REJECTED, Kind.BUSY):
                self._appliance.hang_up()
                self._appliance.unsaved.in_doubt = True
            return None

    def _digest(self, snapshot: str | None) -> str | None:
        """A secret could be guessed from a digest of text that is otherwise known."""
        if snapshot is None:
            return None
        if self._key:
            return fingerprints.of_secret(snapshot.encode(), self._key)
        if self._redact(snapshot) != snapshot:
            return None
        return hashlib.sha256(snapshot.encode()).hexdigest()[:16]
