"""A fleet's rows: read from CSV, JSON or YAML as people save them, checked, and named."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bootstrapper._errors import Mistake, unknown
from bootstrapper._job import document, references
from bootstrapper._job.document import Keys
from bootstrapper._job.inputs import convert_inputs
from bootstrapper._job.model import Job
from bootstrapper._job.values import describe, to_text

MAX_ROWS = 10_000
DEFAULT_PARALLEL = 10

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_ESCAPED_PAIR = re.compile(r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})")


@dataclass(frozen=True)
class Checked:
    name: str
    # All of them, those that are secret too.
    inputs: dict[str, Any]
    references: dict[str, str]
    line: int | None


def read_rows(text: str, job: Job, suffix: str = "") -> list[dict[str, Any]]:
    """Without a known suffix, text that starts as a list does is JSON or YAML."""
    if text.startswith(("PK\x03\x04", "\xd0\xcf")):
        raise Mistake("this is a workbook; save the sheet as CSV")
    listed = re.match(r"\s*(#.*\n\s*|---\s*)*(\[|\{|-\s)", text)
    if suffix.lower() == ".json":
        return listed_rows(document.parse(_json_as_yaml(text)), job)
    if suffix.lower() in (".yaml", ".yml") or (listed and suffix.lower() not in (".csv", ".tsv")):
        return listed_rows(document.parse(text), job)
    return _table_rows(text, job)


def _json_as_yaml(text: str) -> str:
    """Only JSON may be indented with tabs, and spells a character beyond U+FFFF as two escapes."""
    if comment := re.search(r"^[ \t]*/[/*]", text, re.MULTILINE):
        raise Mistake("JSON has no comments; remove this one", line=text.count("\n", 0, comment.start()) + 1)

    def whole(found: re.Match[str]) -> str:
        return json.loads(f'"{found[1]}"') if found[1] else found[0]

    return _ESCAPED_PAIR.sub(whole, text.replace("\t", " "))


def listed_rows(tree: Any, job: Job) -> list[dict[str, Any]]:
    if not isinstance(tree, list):
        raise Mistake(f"expected a list of rows, each a map of inputs, not {describe(tree)}", tree)
    rows: list[dict[str, Any]] = []
    for written in tree:
        if not isinstance(written, dict):
            raise Mistake(f"row {len(rows) + 1} is {describe(written)}, not a map of inputs", written)
        row = Keys(zip(_columns(map(to_text, written), job, written), written.values(), strict=True))
        row.line = getattr(written, "line", 0)
        for name in [name for name, value in row.items() if _is_null(value)]:
            del row[name]
        if "" in row:
            raise Mistake(f"row {len(rows) + 1} has a value whose key is empty", written)
        rows.append(row)
    return rows


def _is_null(value: Any) -> bool:
    return value is None or (getattr(value, "plain", False) and value in ("", "null", "~"))


def _table_rows(text: str, job: Job) -> list[dict[str, Any]]:
    text = re.sub("\r+\n?", "\n", text).removesuffix("\x1a")
    if "\0" in text:
        raise Mistake("the file is not text; save it as CSV, in UTF-8")
    records = _records(text, _delimiter(text, job), strict=True)
    for line, cells in records:
        if cells[0].startswith("```"):  # The closing one would pass for a row.
            raise Mistake("this line is a Markdown fence, which is no part of CSV; remove it", line=line)
    first = _header(records, job)
    line, header = records[first]
    columns = _columns(header, job, _AtLine(line))
    rows: list[dict[str, Any]] = []
    for line, cells in records[first + 1 :]:
        if cells == header:  # Sheets that were put together repeat it.
            continue
        row = Keys()
        row.line = line
        for place, cell in enumerate(cells):
            if cell and (place >= len(columns) or not columns[place]):
                reason = (
                    f"cell {place + 1} stands under no heading; a value with the separator in it needs quotes"
                )
                raise Mistake(reason, line=line)
            if cell:
                row[columns[place]] = cell
        rows.append(row)
    return rows


@dataclass(frozen=True)
class _AtLine:
    line: int


def _records(text: str, delimiter: str, *, strict: bool) -> list[tuple[int, list[str]]]:
    """Those that are not blank or comments, each with its line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    records, line = [], 1
    try:
        for cells in reader:
            stripped = [
                cell if "\n" in cell.strip() else cell.strip().strip("\ufeff\u200b") for cell in cells
            ]
            if any(stripped) and not stripped[0].startswith("#"):
                records.append((line, stripped))
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise Mistake(f"not valid CSV ({error}); look for a stray quote", line=line) from None
    return records


def _delimiter(text: str, job: Job) -> str:
    head = "\n".join(text.split("\n", 200)[:200])

    def score(delimiter: str) -> int:
        records = _records(head, delimiter, strict=False)[:_TITLE_LINES]
        return max((_known(cells, job) for _, cells in records), default=0)

    return max(_DELIMITERS, key=score)


def _header(records: list[tuple[int, list[str]]], job: Job) -> int:
    """The first line that names the most inputs. What stands above it is a title."""
    if not records:
        raise Mistake("the file is empty", line=1)
    scores = [_known(cells, job) for _, cells in records[:_TITLE_LINES]]
    if not max(scores):
        raise Mistake(f"no line names the job's inputs as headings: {', '.join(job.inputs)}", line=1)
    return scores.index(max(scores))


def _plain_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "", text).lower()


def _known(cells: list[str], job: Job) -> int:
    return len({_plain_name(name) for name in job.inputs} & set(map(_plain_name, cells)))


def _columns(headings: Iterable[str], job: Job, at: object) -> list[str]:
    """The input that each heading names, in any letter case; empty for a blank heading."""
    names = {_plain_name(name): str(name) for name in job.inputs}
    columns: list[str] = []
    for heading in headings:
        name = str(heading) if heading in job.inputs or not heading else names.get(_plain_name(heading))
        if name is None:
            raise unknown("input", heading, job.inputs, at)
        if name and name in columns:
            raise Mistake(f"input '{name}' is given twice", at)
        columns.append(name)
    return columns


def check_rows(job: Job, rows: list[dict[str, Any]], common: Mapping[str, Any]) -> list[Checked]:
    """A row is named by its identity inputs, or else by its first column."""
    if len(rows) > MAX_ROWS:
        raise Mistake(f"there are more than the limit of {MAX_ROWS:,} rows")
    given = [
        name for name in dict.fromkeys(name for row in rows for name in row) if not job.inputs[name].secret
    ]
    identity = [name for name, declared in job.inputs.items() if declared.identity]
    naming = [name for name in identity if name in given] or given[:1]
    seen: Counter[str] = Counter()
    checked = []
    for number, row in enumerate(rows, 1):
        try:
            inputs = convert_inputs(job, {**common, **row})
            resolved = references.resolve(job, inputs)
        except Mistake as mistake:
            raise Mistake(f"row {number}: {mistake.reason}", row) from None
        name = " ".join("/".join(str(inputs[each]) for each in naming).split())[:200] or "row"
        seen[name] += 1
        if seen[name] > 1 and set(naming) & set(identity):
            raise Mistake(f"row {number} names {name}, as an earlier row does", row)
        name = name if seen[name] == 1 else f"{name} #{seen[name]}"
        checked.append(Checked(name, inputs, resolved, getattr(row, "line", None)))
    for name, secret in job.secrets.items():
        if secret.captured and len({row.references[name] for row in checked}) < len(checked):
            raise Mistake(f"rows would overwrite each other's secret '{name}'; put an input in its reference")
    return checked
