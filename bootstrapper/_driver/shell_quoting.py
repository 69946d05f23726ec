"""Quotes a template's values for a POSIX shell, by where the author has put each."""

import re
import shlex
from dataclasses import dataclass, field

from bootstrapper._driver.quoting import Piece, refused

_ODD = re.compile(r"[^\w@%+=:,./-]")
_ODD_IN_COMMAND = re.compile(r"[^\w@%+=:,./ -]")
_HERE = re.compile(r"""<<-?[ \t]*(?:'([^'\n]+)'|"([^"\n]+)"|\\(\w+)|(\w+))""")
_TOKEN = re.compile(rf"\\.|<<<|{_HERE.pattern}|\$\(\(|\$[({{']|\(\(|\[\[|\]\]|(?<!\S)#|.", re.DOTALL)
_CLOSERS = {"$(": ")", "(": ")", "${": "}", "$'": "$'", "[[": "]]", "`": "`", '"': '"', "'": "'", "#": "\n"}


@dataclass
class _Place:
    """Follows the author's text. `open` holds what would close each construct that it is inside."""

    open: list[str] = field(default_factory=list)
    # For each here-document to come: its last line, and whether the shell expands it.
    documents: list[tuple[str, bool]] = field(default_factory=list)
    in_document: bool = False
    line: str = ""

    def read(self, text: str) -> None:
        position = 0
        while position < len(text):
            literal = self.in_document or self.open[-1:] in (["'"], ["\n"])
            found = None if literal else _TOKEN.match(text, position)
            token = found[0] if found else text[position]
            position += len(token)
            if not self.in_document:
                self._take(token)
            if token == "\n":
                self._end_line()
            else:
                self.line += token

    def _take(self, token: str) -> None:
        inside = self.open[-1] if self.open else ""
        if token == inside or (inside, token) == ("$'", "'"):
            self.open.pop()
        elif inside in ("'", "$'", "\n") or (inside == '"' and token not in ("$(", "$((", "${", "`")):
            return
        elif token in ("$((", "(("):
            self.open += [")", ")"]
        elif token in _CLOSERS:
            self.open.append(_CLOSERS[token])
        elif here := _HERE.fullmatch(token):
            self.documents.append((next(filter(None, here.groups())), bool(here[4])))

    def _end_line(self) -> None:
        if self.in_document and self.line.strip() == self.documents[0][0]:
            self.documents.pop(0)
        self.in_document = bool(self.documents) and (self.in_document or self.open[-1:] in ([], [")"]))
        self.line = ""


def for_shell(pieces: list[Piece]) -> str:
    place, texts = _Place(), []
    for index, piece in enumerate(pieces):
        text = piece.text
        if not piece.is_value:
            place.read(text)
        elif place.in_document:
            text = _in_document(text, place)
            place.line += "x"
        else:
            after = "".join(each.text for each in pieces[index + 1 : index + 3]).partition("\n")[0]
            text = _quoted(piece, place, alone=not (place.line.strip() or after.strip()))
            place.line += "x"
        texts.append(text)
    return "".join(texts)


def _in_document(text: str, place: _Place) -> str:
    end, expands = place.documents[0]
    if end in (line.strip() for line in (place.line + text).split("\n")):
        raise refused(end, " in this here-document")
    if expands and re.search(r"\$[({]|`|[\\$]\Z", place.line):
        return _only(text, _ODD, " inside a substitution")
    return re.sub(r"[\\$`]", r"\\\g<0>", text) if expands else text


def _quoted(piece: Piece, place: _Place, *, alone: bool) -> str:
    text = piece.text
    if re.search(r"[\\$]\Z", place.line) and place.open != ["'"]:
        return _only(text, _ODD, " after '\\' or '$'")
    match place.open:
        case [] if alone:
            hint = "; a whole command line needs 'type: text'"
            return text if piece.is_trusted else _only(text, _ODD_IN_COMMAND, hint)
        case []:
            return shlex.quote(text)
        case ["'"]:
            return text.replace("'", "'\\''")
        case ['"']:
            # Out of the double quotes, where an interactive shell would act on '!'.
            return f'"{shlex.quote(text)}"' if _ODD_IN_COMMAND.search(text) else text
    return _only(text, _ODD, " inside a substitution, a test or a comment; assign it to a variable first")


def _only(text: str, odd: re.Pattern[str], where: str) -> str:
    if found := odd.search(text):
        raise refused(found[0], where)
    return text
