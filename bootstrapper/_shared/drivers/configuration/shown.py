"""A configuration as an appliance shows it: sections, their lines, and the spellings of a line."""

import ipaddress
import re
import string
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.configuration.rules import Path, Syntax, matches

_CLOSERS = ("end", "exit", "quit", "next", "top", "up")
_IPV6 = re.compile(r"(?<!\S)[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*(?=/\d+|\s|$)")
_NETWORK = re.compile(r"[0-9a-f.:]+/\d+")
_AFTER_INITIAL = re.compile(r"(?<=[a-z])[a-z-]+")
_LETTERS = string.ascii_lowercase + "-"


class Section:
    """The lines of one section. They must not change once it has been searched, since it keeps indexes."""

    def __init__(self, path: Path, syntax: Syntax, lines: dict[str, str]) -> None:
        self.path = path
        # For each normalised line, the line as it is printed.
        self.lines = lines
        self._syntax = syntax
        self.rules = syntax.rules.under(path)

    def find(self, text: str) -> str | None:
        """The line that is this one, but for what the appliance fills in."""
        return text if text in self.lines else self._by_bare_text.get(text)

    def alike(self, text: str) -> str | None:
        """The line that this one is probably another spelling of."""
        if "/" in text and (found := self.find(_without_host_bits(text))):
            return found
        if self.rules.is_verbatim(text):
            return None
        candidates = self._by_initials.get(_initials(text), ())
        longer = [line for line in candidates if _abbreviates(text, line)]
        return longer[0] if len(longer) == 1 else None

    def rival(self, text: str) -> str | None:
        """The line that gives the same setting another value."""
        key = self.rules.key_of(text)
        found = self._by_key.get(key) if key else None
        return None if found == text else found

    def inherits(self, text: str) -> bool:
        """Whether it is the line of a member, such as a neighbor, whose group has the same."""
        return self._for_the_group(text) in self.lines

    def heirs_of(self, text: str) -> list[str]:
        """For a group's line, the same lines of its members."""
        return self._heirs.get(text, [])

    def starting_with(self, words: str) -> list[str]:
        """In the order in which they are shown."""
        whole = _starting_with(self.sorted_lines, words)
        found = whole or [self._by_bare_text[bare] for bare in _starting_with(self._sorted_bare, words)]
        return sorted(found, key=self._positions.__getitem__) if len(found) > 1 else found

    def may_have(self, words: str) -> bool:
        """Whether a line starts with these words, or with longer ones that they stand for."""
        found = _starting_with(self._sorted_initials, _initials(words))
        return any(_may_start(words, line) for each in found for line in self._by_initials[each])

    def has_words_of(self, text: str) -> bool:
        """A `set` line with several values is shown as one line for each."""
        words = [word for word in text.split(" ") if word not in ("[", "]")]
        return self._words_by_start[tuple(words[:3])].issuperset(words)

    @cached_property
    def _by_bare_text(self) -> dict[str, str]:
        return {self._syntax.without_implied(line): line for line in self.lines if self._syntax.implied}

    @cached_property
    def _groups(self) -> dict[str, str]:
        found = (re.fullmatch(pattern, line) for pattern in self.rules.membership for line in self.lines)
        return {match[1]: match[2] for match in found if match}

    def _for_the_group(self, text: str) -> str:
        return " ".join(self._groups.get(word, word) for word in text.split(" "))

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        heirs = defaultdict(list)
        for line in self.lines if self._groups else ():
            if (text := self._for_the_group(line)) != line:
                heirs[text].append(line)
        return heirs

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {line: at for at, line in enumerate(self.lines)}

    @cached_property
    def sorted_lines(self) -> list[str]:
        return sorted(self.lines)

    @cached_property
    def _sorted_bare(self) -> list[str]:
        return sorted(self._by_bare_text)

    @cached_property
    def _sorted_initials(self) -> list[str]:
        return sorted(self._by_initials)

    @cached_property
    def _by_key(self) -> dict[str | None, str]:
        return {self.rules.key_of(line): line for line in self.lines}

    @cached_property
    def _by_initials(self) -> defaultdict[str, list[str]]:
        index = defaultdict(list)
        for line in self.lines:
            index[_initials(line)].append(line)
        return index

    @cached_property
    def _words_by_start(self) -> defaultdict[tuple[str, ...], set[str]]:
        index = defaultdict(set)
        for line in self.lines:
            words = line.split(" ")
            index[tuple(words[:3])].update(words)
        return index


class Configuration:
    def __init__(self, syntax: Syntax, sections: dict[Path, dict[str, str]]) -> None:
        self.syntax = syntax
        self.sections = {path: Section(path, syntax, lines) for path, lines in sections.items() if lines}

    @classmethod
    def parse(cls, units: Iterable[ConfigLine], syntax: Syntax) -> "Configuration":
        sections: defaultdict[Path, dict[str, str]] = defaultdict(dict)
        place = _by_keyword if syntax.style == "edit" else _by_indentation
        for path, text, unit in place(units, syntax):
            sections[path][text] = unit.line.strip()
        return cls(syntax, sections)

    def placed_in(self, path: Path) -> "Configuration":
        """What is shown from within a VDOM lacks the first sections of `path`, which lead into that."""
        top = self.section(()).lines
        depth = next((depth for depth, header in enumerate(path) if header in top), 0)
        if self.syntax.style != "edit" or not depth:
            return self
        return Configuration(
            self.syntax, {path[:depth] + at: each.lines for at, each in self.sections.items()}
        )

    def section(self, path: Path) -> Section:
        return self.sections.get(path) or Section(path, self.syntax, {})

    def within(self, path: Path) -> Iterator[Section]:
        """A section, and all that are under it."""
        if section := self.sections.get(path):
            yield section
            for inner in self.subsections.get(path, ()):
                yield from self.within(inner)

    @cached_property
    def subsections(self) -> dict[Path, list[Path]]:
        """By the section that they are in."""
        found = defaultdict(list)
        for path in filter(None, self.sections):
            found[path[:-1]].append(path)
        return found

    def form_of(self, path: Path, typed: str) -> tuple[Path, str]:
        """Where and how a line is shown. Each of the driver's forms is tried in turn, until one is."""
        section = self.section(path)
        if typed in section.lines or not matches(section.rules.forms, typed):
            return path, typed
        text = typed
        for pattern, form in section.rules.forms.items():
            if text in section.lines:
                break
            if found := re.fullmatch(pattern, text):
                *moves, text = (found.expand(part) for part in form)
                if moves:
                    return self.form_of(self._moved(path, moves), text)
        if text != typed and text not in section.lines and section.rules.is_verbatim(typed):
            return path, typed
        return path, text

    def _moved(self, path: Path, moves: list[str]) -> Path:
        for move in moves:
            if move == "/":
                path = ()
            elif move == "..":
                path = path[:-1]
            else:
                path = (*path, self.form_of(path, move)[1])
        return path


def _by_indentation(units: Iterable[ConfigLine], syntax: Syntax) -> Iterator[tuple[Path, str, ConfigLine]]:
    opened: list[tuple[int, Path]] = [(-1, ())]
    for unit in units:
        text = text_of(unit, syntax)
        if is_comment(text) or is_closer(text):
            continue
        indent = unit.indent
        while opened[-1][0] >= indent:
            opened.pop()
        path = opened[-1][1]
        yield path, text, unit
        opened.append((indent, (*path, text)))


def _by_keyword(units: Iterable[ConfigLine], syntax: Syntax) -> Iterator[tuple[Path, str, ConfigLine]]:
    """FortiOS does not indent what is in a VDOM, or the further lines of a value, which may be a script."""
    opened: list[tuple[int, str]] = []
    for unit in units:
        text = text_of(unit, syntax)
        if is_comment(text) or (opened and unit.indent < opened[-1][0]):
            continue
        if text == "end" and opened and opened[-1][1].startswith("edit "):
            opened.pop()
        if is_closer(text):
            del opened[-1:]
            continue
        yield tuple(header for _, header in opened), text, unit
        if text.startswith(("config ", "edit ")):
            opened.append((unit.indent, text))


def text_of(unit: ConfigLine, syntax: Syntax) -> str:
    """A block, such as a banner, is one line of the model."""
    return "\n".join([_normalised(unit.line, syntax), *unit.body])


def is_comment(text: str) -> bool:
    return text[:1] in ("", "!", "#")


def is_closer(text: str) -> bool:
    return text in _CLOSERS or (text.startswith("exit-") and " " not in text)


def _starting_with(ordered: list[str], words: str) -> list[str]:
    """The words alone, or with more after a space. "!" is the character that follows the space."""
    return ordered[bisect_left(ordered, words) : bisect_left(ordered, words + "!")]


def _normalised(line: str, syntax: Syntax) -> str:
    """The line without the differences that no appliance keeps."""
    if syntax.style != "indented":
        line = line.replace('"', "").replace("'", "")
    text = " ".join(line.split())
    return _IPV6.sub(_shortest, text) if ":" in text else text


def _shortest(found: re.Match[str]) -> str:
    try:
        return str(ipaddress.IPv6Address(found[0]))
    except ValueError:
        return found[0]


def _without_host_bits(text: str) -> str:
    """The line with the host's bits cleared in each prefix, as a route or a filter keeps it."""
    words = text.split(" ")
    for index, word in enumerate(words):
        if _NETWORK.fullmatch(word):
            with suppress(ValueError):
                words[index] = str(ipaddress.ip_network(word, strict=False))
    return " ".join(words)


def _initials(text: str) -> str:
    """What a line has in common with each of its abbreviations."""
    return _AFTER_INITIAL.sub("", text.lower())


def _abbreviates(text: str, whole: str) -> bool:
    """As `int Gi0/1` does `interface GigabitEthernet0/1`. A last word is mostly a name, and so is whole."""
    words, others = text.split(" "), whole.split(" ")
    is_cut_name = len(words) > 1 and words[-1] != others[-1] and not words[-1][-1].isdigit()
    return len(words) == len(others) and not is_cut_name and _may_start(text, whole)


def _may_start(text: str, whole: str) -> bool:
    """Whether `whole` starts with these words, or with longer ones that they stand for."""
    words, others = text.lower().split(" "), whole.lower().split(" ")
    return len(words) <= len(others) and all(map(_stands_for, words, others))


def _stands_for(word: str, whole: str) -> bool:
    number = word.lstrip(_LETTERS)
    return whole.startswith(word.removesuffix(number)) and number == whole.lstrip(_LETTERS)
