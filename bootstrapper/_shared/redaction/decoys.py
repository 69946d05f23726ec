"""Finds what was made from a secret: make it again from a decoy of the same shape, and see what differs."""

import json
import re
import string
from collections.abc import Callable, Iterable
from typing import Any

from bootstrapper._shared.redaction.escapes import Span
from bootstrapper._shared.redaction.redactor import SHORTEST_PIECE, Redactor, replaced, texts_in

_SHIFTED = string.ascii_lowercase[7:] + string.ascii_lowercase[:7]
# No digit becomes 0, which could not start a number.
_DECOYS = _SHIFTED + _SHIFTED.upper() + "5234567891"
_OTHER = dict(zip(string.ascii_letters + string.digits, _DECOYS, strict=True))
# In a comparison, a character is x if it differs, a dot if it is the same punctuation, and otherwise a dash.
_RUN = re.compile(r"x(?:(?:\.*+|[-.]{0,3})x)*+")


class Table(list[dict[str, Any]]):
    """`reply.table`, with the means to make it from another text. That gives None if there is no table."""

    def __init__(self, rows: Iterable[dict[str, Any]], parse: Callable[[str], Any]) -> None:
        super().__init__(rows)
        self.parse = parse


def decoy(secret: str) -> str:
    """Other letters and digits with the same punctuation, so that a template splits both alike."""
    return re.sub(r"[^\W_]", lambda found: _OTHER.get(found[0], "x"), secret)


def blank(secret: str) -> str:
    """A decoy that keeps nothing of the secret but its spaces and its length."""
    return re.sub(r"\S", lambda found: _OTHER.get(found[0], "x"), secret)


def disguised(value: Any, redactor: Redactor, change: Callable[[str], str]) -> Any:
    """The value with each secret in it changed. Keys stay, since a template finds members by them."""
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
    """The reply with its secrets blanked. It is parsed anew, since only its context marks a password."""
    headers = {}
    for name, value in reply["headers"].items():
        headers[name] = disguised(f"{name}: {value}", redactor, blank)[len(name) + 2 :]
    text = disguised(reply["text"], redactor, blank)
    tree = reply["json"]
    if text != reply["text"] and tree is not None:
        try:
            tree = _with_keys_of(tree, json.loads(text))
        except (ValueError, RecursionError):
            tree = None
    other = reply | {"text": text, "json": tree, "headers": headers}
    if text != reply["text"] and "table" in reply:
        other["table"] = reply["table"].parse(text)
    return other


def _with_keys_of(tree: Any, other: Any) -> Any:
    if isinstance(tree, dict) and isinstance(other, dict):
        return dict(zip(tree, map(_with_keys_of, tree.values(), other.values()), strict=True))
    if isinstance(tree, list) and isinstance(other, list):
        return list(map(_with_keys_of, tree, other))
    return other


def conceal_differences(
    redactor: Redactor, real: list[str], decoyed: list[str], public: Any, known: Callable[[str], list[Span]]
) -> None:
    """Make a secret of whatever differs between the real values and those made from decoys."""
    if real == decoyed:
        return
    # A decoy may lead a template another way, so what is also to be found in `public` is no secret.
    harmless = "\0".join([*decoyed, *texts_in(public)])
    if len(real) != len(decoyed):
        decoyed = [""] * len(real)
    for text, other in dict.fromkeys(zip(real, decoyed, strict=True)):
        if text == other or (len(text) >= SHORTEST_PIECE and text in harmless):
            continue
        spans = known(text)
        unmasked = replaced(text, spans, lambda _: "\0").split("\0")
        is_covered = spans and all(part in other for part in unmasked)
        if len(text) == len(other) or not is_covered:
            conceal_pieces(redactor, text, _differences(text, other), spans)


def conceal_pieces(redactor: Redactor, text: str, pieces: Iterable[Span], known: list[Span]) -> None:
    """Make a secret of each piece of `text` that the `known` spans do not cover."""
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
    """The span that is left of `text` without the words that both start with, and both end with."""
    words = re.split(r"(?<=\s)", text)
    other_words = re.split(r"(?<=\s)", other)
    start, end = 0, len(text)
    while words and other_words and words[-1] == other_words.pop():
        end -= len(words.pop())
    for word, other_word in zip(words, other_words, strict=False):
        if word != other_word:
            break
        start += len(word)
    return start, end
