"""Matches a reply against a step's `expect` and `until`, and takes its `capture` from it."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from bootstrapper._shared.drivers.api import Reply
from bootstrapper._shared.drivers.render import reads_table
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.redaction.decoys import Table, conceal_pieces
from bootstrapper._shared.rendering.render import Scope, is_true
from bootstrapper._shared.rendering.template_text import is_template
from bootstrapper._worker.sessions.command_line.reply_parser import last_words
from bootstrapper._worker.sessions.handle import PartialReply
from bootstrapper._worker.steps.templates import names_read

if TYPE_CHECKING:
    from bootstrapper._shared.drivers.tables.parser import TableParser

# Enough to hold the start of a private key.
_CONTEXT = 8000


class Unreadable(Failure):
    """A condition needs `reply.table`, and the reply has text that its template cannot read."""


def _reads_text(condition: str) -> bool:
    """A regular expression does, and it names no part of the reply."""
    parts = names_read("reply", condition)
    return not parts or not parts <= {"status", "headers"}


class ReplyMatcher:
    def __init__(
        self,
        reply: Reply,
        conditions: Iterable[str],
        scope: Scope,
        parser: "TableParser | None",
        *,
        may_quote: bool,
    ) -> None:
        """`conditions` are all that it will be asked, so that it refuses before `until` begins to wait."""
        if isinstance(reply, PartialReply) and any(map(_reads_text, conditions)):
            raise Failure(Kind.INCOMPATIBLE, f"its reply cannot be judged, because {reply.why}")
        self._text = reply.text
        self._reply = reply
        self._scope = scope
        self._may_quote = may_quote
        self._parser = parser
        self._why_no_table = ""

    def require(self, key: str, conditions: Iterable[str]) -> None:
        for condition in conditions:
            found = self._evaluate(key, condition)
            if not (found.search(self._text) if isinstance(found, re.Pattern) else is_true(found)):
                raise self._unmet(f"the reply does not satisfy {key} `{condition}`")

    def capture(self, captures: Mapping[str, str]) -> dict[str, Any]:
        taken = {}
        for name, written in captures.items():
            found = self._evaluate(f"capture '{name}'", written, lone_is_value=True)
            if isinstance(found, re.Pattern):
                if not (match := found.search(self._text)):
                    raise self._unmet(f"nothing in the reply matches capture '{name}' `{written}`")
                group = next((at for at, each in enumerate(match.groups(), 1) if each is not None), 0)
                found = match[group]
                self._redact_pieces(*match.span(group))
            taken[str(name)] = found
        return taken

    def _redact_pieces(self, start: int, end: int) -> None:
        """Out of its context, a piece of a secret or a password of the appliance's is not recognised."""
        if not (redactor := self._scope.redactor):
            return
        first = max(start - _CONTEXT, 0)
        taken = self._text[start:end]
        spans = [(first + a, first + b) for a, b in redactor.spans(self._text[first : end + _CONTEXT])]
        pieces = [(max(a, start) - start, min(b, end) - start) for a, b in spans if a < end and b > start]
        if pieces:
            conceal_pieces(redactor, taken, pieces, redactor.spans(taken))

    def _evaluate(self, what: str, written: str, *, lone_is_value: bool = False) -> Any:
        scope = self._scope
        if is_template(written):
            table = self._table if reads_table(written) else {}
            scope = scope.with_names(reply=self._variables | table)
        try:
            return scope.pattern(written, lone_is_value=lone_is_value)
        except Mistake as mistake:
            if self._why_no_table and reads_table(written):
                raise self._without_table(what) from None
            # What the expression looks for may be missing from this reply only, so it is no mistake.
            raise self._unmet(f"{what}: {mistake.reason}" if self._may_quote else f"{what} failed") from None

    @cached_property
    def _variables(self) -> dict[str, Any]:
        """What a template sees as `reply`."""
        parsed = None
        with suppress(ValueError, RecursionError):
            parsed = json.loads(self._text)
        headers = dict(self._reply.headers)
        return {"text": self._text, "status": self._reply.status, "headers": headers, "json": parsed}

    @cached_property
    def _table(self) -> dict[str, Table]:
        """Without a table the name is undefined, so only an author's `default` lets a condition pass."""
        try:
            rows = self._rows(self._text)
        except Failure as failure:
            if failure.kind is not Kind.EXPECTATION_FAILED:
                raise
            self._why_no_table = failure.reason
            return {}
        return {"table": Table(rows, cache(self._rows_if_any))}

    def _rows(self, text: str) -> list[dict[str, Any]]:
        """`text` is the reply's, or the same with decoys for its secrets."""
        assert self._parser
        lines = enumerate(text.split("\n"))
        return self._parser.parse("\n".join(line + self._reply.padding.get(at, "") for at, line in lines))

    def _rows_if_any(self, text: str) -> list[dict[str, Any]] | None:
        with suppress(Failure):
            return self._rows(text)
        return None

    def _without_table(self, what: str) -> Failure:
        kind = Unreadable if self._text.strip() else Failure
        return kind(Kind.EXPECTATION_FAILED, f"{what}: {self._why_no_table}")

    def _unmet(self, reason: str) -> Failure:
        if self._may_quote:
            words = last_words(self._text.rsplit("\n", 20))
            reason += f'; it ends "{words}"' if words else "; it is empty"
        return Failure(Kind.EXPECTATION_FAILED, reason)
