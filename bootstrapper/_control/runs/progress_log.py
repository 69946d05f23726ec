"""Gives a run's progress to `logging`, for a program that has called the API."""

import logging
from contextlib import AbstractContextManager

from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.event_text import format_event
from bootstrapper._shared.protocol.events import Event

log = logging.getLogger(__name__)


class ProgressLog(AbstractContextManager["ProgressLog"]):
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        log.info("run %s: %s of %s, worker on %s", attempt.run, attempt.action, attempt.job, attempt.launcher)

    def __exit__(self, *_: object) -> None:
        pass

    def show(self, event: Event) -> None:
        if text := format_event(event):
            row = f"{self._attempt.row(event.row).name}: " if event.row else ""
            log.info("run %s: %s%s", self._attempt.run, row, text)

    def tick(self) -> None:
        pass

    def end(self, *, kept: bool) -> None:
        log.info("run %s: the worker is %s", self._attempt.run, "kept" if kept else "reaped")
