"""What one rendering may spend, with all the files and macros that it goes through."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import NO_FILES, FileTexts

MAX_SIZE = 32 * 2**20
MAX_OPERATIONS = 2_000_000
MAX_SECONDS = 20
MAX_DEPTH = 50


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise Mistake(f"the template makes more than the limit of {MAX_SIZE >> 20} MiB")


def out_of_time() -> Mistake:
    return Mistake(f"the template takes more than the limit of {MAX_SECONDS} seconds")


@dataclass
class RenderBudget:
    """What one rendering may still spend, how it prints a value, and which files it may read."""

    show: Callable[[Any], str]
    files: FileTexts = NO_FILES
    operations: int = MAX_OPERATIONS
    size: int = 8 * MAX_SIZE
    depth: int = 0
    ends: float = field(default_factory=lambda: time.thread_time() + MAX_SECONDS)
    # A filter that has made a line break out of text that only encoded one. No command may be sent with it.
    line_break_filter: str | None = None

    def spend(self, size: int = 0) -> None:
        self.operations -= 1
        self.size -= size
        if self.operations < 0:
            self.check_operations(0)
        if self.size < 0:
            check_size(MAX_SIZE + 1)
        if self.operations % 64 == 0:
            self.seconds_left()

    def check_operations(self, count: int) -> None:
        """Before so many values are made, each of which will be charged for."""
        if count > self.operations:
            raise Mistake(f"the template takes more than the limit of {MAX_OPERATIONS:,} operations")

    def seconds_left(self) -> float:
        """Raises if there are none."""
        left = self.ends - time.thread_time()
        if left <= 0:
            raise out_of_time()
        return left

    @contextmanager
    def nested(self, show: Callable[[Any], str]) -> Iterator[None]:
        """For a file or a macro, in which values are printed by `show`."""
        self.spend()
        if self.depth == MAX_DEPTH:
            reason = f"files and macros are nested deeper than the limit of {MAX_DEPTH} levels"
            raise Mistake(f"{reason}; does one include or call itself?")
        outer, self.show = self.show, show
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1
            self.show = outer


budget: ContextVar[RenderBudget] = ContextVar("budget")
