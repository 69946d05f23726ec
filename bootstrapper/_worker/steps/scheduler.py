"""Decides which row of a fleet starts next. Rows at one appliance take turns, and the others overlap."""

import threading
from collections import deque
from collections.abc import Callable, Iterable

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.order import Row


class RowScheduler:
    """A row takes all its addresses at once, or none, so rows that start cannot deadlock."""

    def __init__(self, rows: Iterable[Row], addresses_of: Callable[[Row], set[str]]) -> None:
        self._new_rows = deque(rows)
        self._addresses_of = addresses_of
        self._changed = threading.Condition()
        self._running = 0
        # The number of the row that has each address.
        self._holders: dict[str, int] = {}
        # Each row that is deferred stands under one address that it could not have.
        self._deferred: dict[str, deque[tuple[Row, set[str]]]] = {}
        # Addresses that have been given back, and may have such rows.
        self._freed: deque[str] = deque()
        # What running rows are waiting for.
        self._awaited: dict[int, str] = {}
        self._error: BaseException | None = None

    def run(self, run_row: Callable[[Row], None], parallel: int) -> None:
        """Call `run_row` for every row. After an exception no more start, and it is raised at the end."""
        while row := self._next(parallel):
            try:
                threading.Thread(target=self._run_row, args=[run_row, row], daemon=True).start()
            except RuntimeError:  # Something else has used up the system's threads.
                self._run_row(run_row, row)
        with self._changed:
            self._changed.wait_for(lambda: not self._running)
        if self._error:
            raise self._error

    def wait_for(self, row: Row, address: str, deadline: Deadline) -> None:
        """Lock an address that a running row has just learned. The row then has it until it ends."""
        with self._changed:
            try:
                while (holder := self._holders.setdefault(address, row.number)) != row.number:
                    if self._waits_for(holder, row.number):
                        reason = f"row {holder} has this appliance and waits for one that this row has"
                        raise Failure(Kind.BUSY, f"{reason}; rerun, or use '--parallel 1'")
                    if not deadline.remaining:
                        raise Failure(Kind.BUSY, f"row {holder} had this appliance until the time ran out")
                    self._awaited[row.number] = address
                    self._changed.wait(deadline.remaining)
            finally:
                self._awaited.pop(row.number, None)

    def _waits_for(self, waiter: int, other: int) -> bool:
        while waiter != other and waiter in self._awaited:
            waiter = self._holders[self._awaited[waiter]]
        return waiter == other

    def _next(self, parallel: int) -> Row | None:
        """Waits for a free slot, and for a row whose appliances are free."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._running < parallel)
                if self._error or not (self._new_rows or self._deferred):
                    return None
                if row := self._start_deferred():
                    return row
                if not self._new_rows:
                    self._changed.wait()
                    continue
            row = self._new_rows.popleft()
            addresses = self._addresses_of(row)  # Without the lock, since it may ask the DNS.
            with self._changed:
                queued = [address for address in sorted(addresses) if address in self._deferred]
                if queued:
                    self._deferred[queued[0]].append((row, addresses))
                elif self._start(row, addresses):
                    return row

    def _start_deferred(self) -> Row | None:
        while self._freed:
            address = self._freed[0]
            if address in self._holders or address not in self._deferred:
                self._freed.popleft()
                continue
            row, addresses = self._deferred[address].popleft()
            if not self._deferred[address]:
                del self._deferred[address]
            if self._start(row, addresses):
                return row
        return None

    def _start(self, row: Row, addresses: set[str]) -> bool:
        for address in sorted(addresses):
            if address in self._holders:
                self._deferred.setdefault(address, deque()).append((row, addresses))
                return False
        self._holders.update(dict.fromkeys(addresses, row.number))
        self._running += 1
        return True

    def _run_row(self, run_row: Callable[[Row], None], row: Row) -> None:
        try:
            run_row(row)
        except BaseException as error:
            self._error = self._error or error
        with self._changed:
            self._running -= 1
            for address in [each for each, holder in self._holders.items() if holder == row.number]:
                self._release(address)
            self._changed.notify_all()

    def _release(self, address: str) -> None:
        """A row that is running comes before those that are deferred."""
        for number, awaited in self._awaited.items():
            if awaited == address:
                self._holders[address] = number
                del self._awaited[number]
                return
        del self._holders[address]
        self._freed.append(address)
