"""Reads a run's inputs, and a fleet's rows, from wherever the operator has them."""

import logging
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from bootstrapper._control.runs import inventory
from bootstrapper._control.runs.inputs_file import FileInputs, read_inputs_file
from bootstrapper._control.runs.row_limit import Limit
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.headings import Extras, plain_name
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.rows import RowNamer, listed_rows, read_rows
from bootstrapper._shared.job.yaml_loader import MAX_BYTES, decode, in_file, too_large

log = logging.getLogger(__name__)

STANDARD_INPUT = Path("-")
# Of an inventory or a workbook. Ansible repeats a group's variables for each of its hosts.
MAX_FILE = 128 * 2**20
_WORD = re.compile(r"[^\W_]+")
# A ZIP archive, and the container of .xls and of an encrypted workbook.
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    """A fleet's rows as they were given, and where."""

    name: str
    rows: Sequence[dict[str, Any]]
    # The pattern of `--limit`, and the rows outside it, which have not been checked.
    limit: str | None = None
    left_out: Sequence[GivenRow] = ()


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
        return not (self.values or self.file or self.is_fleet) and self.limit is None

    def read_inputs(self, job: Job) -> dict[str, Any]:
        """Those that are common to all rows."""
        self._check_options()
        extras = self._extras()
        from_file = self._read_file(job, extras)
        if from_file.faults and not self.is_fleet:
            raise next(iter(from_file.faults.values()))
        if self.file:
            _report_extras(_name_of(self.file), extras, job.inputs.keys() - from_file.values.keys())
        return from_file.values | dict(self.values)

    def read_table(self, job: Job, *, default_limit: str | None = None) -> Table | None:
        self._check_options()
        limit = default_limit if self.limit is None else self.limit
        if self.each is None:
            return None
        name = _name_of(self.each) if isinstance(self.each, Path) else "each"
        extras = self._extras()
        with in_file(name):
            rows, groups = self._read_rows(self.each, job, extras, is_limited=limit is not None)
            if not rows:
                raise Mistake("there are no rows")
            _report_extras(name, extras, job.inputs.keys() - {key for row in rows for key in row})
            from_file = self._read_file(job, self._extras())
            left_out: list[GivenRow] = []
            if limit is not None:
                labels = _name_rows(job, rows, from_file.values | dict(self.values))
                chosen = Limit(labels, groups).choose(limit)
                left_out = [row for row, label in zip(rows, labels, strict=True) if label not in chosen]
                rows = [row for row, label in zip(rows, labels, strict=True) if label in chosen]
        for key, fault in from_file.faults.items():
            if any(key not in row for row in rows):
                raise fault
        return Table(name, rows, limit=limit, left_out=left_out)

    def _check_options(self) -> None:
        if self.limit is not None and not self.is_fleet:
            raise Mistake("--limit goes with '--each FILE'; a rerun keeps the --limit of its run")
        if self.file == self.each == STANDARD_INPUT:
            raise Mistake("only one of --inputs and --each can be '-', which is standard input")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            reason = f"--encoding: {self.encoding!r} is no encoding of text"
            raise Mistake(f"{reason}; give one such as cp1252, cp1251, shift_jis or gbk") from None

    def _extras(self) -> Extras:
        return Extras(self.ignore_extra, "--ignore-extra passes over what is no input")

    @cached_property
    def _file_text(self) -> str:
        """Standard input can be read only once."""
        assert self.file
        data = _read_bytes(self.file, MAX_BYTES)
        # A spreadsheet's encoding would silently garble the UTF-8 of a YAML file beside it.
        return decode(data) if isinstance(self.each, Path) else self._decode(data)

    def _read_file(self, job: Job, extras: Extras) -> FileInputs:
        if self.file is None:
            return FileInputs()
        with in_file(name := _name_of(self.file)):
            found = read_inputs_file(self._file_text, job, extras)
        for fault in found.faults.values():
            fault.file = name
        return FileInputs(found.values, {k: v for k, v in found.faults.items() if k not in self.values})

    def _decode(self, data: bytes) -> str:
        advice = "name its encoding with --encoding, such as cp1252, or save it as UTF-8"
        return decode(data, MAX_FILE, self.encoding, advice).removeprefix("\ufeff")

    def _read_rows(
        self, each: Path | Sequence[Mapping[str, Any]], job: Job, extras: Extras, *, is_limited: bool
    ) -> tuple[list[GivenRow], dict[str, list[str]]]:
        """The rows, and the groups of an inventory."""
        if not isinstance(each, Path):
            return listed_rows(list(each), job, extras), {}
        data = _read_bytes(each, MAX_FILE)
        skipped: list[int] = []
        if data.startswith(_WORKBOOK_STARTS):
            from bootstrapper._control.runs.workbook import workbook_rows

            rows = workbook_rows(data, job, skipped.append, extras, is_limited=is_limited)
            _report_skipped(_name_of(each), [f"row {line}" for line in skipped])
            return rows, {}
        text = self._decode(data)
        if inventory.is_listing(text):
            found = inventory.read_inventory(text, job)
            return found.rows, found.groups
        if each.suffix.lower() not in (".csv", ".tsv"):
            inventory.refuse_other_forms(text, job)
        if len(data) > MAX_BYTES:
            raise too_large(MAX_BYTES)
        rows = read_rows(text, job, each.suffix, skipped.append, extras)
        _report_skipped(_name_of(each), [f"line {line}" for line in skipped])
        return rows, {}


def _name_of(file: Path) -> str:
    return "standard input" if file == STANDARD_INPUT else str(file)


def _read_bytes(file: Path, limit: int) -> bytes:
    try:
        if file == STANDARD_INPUT:
            data = _read_standard_input(limit + 1)
        else:
            with file.open("rb") as opened:
                data = opened.read(limit + 1)
    except OSError as error:
        raise Mistake(f"cannot read the file: {error.strerror}") from None
    if len(data) > limit:
        raise too_large(limit)
    return data


def _read_standard_input(size: int) -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise Mistake("nothing is piped to the command; pipe a file to it, or name one in place of '-'")
    data = sys.stdin.buffer.read(size)
    if not data.strip():
        raise Mistake("it is empty; see whether the command before the pipe has failed")
    return data


def _name_rows(job: Job, rows: list[GivenRow], common: Mapping[str, Any]) -> list[str]:
    """Gives each the name that it has in the whole table. Returns what a pattern is to match."""
    namer = RowNamer(job, rows)
    labels = [row.name or namer.label({**common, **row}) for row in rows]
    for row, label in zip(rows, labels, strict=True):
        row.name = row.name or namer.name(label)
    return labels


def _report_skipped(source: str, lines: list[str]) -> None:
    if lines:
        more = f" and {len(lines) - 20} more" if len(lines) > 20 else ""
        log.info("%s: skipped as a title or a comment: %s%s", source, ", ".join(lines[:20]), more)


def _likely_input(name: str, inputs: Collection[str]) -> str | None:
    """Words that both have do not count, or `ansible_port` would pass for a misspelt `ansible_user`."""
    by_plain_name = {plain_name(each): each for each in inputs}
    for close in get_close_matches(plain_name(name), by_plain_name):
        likely = by_plain_name[close]
        written, meant = _other_words(name, likely), _other_words(likely, name)
        if not written or not meant or get_close_matches(written, [meant]):
            return likely
    return None


def _other_words(name: str, other: str) -> str:
    shared = _WORD.findall(other.lower())
    return "".join(word for word in _WORD.findall(name.lower()) if word not in shared)


def _report_extras(source: str, extras: Extras, not_given: Collection[str]) -> None:
    """Those that may be misspelt inputs come first, so that they are never cut off."""
    doubtful, others = [], []
    for name in extras.names:
        if likely := _likely_input(name[:80], not_given):
            doubtful.append(f"{name[:80]!r} (did you mean '{likely}'?)")
        else:
            others.append(repr(name[:80]))
    if extras.names:
        more = f" and {len(others) - 60} more" if len(others) > 60 else ""
        log.info("%s: ignored, as no input of the job: %s%s", source, ", ".join(doubtful + others[:60]), more)
