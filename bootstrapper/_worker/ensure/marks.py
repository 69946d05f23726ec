"""Takes the secrets out of a state's lines, and finds them again.

A mark has the secret's name, and a fingerprint under a key that is kept apart. By that, a later run knows the
job's line on the appliance even after the secret has changed.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from bootstrapper._shared.protocol import fingerprints
from bootstrapper._shared.protocol.state import ForeignLine, OwnedLine, Path
from bootstrapper._shared.redaction.redactor import Redactor, replaced
from bootstrapper._worker.ensure.plan import UNKNOWN_SECRET
from bootstrapper._worker.ensure.shown import Item, Shown

_MARK = re.compile(r"(<secret:[\w-]* [\w.]+>)")
# Few lines hold a secret, and the redactor is quicker on one long text than on many short ones.
_LINES_AT_ONCE = 100


class SecretMarks:
    def __init__(self, redactor: Redactor, key: bytes) -> None:
        self._redactor = redactor
        self._key = key
        # By mark, the values that are found. Each keeps its name.
        self._values: dict[str, str] = {}
        self._names: dict[str, str] = {}
        # The job's lines that may be on the appliance with an earlier value of a secret, by their marks.
        self.doubts: list[str] = []

    def has_secret(self, text: str) -> bool:
        return bool(self._redactor.known_spans(text))

    def without_secrets(self, text: str) -> str:
        return replaced(text, self._redactor.known_spans(text), lambda _: "")

    def marked(self, lines: Sequence[OwnedLine]) -> list[OwnedLine]:
        found: list[OwnedLine] = []
        for at in range(0, len(lines), _LINES_AT_ONCE):
            some = lines[at : at + _LINES_AT_ONCE]
            is_plain = not any(line.displaced or line.shown_as or line.is_incidental for line in some)
            text = "\n".join(dict.fromkeys(each for line in some for each in (*line.path, line.text)))
            if is_plain and UNKNOWN_SECRET not in text and not self.has_secret(text):
                found += some
            else:
                found += map(self._marked_line, some)
        return found

    def marked_foreign(self, line: ForeignLine) -> ForeignLine:
        path, spelling = (tuple(map(self._mark_all, each)) for each in (line.path, line.spelling))
        return ForeignLine(path, self._mark_all(line.text), spelling)

    def _marked_line(self, line: OwnedLine) -> OwnedLine:
        """What only looks like a secret in the job's own text is stored with the job anyway."""
        mark = self._mark_all if line.is_incidental else self._mark_known
        displaced = tuple(map(self.marked_foreign, line.displaced))
        path, shown_as = tuple(map(mark, line.path)), self._mark_all(line.shown_as)
        return replace(line, path=path, text=mark(line.text), displaced=displaced, shown_as=shown_as)

    def _mark_known(self, text: str) -> str:
        return self._mark(text, self._redactor.known_spans)

    def _mark_all(self, text: str) -> str:
        return self._mark(text, self._redactor.spans)

    def _mark(self, text: str, spans: Callable[[str], list[tuple[int, int]]]) -> str:
        if UNKNOWN_SECRET in text:
            return text.replace(UNKNOWN_SECRET, "")
        return replaced(text, spans(text), self._mark_for)

    def _mark_for(self, value: str) -> str:
        name = self._names.get(value) or self._redactor.names.get(value, "").partition(":")[2]
        return f"<secret:{name} {fingerprints.of_secret(value.encode(), self._key)}>"

    def resolved(self, line: OwnedLine, shown: Shown, wanted: Shown) -> OwnedLine:
        """With each secret's value, or else UNKNOWN_SECRET before its mark."""
        texts = (*line.path, line.text, line.shown_as)
        if not line.displaced and not any("<secret:" in text for text in texts):
            return line
        path: Path = ()
        for header in line.path:
            path = (*path, self._resolve(Item(path, header), shown, wanted))
        text, shown_as = (self._resolve(Item(path, each), shown, wanted) for each in texts[-2:])
        displaced = tuple(map(self.resolved_foreign, line.displaced))
        return replace(line, path=path, text=text, shown_as=shown_as, displaced=displaced)

    def resolved_foreign(self, line: ForeignLine) -> ForeignLine:
        path, spelling = (tuple(map(self._filled, each)) for each in (line.path, line.spelling))
        return ForeignLine(path, self._filled(line.text), spelling)

    def _resolve(self, item: Item, shown: Shown, wanted: Shown) -> str:
        if UNKNOWN_SECRET not in (text := self._filled(item.text)):
            return text
        parts = _MARK.split(item.text)
        marks = parts[1::2]
        pattern = re.compile("(.+)".join(map(re.escape, parts[::2])), re.DOTALL)
        there, asked = (_matches(pattern, each.sections.get(item.path, ())) for each in (shown, wanted))
        for found in (*there, *asked):
            for mark, value in zip(marks, found.groups(), strict=True):
                self._try(mark, value)
        if UNKNOWN_SECRET not in (text := self._filled(item.text)) or all(map(self._is_comparable, marks)):
            return text
        # The key is another, as on a CI runner. Only a line that cannot be anyone else's is taken.
        present = _MARK.sub(lambda mark: self._present_value(mark[0]), item.text)
        sure = [
            found for found in there if found[0] == present or found[0] in wanted.sections.get(item.path, ())
        ]
        only = Item(item.path, there[0][0]) if len(there) == 1 else None
        if not sure and only and (shown.key_of(only) or only in shown.displaced_by(item)):
            sure = there
        if not sure and there:
            self.doubts.append(_MARK.sub("...", item.text))
        for found in sure[:1] or (asked if len(asked) == 1 else ()):
            for mark, value in zip(marks, found.groups(), strict=True):
                self._remember(mark, value)
            return found[0]
        return text

    def _filled(self, text: str) -> str:
        def fill(found: re.Match[str]) -> str:
            mark = found[0]
            if mark not in self._values:
                self._try(mark, self._present_value(mark))
            return self._values.get(mark, UNKNOWN_SECRET + mark)

        return _MARK.sub(fill, text)

    def _present_value(self, mark: str) -> str:
        name = f"secret:{_name_in(mark)}"
        return next((value for value, each in self._redactor.names.items() if each == name), "")

    def _try(self, mark: str, value: str) -> None:
        if self._key and fingerprints.of_secret(value.encode(), self._key) == _fingerprint_in(mark):
            self._values[mark] = value
            self._remember(mark, value)

    def _remember(self, mark: str, value: str) -> None:
        """An earlier value is a secret too, and is sent when its line is removed."""
        self._names[value] = _name_in(mark)
        if value not in self._redactor.names:
            self._redactor.add_secret(value)

    def _is_comparable(self, mark: str) -> bool:
        return fingerprints.are_comparable(_fingerprint_in(mark), fingerprints.of_secret(b"", self._key))


def _matches(pattern: re.Pattern[str], lines: Iterable[str]) -> list[re.Match[str]]:
    return [found for line in lines if (found := pattern.fullmatch(line))]


def _name_in(mark: str) -> str:
    return mark.removeprefix("<secret:").partition(" ")[0]


def _fingerprint_in(mark: str) -> str:
    return mark.partition(" ")[2].removesuffix(">")
