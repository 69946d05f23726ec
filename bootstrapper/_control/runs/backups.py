"""The control side of `--backup`: the check before the launch, and what becomes of the parts that arrive."""

from functools import cached_property

from msgspec.structs import replace

from bootstrapper._control.launchers.base import Exchange
from bootstrapper._control.runs.backup_folder import write_backup
from bootstrapper._shared.drivers.catalog import drivers_of
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.backup import MAX_BYTES, NOT_WRITTEN, unseal_backup
from bootstrapper._shared.protocol.events import BackedUp, BackupPart, Event, Finished, RowEnded, one_sentence
from bootstrapper._shared.protocol.order import Work


def require_backups(job: Job, work: Work) -> None:
    """Of every appliance that has a step, or lines to withdraw."""
    own = {state for row in work.rows() for state in row.ownership.states}
    declaring = [state.appliance for state in work.states if state.id in own]
    drivers = drivers_of(job, work.drivers)
    for name in job.with_withdrawals(declaring, work.action).appliances_for(work.action):
        if not drivers[name].can_back_up:
            reason = f"driver '{job.appliances[name].driver}' cannot read a whole configuration"
            raise Mistake(f"--backup cannot keep appliance '{name}': {reason}")


class BackupReceiver:
    """It holds the parts in memory, so the ledger never has them. Any event may be given to it twice."""

    def __init__(self, attempt: Attempt, exchange: Exchange) -> None:
        self._attempt = attempt
        self._exchange = exchange
        # By row and appliance.
        self._arriving: dict[tuple[int, str], bytearray] = {}
        self._written: dict[tuple[int, str], BackedUp] = {}
        # Why a backup was not written, by row.
        self._causes: dict[int, str] = {}

    def __call__(self, event: Event) -> Event:
        """Returns what to record. A last part that stays a part has not been written."""
        if isinstance(event, BackupPart):
            return self._take(event)
        if isinstance(event, RowEnded | Finished) and self._causes:
            # A fleet's own reason is that of its first failed row.
            cause = self._causes.get(event.row or min(self._causes))
            reason = event.reason.replace(NOT_WRITTEN, f"{NOT_WRITTEN}: {cause}")
            return replace(event, reason=one_sentence(reason))
        return event

    def _take(self, part: BackupPart) -> Event:
        key = (part.row, part.appliance)
        if key not in self._written:
            sealed = self._arriving.setdefault(key, bytearray())
            if part.offset < MAX_BYTES:
                sealed[part.offset :] = part.sealed.encode()
            if part.is_last:
                self._write(part.row, part.appliance, sealed.decode(errors="replace"))
        if part.is_last and key in self._written:
            return self._written[key]
        return replace(part, sealed="")

    def _write(self, row: int, appliance: str, sealed: str) -> None:
        del self._arriving[row, appliance]
        data = unseal_backup(sealed, row, appliance, self._seal)
        if data is None:
            self._causes.setdefault(row, "it has arrived damaged, or is too large")
            return
        try:
            file = write_backup(self._attempt, row, appliance, data)
        except OSError as error:
            self._causes.setdefault(row, f"{self._attempt.backup}: {error.strerror}")
        else:
            self._written[row, appliance] = BackedUp(appliance, str(file), data.count(b"\n"), row=row)

    @cached_property
    def _seal(self) -> bytes:
        return self._exchange.seal(self._attempt)
