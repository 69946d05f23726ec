"""What one rendering may spend, with all the files and macros that it goes through."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import NO_FILES, FileTexts
from bootstrapper._shared.rendering.filters import MAX_SIZE, check_size

MAX_OPERATIONS = 2_000_000
MAX_SECONDS = 20
MAX_DEPTH = 50


@dataclass
class RenderBudget:
    """What one rendering may still spend, how it prints a value, and which files it may read."""

    show: Callable[[Any], str]
    files: FileTexts = NO_FILES
    operations: int = MAX_OPERATIONS
    size: int = 8 * MAX_SIZE
    depth: int = 0
    ends: float = field(default_factory=lambda: time.thread_time() + MAX_SECONDS)

    def spend(self, size: int = 0) -> None:
        self.operations -= 1
        self.size -= size
        if self.operations < 0:
            raise Mistake(f"the template takes more than the limit of {MAX_OPERATIONS:,} operations")
        if self.size < 0:
            check_size(MAX_SIZE + 1)
        if self.operations % 64 == 0 and time.thread_time() > self.ends:
            raise Mistake(f"the template takes more than the limit of {MAX_SECONDS} seconds")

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
