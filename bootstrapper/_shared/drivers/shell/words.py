"""Quotes values in place, where all that stands before them is words, quotes and operators.

The patterns list what is allowed. Text that has anything else is not interpreted at all.
"""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress

from bootstrapper._shared.drivers.quoting import SPECIAL_BUT_SPACE
from bootstrapper._shared.drivers.shell.template import ENDS_IN_VARIABLE, VALUE, Rendered, Template
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.render import Piece

_VARIABLE = r"\$\w|\$\{\w+\}"
# An interactive bash may act on any other '!'.
_IN_DOUBLE_QUOTES = rf"""(?:[^"\\$`!]|\\.|{_VARIABLE}|[$!](?=[" ]))*+"""
_TOKENS = (
    r"(?:\A|[ \n])#[^\n]*(?=\n)",
    r"[\w \n@%+=:,./*?~^;&|>{}\]-]|[^\x00-\x7f]",
    r"<(?!<)|(?<=\w)#|(?<!\w)\[(?!\[)|!(?=[ =])",
    rf"\\.|{_VARIABLE}",
    rf"""'[^']*'|"{_IN_DOUBLE_QUOTES}" """.strip(),
)
_SIMPLE = re.compile(rf"""(?:{"|".join(_TOKENS)})*+(?P<open>'[^']*|"{_IN_DOUBLE_QUOTES})?""", re.DOTALL)


def literal_forms(template: Template) -> list[str] | None:
    """How to write each value into the text. None if only the shell can tell."""
    forms, before = [], ""
    for index, value in enumerate(template.values):
        before += template.texts[index]
        if template.is_harmless(index):
            forms.append(value.text)
            before += value.text
        elif (quote := _open_quote(before)) is None:
            return None
        elif not quote and template.is_alone(index):
            forms.append(template.command(index))
            before += value.text
        else:
            forms.append(_quoted(value.text, quote, before))
            before = quote + "x"
    return forms


def shown(template: Template) -> str:
    """The script for people to read. Where `literal_forms` has an answer, it is also what is sent."""
    with suppress(Mistake):
        if (forms := literal_forms(template)) is not None:
            return template.filled(forms)
    return template.filled(_likely_form(template, index) for index in range(len(template.values)))


def described(members: Iterable[str]) -> list[str]:
    return [line for line in shown(Template.of_lines(members)).split("\n") if line.strip()]


def render(pieces: list[Piece]) -> Rendered:
    rendered = Rendered(shown(Template.of(pieces)))
    rendered.pieces = pieces
    return rendered


def _likely_form(template: Template, index: int) -> str:
    value = template.values[index]
    is_blank = not value.text and template.is_alone(index)
    is_command = template.is_trusted_line(index)
    if template.is_harmless(index) or is_command or is_blank or template.documents_around(index):
        return value.text
    before = template.outline[: template.positions[index]].rpartition("\n")[2].replace(VALUE, "x")
    return _quoted(value.text, _open_quote(before) or "", before)


def _open_quote(before: str) -> str | None:
    """Empty outside quotes, and None if the text is not simple."""
    found = _SIMPLE.fullmatch(before)
    return found and (found["open"] or "")[:1]


def _quoted(text: str, quote: str, before: str) -> str:
    word = shlex.quote(text)
    if word == text:
        word = f"'{text}'"
    if not quote:
        return word
    if quote == "'":
        return text.replace("'", "'\\''")
    if SPECIAL_BUT_SPACE.search(text) or ENDS_IN_VARIABLE.search(before):
        # Out of the double quotes, where an interactive shell would act on '!'.
        return f'"{word}"'
    return text
