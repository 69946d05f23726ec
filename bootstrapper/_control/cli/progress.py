"""Shows a run as it happens: plain lines, and on a terminal a last line that is kept up to date."""

import logging
import os
import sys
import time
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from bootstrapper._control.cli import terminal
from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.event_text import format_event, format_transfer
from bootstrapper._shared.protocol.result import FAILURE, SUCCESS

if TYPE_CHECKING:
    from rich.live import Live

_SPINNER = "|/-\\"


class Progress(AbstractContextManager["Progress"]):
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        is_terminal = sys.stderr.isatty() and os.environ.get("TERM", "dumb") not in ("dumb", "unknown")
        # Diagnostics would be written into the live line.
        self._is_live = is_terminal and not logging.getLogger(__name__).isEnabledFor(logging.DEBUG)
        self._doing = "starting the worker"
        self._since = time.monotonic()
        self._due = sum(not row.kept for row in attempt.rows)
        self._begun: set[int] = set()
        self._ended = self._failed = 0
        again = f", attempt {attempt.number}" if attempt.number > 1 else ""
        rows = f" for {self._due} of {len(attempt.rows)} rows" if attempt.rows else ""
        what = f"{'check of ' if attempt.check else ''}{attempt.action} of {attempt.job}{rows}"
        terminal.progress(f"run {attempt.run}{again}: {what}, worker on {attempt.launcher}")

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            with suppress(OSError):
                self._live.stop()

    def show(self, event: events.Event) -> None:
        if event.row:
            self._show_row(event)
        elif isinstance(event, events.StepStarted) and self._is_live:
            self._doing = format_event(event)
            self._since = time.monotonic()
        elif isinstance(event, events.Transferred):
            self._doing = format_transfer(event)
        elif isinstance(event, events.Finished):
            self._doing = "removing the worker"
        else:
            self._doing = "working"
            self._line(format_event(event), event.status if isinstance(event, events.StepEnded) else "")

    def _show_row(self, event: events.Event) -> None:
        self._begun.add(event.row)
        name = self._attempt.row(event.row).name
        if isinstance(event, events.RowEnded):
            self._ended += 1
            self._failed += bool(event.error)
            text = format_event(event) if event.error else "done"
            self._line(f"[{self._ended}/{self._due}] {name}: {text}", FAILURE if event.error else SUCCESS)
        elif isinstance(event, events.Note | events.BackedUp):
            self._line(f"{name}: {format_event(event)}")
        running = len(self._begun) - self._ended
        self._doing = f"{self._ended} of {self._due} rows ended, {self._failed} failed, {running} running"
        if isinstance(event, events.Transferred):
            self._doing = f"{self._ended} of {self._due} rows ended; {name}: {format_transfer(event)}"

    def tick(self) -> None:
        seconds = time.monotonic() - self._since
        self._draw(f"{_SPINNER[int(seconds * 5) % len(_SPINNER)]} {self._doing} {seconds:.0f} s")

    def end(self, *, kept: bool) -> None:
        if not kept:
            self._line("the worker is reaped")
            return
        until = time.strftime("%H:%M:%S", time.localtime(self._attempt.deadline))
        run, worker = self._attempt.run, self._attempt.worker
        self._line(f"worker {worker} is kept until {until}; 'bootstrapper cancel {run}' removes it now")

    def _line(self, text: str, status: str = "") -> None:
        if text:
            self._draw("")
            terminal.progress(f"  {text}", status=status)

    def _draw(self, text: str) -> None:
        if self._is_live:
            from rich.text import Text

            # Unlike a str, a Text is not searched for markup, emoji or things to highlight.
            line = Text(terminal.escape_controls(text).replace("\n", " "), no_wrap=True, overflow="crop")
            with suppress(OSError):  # A closed terminal must not leave a worker unreaped.
                # rich would believe COLUMNS, or stdin. A line that wraps cannot be taken back.
                self._live.console.width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
                self._live.update(line, refresh=True)

    @cached_property
    def _live(self) -> "Live":
        """Made for the first drawing, so that importing rich does not hold back the launch."""
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, force_terminal=True, force_interactive=True)
        live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        live.start()
        console.show_cursor()  # Or Ctrl-Z or a kill would leave the shell without one.
        return live
