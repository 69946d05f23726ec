"""A fleet's rows: read from CSV, JSON or YAML as people save them, checked, and named."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from bootstrapper._shared.errors import Mistake, WrongType
from bootstrapper._shared.job import secret_refs, unquoted, values, yaml_loader
from bootstrapper._shared.job.csv_text import csv_rows
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.headings import Extras, Headings
from bootstrapper._shared.job.inputs import convert_inputs, for_templates
from bootstrapper._shared.job.model import Job

MAX_ROWS = 10_000
DEFAULT_PARALLEL = 10


@dataclass(frozen=True)
class CheckedRow:
    name: str
    # With those that are secret.
    inputs: dict[str, Any]
    references: dict[str, str]
    line: int | None


def read_rows(
    text: str,
    job: Job,
    suffix: str = "",
    skipped: Callable[[int], None] = lambda line: None,
    extras: Extras | None = None,
) -> list[GivenRow]:
    """Without a known suffix, text that starts as a list does is JSON or YAML.

    `skipped` is told of each line of a table that is taken for a title or a comment, but might be a row.
    """
    if text.startswith(("PK\x03\x04", "\xd0\xcf")):
        raise Mistake("this is a workbook; save the sheet as CSV")
    suffix = suffix.lower()
    if suffix == ".json":
        text = yaml_loader.plain_json(text)
    starts_as_list = re.match(r"\s*(#.*\n\s*|---\s*)*(\[|\{|-\s)", text)
    if suffix in (".json", ".yaml", ".yml") or (starts_as_list and suffix not in (".csv", ".tsv")):
        return listed_rows(yaml_loader.parse_data(text), job, extras)
    return csv_rows(text, job, skipped, extras or Extras())


def listed_rows(tree: Any, job: Job, extras: Extras | None = None) -> list[GivenRow]:
    if not isinstance(tree, list):
        raise WrongType(
            f"expected a list of rows, each a map of inputs, not {yaml_loader.kind_of(tree)}", tree
        )
    headings = Headings(job, extras or Extras())
    rows: list[GivenRow] = []
    for number, written in enumerate(tree, 1):
        if not isinstance(written, Mapping):
            raise Mistake(f"row {number} is {yaml_loader.kind_of(written)}, not a map of inputs", written)
        if not unquoted.is_null(written.get("")):
            raise Mistake(f"row {number} has a value whose key is empty", written)
        line = getattr(written, "line", None)
        names = headings.inputs_of(map(values.to_text, written), line)
        pairs = zip(names, written.values(), strict=True)
        given = {name: value for name, value in pairs if name and not unquoted.is_null(value)}
        rows.append(GivenRow(given, line=line))
    return rows


def too_many_rows() -> Mistake:
    return Mistake(f"there are more than the limit of {MAX_ROWS:,} rows")


class RowNamer:
    """A row is named by its identity inputs, or else by its first column."""

    def __init__(self, job: Job, rows: Sequence[Mapping[str, Any]]) -> None:
        columns = dict.fromkeys(name for row in rows for name in row)
        given = [name for name in columns if not job.inputs[name].secret]
        identity = [name for name, declared in job.inputs.items() if declared.identity and name in given]
        self._job = replace(job, inputs={name: job.inputs[name] for name in identity or given[:1]})
        self._has_identity = bool(identity)
        self._seen: Counter[str] = Counter()

    def label(self, given: Mapping[str, Any]) -> str:
        """Other rows may have the same. A row with a mistake has one too."""
        parts = {name: given[name] for name in self._job.inputs if name in given}
        with suppress(Mistake):
            parts = for_templates(self._job, convert_inputs(self._job, parts))
        return as_name("/".join(map(str, parts.values())))

    def name(self, label: str) -> str:
        """Rows are asked for in their order. Only those with the same identity get the same name."""
        self._seen[label] += 1
        if self._has_identity or self._seen[label] == 1:
            return label
        return f"{label} #{self._seen[label]}"


def as_name(text: str) -> str:
    return " ".join(text.split())[:200] or "row"


def check_rows(job: Job, rows: Sequence[Mapping[str, Any]], common: Mapping[str, Any]) -> list[CheckedRow]:
    if len(rows) > MAX_ROWS:
        raise too_many_rows()
    namer = RowNamer(job, rows)
    names: set[str] = set()
    checked: list[CheckedRow] = []
    before: dict[str, Any] = {}
    for number, written in enumerate(rows, 1):
        row = written if isinstance(written, GivenRow) else GivenRow(written)
        if row.fault:
            raise row.fault
        place, given = row.place or f"row {number}", {**common, **row}
        # What rows share, such as `hostvars`, is converted once.
        known = {name: checked[-1].inputs[name] for name in before if given.get(name) is before[name]}
        before = {name: value for name, value in given.items() if isinstance(value, list | dict)}
        try:
            inputs = convert_inputs(job, given, known=known)
            resolved = secret_refs.resolve(job, inputs)
        except Mistake as mistake:
            raise Mistake(f"{place}: {mistake.reason}", row) from None
        name = row.name or namer.name(namer.label(given))
        if name in names:
            raise Mistake(f"{place} names {name}, as an earlier row does", row)
        names.add(name)
        checked.append(CheckedRow(name, inputs, resolved, row.line))
    for name, secret in job.secrets.items():
        if secret.captured and len({row.references[name] for row in checked}) < len(checked):
            raise Mistake(f"rows would overwrite each other's secret '{name}'; put an input in its reference")
    return checked
