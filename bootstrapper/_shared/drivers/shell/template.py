"""A shell command or script, with the author's text and the template's values kept apart."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

from bootstrapper._shared.drivers.quoting import SPECIAL, SPECIAL_BUT_SPACE, refused
from bootstrapper._shared.rendering.render import Piece

# Stands for a value in an outline. No line may hold it.
VALUE = "\0"
ENDS_IN_VARIABLE = re.compile(r"\$[A-Za-z_]\w*\Z")

_DELIMITER = re.compile(r"""(?<!<)<<-? *((?:'[^']*'|"[^"]*"|\\.|[^\s'"\\;&|<>()])+)""")
_QUOTING = re.compile(r"""'([^']*)'|"([^"]*)"|\\(.)""")


class Rendered(str):
    """An argument as people are shown it. What is sent is made from its `pieces`."""

    pieces: list[Piece]


class Document(NamedTuple):
    """What looks like a line's here-documents. Only the shell knows whether they are."""

    opener: str
    delimiters: list[str]
    # Where they lie in the outline.
    start: int
    end: int


@dataclass(frozen=True)
class Template:
    # One more than the values: each value stands between two of them.
    texts: tuple[str, ...]
    values: tuple[Piece, ...]

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> Self:
        texts, values = [""], []
        for piece in pieces:
            if piece.is_value:
                values.append(piece)
                texts.append("")
            else:
                texts[-1] += piece.text
        return cls(tuple(texts), tuple(values))

    @classmethod
    def of_lines(cls, members: Iterable[str]) -> Self:
        """The members of a list are one script, since a quote may open in one and close in the next."""
        pieces = []
        for member in members:
            own = member.pieces if isinstance(member, Rendered) else [Piece(member)]
            *first, last = [piece for piece in own if piece.is_value or piece.text] or [Piece("")]
            if member.endswith("\n"):
                last = last._replace(text=last.text.removesuffix("\n"))
            pieces += [*first, last, Piece("\n")]
        return cls.of(pieces[:-1])

    @cached_property
    def outline(self) -> str:
        return VALUE.join(self.texts)

    @cached_property
    def positions(self) -> list[int]:
        """Where each value stands in the outline."""
        return [end - 1 for end in accumulate(len(text) + 1 for text in self.texts[:-1])]

    @cached_property
    def documents(self) -> list[Document]:
        documents = []
        for opener in re.finditer(r"(?m)^.*<<.*\n", self.outline):
            delimiters = [_QUOTING.sub(r"\1\2\3", word) for word in _DELIMITER.findall(opener[0])]
            end = opener.end()
            for delimiter in delimiters:
                last = re.compile(rf"(?m)^{re.escape(delimiter)}$").search(self.outline, end)
                end = last.end() if last else len(self.outline)
            if delimiters:
                documents.append(Document(opener[0], delimiters, opener.end(), end))
        return documents

    def documents_around(self, index: int) -> list[Document]:
        """The here-documents that a value stands in, the nearest first."""
        return [each for each in reversed(self.documents) if each.start <= self.positions[index] < each.end]

    def is_harmless(self, index: int) -> bool:
        """Whether the value reads the same with quotes and without."""
        text, before, after = self.values[index].text, self.texts[index], self.texts[index + 1]
        lengthens_name = re.match(r"\w", text) and ENDS_IN_VARIABLE.search(before)
        is_descriptor = text.isdecimal() and before.endswith(" ") and after.startswith(("<", ">"))
        return bool(text) and not (SPECIAL.search(text) or lengthens_name or is_descriptor)

    def is_alone(self, index: int) -> bool:
        """Whether the value has a line to itself, and that line does not continue the one before."""
        before, after = self.texts[index].rstrip(" "), self.texts[index + 1].lstrip(" ")
        if index == 0:
            before = "\n" + before
        if index == len(self.values) - 1:
            after += "\n"
        return before.endswith("\n") and not before.endswith("\\\n") and after.startswith("\n")

    def is_trusted_line(self, index: int) -> bool:
        """Whether the value is of `type: text`, and has a line to itself."""
        return self.values[index].is_trusted and self.is_alone(index)

    def command(self, index: int) -> str:
        """A value that stands alone where the shell expects a command."""
        value = self.values[index]
        if not value.is_trusted and (found := SPECIAL_BUT_SPACE.search(value.text)):
            raise refused(found[0], "; a whole command line needs 'type: text'")
        return value.text

    def with_commands(self, indexes: set[int]) -> Self:
        """The template with these values taken as the author's own text."""
        pieces = [Piece(self.texts[0])]
        for index, value in enumerate(self.values):
            pieces.append(Piece(self.command(index)) if index in indexes else value)
            pieces.append(Piece(self.texts[index + 1]))
        return self.of(pieces)

    def filled(self, forms: Iterable[str]) -> str:
        """The text, with each value in the form that is given for it."""
        return "".join(text + form for text, form in zip(self.texts, [*forms, ""], strict=True))
