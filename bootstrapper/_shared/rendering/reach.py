"""Follows a template into every file that it may include or import, without rendering any.

All that reads templates before they are rendered goes through here, and so sees those files.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import FileTexts
from bootstrapper._shared.rendering.compiler import Compiled, compile_file
from bootstrapper._shared.rendering.uses import Reference, Use

# A file counts as reading the job's own, even if its includer has given the name another meaning.
_OF_THE_JOB = frozenset(("inputs", "previous", "secrets", "captured", "files"))
_GIVEN = _OF_THE_JOB | {"action", "item", "reply"}


@dataclass(frozen=True)
class Reach:
    # The template's own, and then those of its files.
    uses: tuple[Use, ...]
    # The names of the files that it may render.
    files: tuple[str, ...]
    has_macros: bool
    changes_values: bool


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
        return Reach(template.uses, (), template.has_macros, template.changes_values)
    return _follow(template, files)


@lru_cache(maxsize=256)
def _follow(template: Compiled, files: FileTexts) -> Reach:
    reached: dict[Compiled, _Way] = {}
    waiting = {template: _Way()}
    while waiting:
        includer = next(iter(waiting))
        way_there = waiting.pop(includer)
        for reference in includer.references:
            for included in _files_named(reference, includer, way_there, files):
                way = way_there.through(reference)
                if included in reached:
                    way = way.joined(reached[included])
                if reached.get(included) != way:
                    reached[included] = waiting[included] = way
    uses = list(template.uses)
    for included, way in reached.items():
        # A role's template takes an unknown name for one that is not set, and would leave its lines out.
        is_certain = way.is_certain or bool(included.search_path)
        for use in _uses_of_file(included, way, files):
            is_alone = use.is_alone and not way.is_in_macro
            uses.append(replace(use, file=included.template.name, is_alone=is_alone, is_certain=is_certain))
    templates = [template, *reached]
    return Reach(
        tuple(uses),
        tuple(dict.fromkeys(str(included.template.name) for included in reached)),
        any(each.has_macros for each in templates),
        any(each.changes_values for each in templates),
    )


def _uses_of_file(included: Compiled, way: _Way, files: FileTexts) -> Iterator[Use]:
    for use in included.bare_names:
        if variable := files.variables.get(use.root):
            yield replace(use, root=variable.root, key=variable.key)
    for use in included.uses:
        # In a role's template, an input hides one of the job's own names.
        is_hidden = use.root in files.variables and (included.search_path or use.root not in _GIVEN)
        if not is_hidden and (use.root in _OF_THE_JOB or use.root not in way.local_names):
            yield use


def _files_named(reference: Reference, includer: Compiled, way: _Way, files: FileTexts) -> Iterator[Compiled]:
    """A file that only a computed name leads to may be no template. It fails if it is chosen."""
    names = reference.names_among(files.files)
    if way.is_certain and not (names or reference.may_be_missing):
        shown = reference.start if reference.end is None else f"{reference.start}*{reference.end}"
        mistake = files.undeclared(shown)
        mistake.file, mistake.line = includer.template.name, reference.line
        raise mistake
    for name in names:
        try:
            yield compile_file(name, files, reference.search_path_in(name))
        except Mistake:
            if way.is_certain and reference.end is None:
                raise
