"""A fleet's rows: read from CSV, JSON or YAML as people save them, checked, and named."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bootstrapper._shared.errors import Mistake, WrongType
from bootstrapper._shared.job import cells, secret_refs, table, unquoted, values, yaml_loader
from bootstrapper._shared.job.inputs import convert_inputs, for_templates
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.yaml_loader import Keys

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
    text: str, job: Job, suffix: str = "", skipped: Callable[[int], None] = lambda line: None
) -> list[dict[str, Any]]:
    """Without a known suffix, text that starts as a list does is JSON or YAML.

    `skipped` is told of each line of a table that is taken for a title or a comment, but might be a row.
    """
    if text.startswith(("PK\x03\x04", "\xd0\xcf")):
        raise Mistake("this is a workbook; save the sheet as CSV")
    suffix = suffix.lower()
    if suffix == ".json":
        if comment := re.search(r"^[ \t]*/[/*]", text, re.MULTILINE):
            line = text.count("\n", 0, comment.start()) + 1
            raise Mistake("JSON has no comments; remove this one", line=line)
        text = text.replace("\t", " ")
    starts_as_list = re.match(r"\s*(#.*\n\s*|---\s*)*(\[|\{|-\s)", text)
    if suffix in (".json", ".yaml", ".yml") or (starts_as_list and suffix not in (".csv", ".tsv")):
        return listed_rows(yaml_loader.parse_data(text), job)
    return table.table_rows(text, job, skipped)


def listed_rows(tree: Any, job: Job) -> list[dict[str, Any]]:
    if not isinstance(tree, list):
        raise WrongType(f"expected a list of rows, each a map of inputs, not {values.describe(tree)}", tree)
    rows: list[dict[str, Any]] = []
    for written in tree:
        if not isinstance(written, dict):
            raise Mistake(f"row {len(rows) + 1} is {values.describe(written)}, not a map of inputs", written)
        line = getattr(written, "line", 0)
        names = cells.inputs_named(map(values.to_text, written), job, line)
        given = dict(zip(names, written.values(), strict=True))
        row = Keys({name: value for name, value in given.items() if not unquoted.is_null(value)})
        row.line = line
        if "" in row:
            raise Mistake(f"row {len(rows) + 1} has a value whose key is empty", written)
        rows.append(row)
    return rows


def check_rows(job: Job, rows: list[dict[str, Any]], common: Mapping[str, Any]) -> list[CheckedRow]:
    """A row is named by its identity inputs, or else by its first column."""
    if len(rows) > MAX_ROWS:
        raise Mistake(f"there are more than the limit of {MAX_ROWS:,} rows")
    columns = dict.fromkeys(name for row in rows for name in row)
    given = [name for name in columns if not job.inputs[name].secret]
    identity = [name for name, declared in job.inputs.items() if declared.identity]
    naming = [name for name in identity if name in given] or given[:1]
    seen: Counter[str] = Counter()
    checked = []
    for number, row in enumerate(rows, 1):
        try:
            inputs = convert_inputs(job, {**common, **row})
            resolved = secret_refs.resolve(job, inputs)
        except Mistake as mistake:
            raise Mistake(f"row {number}: {mistake.reason}", row) from None
        parts = for_templates(job, {each: inputs[each] for each in naming})
        label = "/".join(map(str, parts.values()))
        name = " ".join(label.split())[:200] or "row"
        seen[name] += 1
        if seen[name] > 1 and set(naming) & set(identity):
            raise Mistake(f"row {number} names {name}, as an earlier row does", row)
        name = name if seen[name] == 1 else f"{name} #{seen[name]}"
        checked.append(CheckedRow(name, inputs, resolved, getattr(row, "line", None)))
    for name, secret in job.secrets.items():
        if secret.captured and len({row.references[name] for row in checked}) < len(checked):
            raise Mistake(f"rows would overwrite each other's secret '{name}'; put an input in its reference")
    return checked
