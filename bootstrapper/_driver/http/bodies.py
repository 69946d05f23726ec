"""Puts a template's values into a body that the author wrote as text, so that they stay data."""

import json
import re

from bootstrapper._driver.quoting import Piece, as_written, for_xml
from bootstrapper._errors import Mistake

_JSON = re.compile(r'\s*(\{\s*"|\[\s*["{])')


def for_body(pieces: list[Piece]) -> str:
    authors = as_written(piece for piece in pieces if not piece.is_value)
    if authors.lstrip().startswith("<"):
        return for_xml(pieces)
    return _for_json(pieces) if _JSON.match(authors) else as_written(pieces)


def _for_json(pieces: list[Piece]) -> str:
    texts, quoted = [], False
    for piece in pieces:
        if not piece.is_value:
            quoted ^= bool(re.sub(r"\\.", "", piece.text).count('"') % 2)
        elif not quoted:
            try:
                json.loads(piece.text)
            except (ValueError, RecursionError):
                raise Mistake(
                    "a value in the body is not JSON; put it between quotes, or use 'json'"
                ) from None
        texts.append(json.dumps(piece.text)[1:-1] if piece.is_value and quoted else piece.text)
    return "".join(texts)
