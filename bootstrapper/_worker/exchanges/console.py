"""Signals on the console, which the launcher reads through Nova and acknowledges through Barbican."""

import time

from msgspec.structs import replace

from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol import console_lines
from bootstrapper._shared.protocol.events import Note, Planned, StepEnded
from bootstrapper._shared.protocol.order import Address, Envelope
from bootstrapper._shared.protocol.signals import Receipt, Signal, sign
from bootstrapper._worker.exchanges.keystone import Authenticated

_REPEAT_SECONDS = 10
_ROOM = console_lines.WINDOW // 2


class Channel:
    def __init__(self, address: Address, envelope: Envelope) -> None:
        self._receipts = address.url
        self._cloud = Authenticated(address.options)
        self._key = envelope.signing_key
        self._unstored: dict[int, list[str]] = {}
        self._printed_at = 0.0

    def send(self, signal: Signal) -> Receipt:
        if signal.number not in self._unstored:
            self._unstored[signal.number] = lines = self._lines(signal)
            self._print(lines)
        waiting = [line for lines in self._unstored.values() for line in lines]
        # Nothing is done on the strength of these, so the next event that matters waits for them too.
        if isinstance(signal.event, Planned | Note | StepEnded) and len(waiting) < _ROOM // 4:
            return Receipt.STORED
        if time.monotonic() > self._printed_at + _REPEAT_SECONDS:
            self._print(waiting)
        reply = self._cloud.request("Barbican", "GET", self._receipts, headers={"Accept": "application/json"})
        if int(reply.json()["metadata"].get("stored", 0)) < signal.number:
            raise Passing(Kind.WORKER_LOST, "waiting for the launcher to read the console")
        self._unstored.clear()
        return Receipt.STORED

    def _lines(self, signal: Signal) -> list[str]:
        lines = console_lines.lines_for(signal.number, sign(signal, self._key))
        if len(lines) > _ROOM and isinstance(signal.event, StepEnded) and len(signal.event.log) > 1000:
            shorter = replace(signal.event, log=signal.event.log[len(signal.event.log) // 2 :])
            return self._lines(replace(signal, event=shorter))
        if len(lines) > _ROOM:
            raise Failure(Kind.WORKER_LOST, "a capture or an output is too large for the console")
        return lines

    def _print(self, lines: list[str]) -> None:
        print("\n".join(lines), flush=True)
        self._printed_at = time.monotonic()
