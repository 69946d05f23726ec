"""Puts a template's values into a command, a URL or XML, so that they stay data."""

import html
import re
from collections.abc import Iterable
from urllib.parse import quote

from bootstrapper._errors import Mistake
from bootstrapper._job.templates import Piece

__all__ = ["Piece", "as_written", "for_command", "for_url", "for_xml", "refused"]


def as_written(pieces: Iterable[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def refused(found: str, where: str = "") -> Mistake:
    return Mistake(f"a value holds {found!r}, which this appliance would not take as data{where}")


def for_command(pieces: list[Piece], refuse: str | None, escape: str | None) -> str:
    """Between the author's double quotes, what `escape` matches gets a backslash and nothing is refused."""
    texts, quoted = [], False
    for piece in pieces:
        text = piece.text
        if not piece.is_value:
            quoted ^= bool(re.sub(r"\\.", "", text).count('"') % 2)
        elif escape and quoted:
            text = re.sub(escape, lambda found: "\\" + found[0], text)
        elif refuse and not piece.is_trusted and (found := re.search(refuse, text)):
            raise refused(found[0], "; put it between double quotes" if escape else "")
        texts.append(text)
    return "".join(texts)


def for_url(pieces: list[Piece]) -> str:
    """A value at the start is a link, such as an API gives. Any other is one segment or parameter."""
    texts: list[str] = []
    for index, piece in enumerate(pieces):
        if not piece.is_value:
            texts.append(piece.text)
        elif not any(texts):
            texts.append(quote(piece.text, safe="/:?&=%~@+,$;[]"))
        elif piece.text in (".", ".."):
            raise refused(piece.text, " in a path")
        elif not piece.text and _is_segment("".join(texts), as_written(pieces[index:])):
            raise Mistake("a value in the path is empty, so the path would name the whole collection")
        else:
            texts.append(quote(piece.text, safe=""))
    return "".join(texts)


def _is_segment(before: str, after: str) -> bool:
    return before.endswith("/") and "?" not in before and after[:1] in ("", "/", "?")


def for_xml(pieces: list[Piece]) -> str:
    """Text that is the whole document is markup that the author trusts."""
    if [piece.is_trusted for piece in pieces if piece.text.strip()] == [True]:
        return as_written(pieces)
    return "".join(html.escape(piece.text) if piece.is_value else piece.text for piece in pieces)
