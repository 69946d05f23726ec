"""Prints a watch's log and its status."""

import json
import logging
from contextlib import suppress
from datetime import UTC, datetime

from bootstrapper._control.cli import terminal
from bootstrapper._control.runs.known_secrets import redact
from bootstrapper._control.watch.status import WatchStatus
from bootstrapper._shared.protocol.result import FAILURE, SUCCESS


class WatchLogHandler(logging.Handler):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        message = redact(self.format(record))
        if not self._as_json:
            for line in message.splitlines():
                terminal.progress(f"{terminal.local_time(record.created)}  {line}")
            return
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {"time": time, "level": record.levelname.lower(), "message": message}
        for name in ("member", "action", "run"):
            if value := getattr(record, name, None):
                fields[name] = value
        with suppress(OSError):  # A reader that has gone is no reason to leave the group alone.
            terminal.say(json.dumps(fields))


def show_status(status: WatchStatus) -> None:
    health, colour = ("healthy", SUCCESS) if status.healthy else ("not healthy", FAILURE)
    terminal.say(f"{status.watch}: {health}, watching {status.group}", status=colour)
    for problem in status.problems:
        terminal.say(f"  {problem}", status=FAILURE)
    terminal.say(f"last heard from the cloud: {_local(status.last_heard)}")
    terminal.say(f"last reconciled: {_local(status.reconcile.time if status.reconcile else None)}")
    rows = [("MEMBER", "ADDRESS", "STATE", "SINCE", "RUN")]
    for member in status.members:
        rows.append(
            (member.name, member.address or "-", member.state, _local(member.since), member.run or "-")
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        terminal.say("  ".join(map(str.ljust, row, widths)).rstrip())


def _local(moment: datetime | None) -> str:
    return terminal.local_time(moment.timestamp()) if moment else "-"
