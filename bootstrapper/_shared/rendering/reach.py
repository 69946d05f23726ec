"""Follows a template into every file that it may include or import, without rendering any.

All that reads templates before they are rendered goes through here, and so sees those files.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import FileTexts
from bootstrapper._shared.rendering.sandbox import Compiled, compile_file
from bootstrapper._shared.rendering.uses import Reference, Use

# A file counts as reading the job's own, even if its includer has given the name another meaning.
_OF_THE_JOB = frozenset(("inputs", "previous", "secrets", "captured", "files"))


@dataclass(frozen=True)
class Reach:
    # The template's own, and then those of its files.
    uses: tuple[Use, ...]
    # The names of the files that it may render.
    files: tuple[str, ...]
    has_macros: bool


@dataclass(frozen=True)
class _Way:
    """What holds in a file, by whichever way it is reached."""

    local_names: frozenset[str] = frozenset()
    is_in_macro: bool = False
    is_certain: bool = True

    def through(self, reference: Reference) -> "_Way":
        return _Way(
            self.local_names | reference.local_names,
            self.is_in_macro or reference.is_in_macro,
            self.is_certain and reference.end is None,
        )

    def joined(self, other: "_Way") -> "_Way":
        return _Way(
            self.local_names & other.local_names,
            self.is_in_macro or other.is_in_macro,
            self.is_certain or other.is_certain,
        )


def reach_of(template: Compiled, files: FileTexts) -> Reach:
    if not template.references:
        return Reach(template.uses, (), template.has_macros)
    return _follow(template, files)


@lru_cache(maxsize=256)
def _follow(template: Compiled, files: FileTexts) -> Reach:
    reached: dict[str, tuple[Compiled, _Way]] = {}
    waiting: dict[str | None, tuple[Compiled, _Way]] = {None: (template, _Way())}
    while waiting:
        includer, way_there = waiting.pop(next(iter(waiting)))
        for reference in includer.references:
            for name, included in _files_named(reference, includer, way_there, files):
                way = way_there.through(reference)
                if name in reached:
                    way = way.joined(reached[name][1])
                if reached.get(name) != (included, way):
                    reached[name] = waiting[name] = included, way
    uses = list(template.uses)
    for name, (included, way) in reached.items():
        for use in included.uses:
            if use.root in _OF_THE_JOB or use.root not in way.local_names:
                is_alone = use.is_alone and not way.is_in_macro
                uses.append(replace(use, file=name, is_alone=is_alone, is_certain=way.is_certain))
    has_macros = template.has_macros or any(included.has_macros for included, _ in reached.values())
    return Reach(tuple(uses), tuple(reached), has_macros)


def _files_named(
    reference: Reference, includer: Compiled, way: _Way, files: FileTexts
) -> Iterator[tuple[str, Compiled]]:
    """A file that only a computed name leads to may be no template. It fails if it is chosen."""
    names = list(filter(reference.matches, files.files))
    if way.is_certain and not (names or reference.may_be_missing):
        shown = reference.start if reference.end is None else f"{reference.start}*{reference.end}"
        mistake = files.undeclared(shown)
        mistake.file, mistake.line = includer.template.name, reference.line
        raise mistake
    for name in names:
        try:
            yield name, compile_file(name, files)
        except Mistake:
            if way.is_certain and reference.end is None:
                raise
