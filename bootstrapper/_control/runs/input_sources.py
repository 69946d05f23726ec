"""Reads a run's inputs, and a fleet's rows, from wherever the operator has them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.rows import read_rows
from bootstrapper._shared.job.yaml_loader import in_file, read_text

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Table:
    """A fleet's rows as they were given, and where."""

    name: str
    rows: list[dict[str, Any]]
    # Stored rows keep their names, whatever inputs are changed.
    names: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class InputSources:
    """`-i`, `--inputs`, and `--each` with its options."""

    values: Mapping[str, Any] = field(default_factory=dict)
    file: Path | None = None
    # A file, `-` for standard input, or a program's own rows.
    each: Path | Sequence[Mapping[str, Any]] | None = None
    limit: str | None = None
    ignore_extra: bool = False
    encoding: str | None = None

    @property
    def is_fleet(self) -> bool:
        return self.each is not None

    @property
    def is_empty(self) -> bool:
        return not (self.values or self.file or self.is_fleet or self.limit)

    def read_inputs(self, job: Job) -> dict[str, Any]:
        """Those that are common to all rows."""
        return dict(self.values)

    def read_table(self, job: Job) -> Table | None:
        if not isinstance(file := self.each, Path):
            return None
        with in_file(file):
            if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
                raise Mistake("this is a workbook; save the sheet as CSV")
            skipped: list[int] = []
            rows = read_rows(read_text(file), job, file.suffix, skipped.append)
            if not rows:
                raise Mistake("the file has no rows")
        if skipped:
            lines = ", ".join(f"line {line}" for line in skipped[:20])
            more = f" and {len(skipped) - 20} more" if len(skipped) > 20 else ""
            log.info("%s: skipped as a title or a comment: %s%s", file, lines, more)
        return Table(str(file), rows)
