"""Finds what was made from a secret: make it again from a decoy of the same shape, and see what differs."""

import json
import re
import string
from collections.abc import Callable, Iterable
from typing import Any

from bootstrapper._shared.redaction.escapes import Span
from bootstrapper._shared.redaction.redactor import SHORTEST_PIECE, Redactor, replaced, texts_in

_LETTERS = string.ascii_lowercase
_SHIFTED = _LETTERS[7:] + _LETTERS[:7]
# No digit becomes 0, which could not start a number.
_OTHER = dict(
    zip(string.ascii_letters + string.digits, _SHIFTED + _SHIFTED.upper() + "5234567891", strict=True)
)
# In a comparison, a character is x if it differs, a dot if it is the same punctuation, and otherwise a dash.
_RUN = re.compile(r"x(?:(?:\.*+|[-.]{0,3})x)*+")


def decoy(secret: str) -> str:
    """With its punctuation, so that a template can split it as it splits the secret."""
    return re.sub(r"[^\W_]", lambda found: _OTHER.get(found[0], "x"), secret)


def blank(secret: str) -> str:
    """With nothing of it but its spaces and its length."""
    return re.sub(r"\S", lambda found: _OTHER.get(found[0], "x"), secret)


def disguised(value: Any, redactor: Redactor, change: Callable[[str], str]) -> Any:
    """With each secret in it changed. Keys stay, since a template finds members by them."""
    if isinstance(value, dict):
        return {key: disguised(member, redactor, change) for key, member in value.items()}
    if isinstance(value, list):
        return [disguised(member, redactor, change) for member in value]
    text = str(value)
    if value is None or isinstance(value, bool) or text in redactor.public:
        return value
    if text in redactor.tainted:
        return change(text)
    spans = redactor.spans(text)
    return replaced(text, spans, change) if spans else value


def disguised_reply(reply: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    """Its JSON is read anew, because a password there is known only by the key before it."""
    headers = {}
    for name, value in reply["headers"].items():
        headers[name] = disguised(f"{name}: {value}", redactor, blank)[len(name) + 2 :]
    text, tree = disguised(reply["text"], redactor, blank), reply["json"]
    if text != reply["text"] and tree is not None:
        try:
            tree = _with_keys_of(tree, json.loads(text))
        except (ValueError, RecursionError):
            tree = None
    return reply | {"text": text, "json": tree, "headers": headers}


def _with_keys_of(tree: Any, other: Any) -> Any:
    if isinstance(tree, dict) and isinstance(other, dict):
        return dict(zip(tree, map(_with_keys_of, tree.values(), other.values()), strict=True))
    if isinstance(tree, list) and isinstance(other, list):
        return list(map(_with_keys_of, tree, other))
    return other


def conceal_differences(
    redactor: Redactor,
    made: list[str],
    from_decoys: list[str],
    public: Any,
    known: Callable[[str], list[Span]],
) -> None:
    """A decoy may lead a template another way, so what is also to be found in `public` is no secret."""
    if made == from_decoys:
        return
    innocent = "\0".join([*from_decoys, *texts_in(public)])
    if len(made) != len(from_decoys):
        from_decoys = [""] * len(made)
    for text, other in dict.fromkeys(zip(made, from_decoys, strict=True)):
        if text != other and (len(text) < SHORTEST_PIECE or text not in innocent):
            spans = known(text)
            rest = replaced(text, spans, lambda _: "\0").split("\0")
            if len(text) == len(other) or not spans or not all(part in other for part in rest):
                conceal_pieces(redactor, text, _differences(text, other), spans)


def conceal_pieces(redactor: Redactor, text: str, pieces: Iterable[Span], known: list[Span]) -> None:
    """Those that would not be masked as it is."""
    unknown = replaced(text, known, lambda secret: " " * len(secret))
    for start, end in pieces:
        piece = text[start:end].strip()
        if not re.search(r"\w" if known else r"\S", unknown[start:end]):
            continue
        is_unusual = len(piece) == SHORTEST_PIECE - 1 and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])\w+", piece)
        if len(piece) >= SHORTEST_PIECE or is_unusual:
            redactor.add_secret(piece)
        else:
            redactor.tainted.add(text)


def _differences(text: str, other: str) -> list[Span]:
    if len(text) != len(other):
        return [_between_common_words(text, other)]
    marks = "".join(map(_mark, text, other))
    if _RUN.fullmatch(marks.strip(".")):
        return [(0, len(text))]
    return [run.span() for run in _RUN.finditer(marks)]


def _mark(one: str, other: str) -> str:
    if one != other:
        return "x"
    return "-" if one.isalnum() or one.isspace() else "."


def _between_common_words(text: str, other: str) -> Span:
    mine, theirs = re.split(r"(?<=\s)", text), re.split(r"(?<=\s)", other)
    start, end = 0, len(text)
    while mine and theirs and mine[-1] == theirs.pop():
        end -= len(mine.pop())
    for word, its in zip(mine, theirs, strict=False):
        if word != its:
            break
        start += len(word)
    return start, end
