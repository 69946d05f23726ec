"""Refuses a value that has come out blank where a command would then take in more than was meant.

An input is checked when it is given. This is for captures, for what a template makes, for members with no
declared type, and for inputs that an earlier release stored.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import is_blank, names_that_may_be_blank
from bootstrapper._shared.job.model import Call
from bootstrapper._shared.rendering.render import Piece, Quote, Scope
from bootstrapper._shared.rendering.template_text import TAG, uses_in, written_out

_REMOVES = re.compile(
    r"^\s*(?:no|default|undo)\s"
    r"|(?:^|[\s/'\"(])(?:rm|rmdir|cd|pushd|rsync|pkill|del|delete|remove|clear|erase|purge|unset|deactivate)\s"
)
_ASSIGNS = re.compile(r"(?:^|\s)(\w+)=['\"]?\Z")
_SAYS_BLANK = re.compile(r"""(?:default\(|\bor|\belse)\s*(?:''|"")|(?:''|"")\s+if\b|\bif\b(?!.*\belse\b)""")


class NothingNamed(Mistake):
    """A blank in a step of a DELETE. If it was stored, the step is skipped, so that the DELETE can end."""


@dataclass
class BlankGuard:
    call: Call
    scope: Scope

    def quote(self, quote: Quote, pieces: list[Piece]) -> str:
        """Check the blank values among the pieces, and then quote them all."""
        line = ""
        for index, piece in enumerate(pieces):
            if piece.is_value and is_blank(piece.text):
                # The author's text and values take turns.
                before = pieces[index - 1].text if index else ""
                after = "".join(each.text for each in pieces[index + 1 : index + 2])
                if self._would_match_more(line, after) and not self._is_allowed(before, after):
                    raise self._refusal(before)
            line = (line + ("x" if piece.is_value else piece.text)).rpartition("\n")[2]
        return quote(pieces)

    def _would_match_more(self, line: str, after: str) -> bool:
        if line.rstrip("'\"").endswith(("/", "*")) or after.lstrip("'\"").startswith(("/", "*")):
            return True
        if found := _ASSIGNS.search(line):  # Then it is a matter of where the variable is used.
            name = re.compile(rf"\$(?:{found[1]}\b|\{{{found[1]}\}})")
            steps = self.scope.job.steps if self.scope.job else [self.call]
            for text in written_out([step.arguments for step in steps]):
                for use in name.finditer(text):
                    start = text[: use.start()].rpartition("\n")[2]
                    if not _ASSIGNS.search(start) and self._would_match_more(start, text[use.end() :]):
                        return True
        return bool(_REMOVES.search(re.split(r"[;&|]", line)[-1]))

    def _is_allowed(self, before: str, after: str) -> bool:
        """A piece does not know its tag, so that is found by the text on each side."""
        before, after = _sides(before, after)
        if (before, after) in self._allowed:
            return True
        # A statement beside the tag adds its own text.
        sides = self._allowed - {("", "")}
        return any(before.endswith(left) and after.startswith(right) for left, right in sides)

    @cached_property
    def _allowed(self) -> set[tuple[str, str]]:
        """The text on each side of every tag that its author allows to be blank."""
        names = set(names_that_may_be_blank(self.scope.job.inputs if self.scope.job else {}))
        sides = set()
        for text in written_out(self.call.arguments):
            parts = TAG.split(text)
            for left, tag, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
                words = re.findall(r"[\w-]+", re.sub(r"\b(?:captured|secrets)\W+\w+", "", tag or ""))
                if tag and (_SAYS_BLANK.search(tag) or names.intersection(words)):
                    sides.add(_sides(left, right))
        return sides

    def _refusal(self, before: str) -> Mistake:
        start = before.rpartition("\n")[2].strip()[-40:]
        where = f"after `{start}`" if start else "at the start"
        reason = (
            f"the value {where} is blank, so the step could reach a whole collection or folder; "
            "give the step a 'when', or add `| default('')` to the value if a blank is meant"
        )
        is_captured = any(use.root == "captured" for use in uses_in(self.call.arguments))
        if self.scope.names.get("action") == "DELETE" and not is_captured:
            return NothingNamed(reason)
        return Mistake(reason)


def _sides(before: str, after: str) -> tuple[str, str]:
    return before.rpartition("\n")[2].strip(), after.partition("\n")[0].strip()
