"""Splits the text of a CSV file into a table's lines."""

import csv
import re
from collections.abc import Callable

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import table
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.headings import Extras
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.table import TITLE_LINES, TableLine, count_named, find_header

_SEPARATORS = ",;\t|:"


def csv_rows(text: str, job: Job, skipped: Callable[[int], None], extras: Extras) -> list[GivenRow]:
    text = re.sub("\r+\n?", "\n", text).removesuffix("\x1a")
    if "\0" in text:
        raise Mistake("the file is not text; save it as CSV, in UTF-8")
    lines = [f"{line}\n" for line in text.split("\n")]
    names = table.known_headings(job)
    separator = _find_separator(lines, names)
    records = _read_records(lines, separator, strict=True)
    if not records:
        raise Mistake("the file is empty", line=1)
    for record in records:
        if record.cells[0].startswith("```"):  # The closing one would pass for a row.
            raise record.mistake("this line is a Markdown fence, which is no part of CSV; remove it")
    header = find_header(records, names)
    if header is None:
        raise _no_headings(records, job, names)
    return table.TableReader(job, header, extras, has_commas=separator == ",").rows(records, skipped)


def _read_records(lines: list[str], separator: str, *, strict: bool) -> list[TableLine]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    records = []
    start, follows_blank = 0, False
    try:
        for written in reader:
            cells = [table.trimmed(cell) for cell in written]
            if table.has_content(cells):
                text = "".join(lines[start : reader.line_num]).strip()
                records.append(TableLine(start + 1, cells, text, follows_blank))
                follows_blank = False
            else:
                follows_blank = not any(cells)
            start = reader.line_num
    except csv.Error as error:
        if strict:
            raise Mistake(f"not valid CSV ({error}); look for a stray quote", line=start + 1) from None
    return records


def _find_separator(lines: list[str], names: set[str]) -> str:
    def score(separator: str) -> tuple[bool, int]:
        header = find_header(_read_records(lines[:200], separator, strict=False), names)
        if header is None:
            return False, 0
        return (not header.has_hash, count_named(header.cells, names))

    return max(_SEPARATORS, key=score)


def _no_headings(records: list[TableLine], job: Job, names: set[str]) -> Mistake:
    for record in records[:TITLE_LINES]:
        words = re.split(r"([^\w-]+)", record.text)
        if len(words) > 1 and count_named(words[::2], names) * 2 > len(words[::2]):
            what = repr(words[1].strip()) if words[1].strip() else "spaces"
            advice = "use commas, semicolons, tabs, bars or colons"
            return record.mistake(f"the separator here is {what}; {advice}")
    first = next((record for record in records if not record.has_hash), records[0])
    separator = max(_SEPARATORS, key=first.text.count)
    reason = f"no line names the job's inputs as headings: {', '.join(job.inputs)}"
    if separator in first.text:
        reason += f"; add a line of them above this one, with its separator {separator!r}"
    return first.mistake(reason)
