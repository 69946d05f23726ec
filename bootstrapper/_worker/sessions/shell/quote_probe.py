"""Asks the appliance's own shell where each value of a script stands.

The shell is given the script without its values. It then checks the syntax, and runs nothing, with a
probe in one value's place. Each probe is a syntax error in just one kind of place.
"""

import re
import shlex
from collections.abc import Callable
from enum import Enum, auto

from bootstrapper._shared.drivers.shell.template import VALUE, Document, Template
from bootstrapper._shared.errors import Failure, Kind, Mistake

# Sends the shell a command, which may have several lines, and gives its output.
Send = Callable[[str], str]

_ERROR = " ;; ;; "
_CHECK = '"${BASH:-/bin/sh}" ${BASH:+-O} ${BASH:+extglob} -n 2>/dev/null && printf y || printf n'


class QuoteState(Enum):
    WORD = auto()
    SINGLE_QUOTES = auto()
    DOLLAR_QUOTES = auto()
    DOUBLE_QUOTES = auto()
    DOCUMENT = auto()
    QUOTED_DOCUMENT = auto()
    # Such as a comment, arithmetic, or `${...}`.
    OTHER = auto()


class QuoteProbe:
    def __init__(self, template: Template, send: Send) -> None:
        self._template = template
        self._send = send
        # The last position in a here-document that was found to be outside any substitution.
        self._outside = 0
        if any(VALUE in "".join(each.delimiters) and "((" not in each.opener for each in template.documents):
            raise Mistake("a value cannot be the delimiter of a here-document")
        parts = [
            f'{shlex.quote(text + "x")} "${{bootstrapper_at{n}-}}"' for n, text in enumerate(template.texts)
        ]
        parts[-1] = shlex.quote(template.texts[-1])
        # An interactive bash may act on a '!', even between the quotes of a text of several lines.
        send('[ -z "${BASH-}" ] || set +H')
        send("bootstrapper_script() { printf %s%b " + " ".join(parts) + "; }")
        if self._errors(f"bootstrapper_script | {_CHECK}", 1) == [True]:
            raise Mistake("the shell finds a syntax error, so it cannot tell where the values stand")

    def starts_command(self, index: int) -> bool:
        return self._probe(index, _ERROR, "; if :; then :; fi") == [True, False]

    def state_of(self, index: int) -> QuoteState:
        word, single, not_escaped, double = self._probe(
            index, _ERROR, f"'{_ERROR}'", f"\\'{_ERROR}\\'", f'"{_ERROR}"'
        )
        if word:
            return QuoteState.WORD
        if single:
            return QuoteState.SINGLE_QUOTES if not_escaped else QuoteState.DOLLAR_QUOTES
        if double:
            return QuoteState.DOUBLE_QUOTES
        for document in self._template.documents_around(index):
            for first in reversed(range(len(document.delimiters))):
                if state := self._in_document(index, document, document.delimiters[first:]):
                    return state
        return QuoteState.OTHER

    def _in_document(self, index: int, document: Document, delimiters: list[str]) -> QuoteState | None:
        ending = "\n".join(["", *delimiters, _ERROR, ""])
        # A backslash joins the next line to its own, unless the here-document is quoted.
        outside, ends, is_quoted, in_backticks = self._probe(
            index, f"\n{_ERROR}\n", ending, "\\" + ending, f"`$({_ERROR})`"
        )
        if outside or not ends:
            return None
        if is_quoted:
            return QuoteState.OTHER if in_backticks else QuoteState.QUOTED_DOCUMENT
        if self._in_substitution(index, document):
            return QuoteState.OTHER
        self._outside = self._template.positions[index]
        return QuoteState.DOCUMENT

    def _in_substitution(self, index: int, document: Document) -> bool:
        """Bash does not parse a here-document until it runs, but it would the same text in double quotes."""
        position = self._template.positions[index]
        before = self._template.outline[max(document.start, self._outside) : position]
        if not re.search(r"\$[(\[]|`|\$\{(?!\w+\})", before):
            return False
        text = before.replace(VALUE, "x")
        # The text's own double quotes are right inside a substitution, and in the way outside one.
        return not (self._parses(f': "{text}x"') or self._parses(': "{}x"'.format(text.replace('"', "'"))))

    def _parses(self, text: str) -> bool:
        return self._errors(f"printf %s {shlex.quote(text)} | {_CHECK}", 1) == [False]

    def _probe(self, index: int, *probes: str) -> list[bool]:
        """For each probe, whether it makes a syntax error."""
        words = " ".join(shlex.quote(probe.replace("\\", "\\\\").replace("\n", "\\n")) for probe in probes)
        name = f"bootstrapper_at{index}"
        return self._errors(f"for {name} in {words}; do bootstrapper_script | {_CHECK}; done", len(probes))

    def _errors(self, command: str, count: int) -> list[bool]:
        said = self._send(f"echo parsed=$({command})")
        if not (found := re.search(rf"(?m)^parsed=([yn]{{{count}}})$", said)):
            raise Failure(Kind.INCOMPATIBLE, "the shell did not say how it reads the step's lines")
        return [answer == "n" for answer in found[1]]
