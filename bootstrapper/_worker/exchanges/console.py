"""Signals on the console, which the launcher reads through Nova and acknowledges through Barbican."""

import time

from msgspec.structs import replace

from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol import console_lines
from bootstrapper._shared.protocol.events import StepEnded
from bootstrapper._shared.protocol.order import Address, Envelope
from bootstrapper._shared.protocol.signals import Receipt, Signal, sign
from bootstrapper._worker.exchanges.keystone import KeystoneClient
from bootstrapper._worker.exchanges.window import Window, read_receipt

_REPEAT_SECONDS = 10
# To ask more often would only use up the project's rate limit.
_LAUNCHERS_POLL_SECONDS = 0.5
_MOST_LINES = console_lines.WINDOW // 2
# In characters: about a quarter of those lines.
_ROOM = _MOST_LINES // 4 * 110


class Channel:
    def __init__(self, address: Address, envelope: Envelope) -> None:
        self._receipts = address.url
        self._cloud = KeystoneClient(address.options)
        self._key = envelope.signing_key
        self._window = Window(_ROOM)

    def send(self, signal: Signal) -> Receipt:
        if signal.number not in self._window:
            self._window[signal.number] = self._text(signal)
            self._print(self._window[signal.number])
        if self._window.lets_pass(signal):
            return Receipt.STORED
        if self._window.is_older_than(_REPEAT_SECONDS):
            self._print(*self._window.values())
        reply = self._cloud.request("Barbican", "GET", self._receipts, headers={"Accept": "application/json"})
        stored, receipt = read_receipt(str(reply.json()["metadata"].get("stored", 0)), "Barbican")
        if stored < signal.number:
            waiting = Passing(Kind.WORKER_LOST, "waiting for the launcher to read the console")
            waiting.retry_after = _LAUNCHERS_POLL_SECONDS
            raise waiting
        self._window.acknowledge(stored)
        return receipt

    def _text(self, signal: Signal) -> str:
        lines, event = console_lines.lines_for(signal.number, sign(signal, self._key)), signal.event
        if len(lines) <= _MOST_LINES:
            return "\n".join(lines)
        if isinstance(event, StepEnded) and len(event.log) > 1000:
            return self._text(Signal(signal.number, replace(event, log=event.log[len(event.log) // 2 :])))
        raise Failure(Kind.WORKER_LOST, "a capture or an output is too large for the console")

    def _print(self, *texts: str) -> None:
        print("\n".join(texts), flush=True)
        self._window.written_at = time.monotonic()
