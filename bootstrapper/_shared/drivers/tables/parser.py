"""Turns a reply into rows by TextFSM, within limits, and tells an empty table from a misread reply."""

import io
import time
from collections.abc import Mapping
from typing import Any

import regex
import textfsm

from bootstrapper._shared.drivers.meter import Meter
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.redaction.redactor import texts_in

MAX_SECONDS = 20
MAX_VALUES = 500_000
MAX_CHARACTERS = 32 * 2**20

# A str's own header, and its place in a list and a map.
_VALUE_BYTES = 120
# A rule that matches this matches anything, and so shows no understanding of a line.
_NONSENSE = "\x01 \x02"

Rows = list[dict[str, Any]]


class NoTable(Failure):
    def __init__(self, why: str) -> None:
        super().__init__(Kind.EXPECTATION_FAILED, f"there is no 'reply.table': {why}")


class TableParser:
    def __init__(self, templates: Mapping[str, str]) -> None:
        """Each template's text, by its name. Raises Mistake for one that TextFSM does not take."""
        self._templates = templates
        for name, text in templates.items():
            try:
                has_columns = bool(_Machine(name, text, 0).header)
            except (textfsm.Error, regex.error, RecursionError) as error:
                raise Mistake(f"'{name}' is no TextFSM template: {error}") from None
            if not has_columns:
                raise Mistake(f"'{name}' is no TextFSM template: it has no 'Value'")

    def parse(self, text: str) -> Rows:
        if not text.strip():
            raise NoTable("the reply is empty")
        ends = time.thread_time() + MAX_SECONDS
        first, *others = (_Machine(name, template, ends) for name, template in self._templates.items())
        rows = first.rows(text)
        if not rows and first.first_unknown_line:
            raise NoTable(f"{first.name} finds no row, and does not know line {first.first_unknown_line}")
        keys = [key.lower() for key in first.GetValuesByAttrib("Key")]
        for other in others:
            _add_columns(rows, other, text, keys)
        return rows


class _Machine(textfsm.TextFSM):  # type: ignore[misc]
    """Its rules are matched by `regex`, which unlike `re` can be stopped while it backtracks."""

    def __init__(self, name: str, template: str, ends: float) -> None:
        super().__init__(io.StringIO(template))
        self.name = name
        self.columns: list[str] = [column.lower() for column in self.header]
        self.first_unknown_line = 0
        rules = [rule for state in self.states.values() for rule in state]
        self._patterns = {rule: regex.compile(rule.regex) for rule in rules}
        self._ends = ends
        self._line_number = self._value_count = self._characters = 0
        self._is_known = False
        self._meter = Meter()

    def rows(self, text: str) -> Rows:
        self._meter.add(text.encode(errors="replace"))
        try:
            records = self.ParseText(text)
        except textfsm.TextFSMError:
            # Out of its context, a secret in the line might not be recognised. So it is not quoted.
            raise NoTable(f"{self.name} does not understand line {self._line_number}") from None
        except TimeoutError:
            raise NoTable(f"{self.name} takes more than the limit of {MAX_SECONDS} seconds") from None
        return [dict(zip(self.columns, record, strict=True)) for record in records]

    def _CheckLine(self, line: str) -> None:
        self._line_number += 1
        self._is_known = not line.strip()
        super()._CheckLine(line)
        if not (self._is_known or self.first_unknown_line):
            self.first_unknown_line = self._line_number

    def _CheckRule(self, rule: Any, line: str) -> regex.Match[str] | None:
        seconds = self._ends - time.thread_time()
        if seconds <= 0:
            raise TimeoutError
        pattern = self._patterns[rule]
        found = pattern.match(line, timeout=seconds)
        if found and not self._is_known:
            self._is_known = not pattern.match(_NONSENSE)
        return found

    def _AppendRecord(self) -> None:
        """A `Filldown` value is repeated in every row, so a table can be far larger than its text."""
        before = len(self._result)
        super()._AppendRecord()
        lengths = [len(text) for text in texts_in(self._result[before:])]
        self._value_count += len(lengths)
        self._characters += sum(lengths)
        if self._value_count > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS >> 20} MiB"
            raise NoTable(f"{self.name} makes more than the limit of {limit}")
        self._meter.add_bytes(len(lengths) * _VALUE_BYTES + sum(lengths))


def _add_columns(rows: Rows, other: _Machine, text: str, keys: list[str]) -> None:
    """As TextFSM's CliTable does: from the first row with the same keys, or else from that in its place."""

    def key_of(position: int, row: dict[str, Any]) -> str:
        return repr([row.get(key) for key in keys] or position)

    found: dict[str, dict[str, Any]] = {}
    for position, row in enumerate(other.rows(text)):
        found.setdefault(key_of(position, row), row)
    for position, row in enumerate(rows):
        more = found.get(key_of(position, row), {})
        for column in other.columns:
            row.setdefault(column, more.get(column, ""))
