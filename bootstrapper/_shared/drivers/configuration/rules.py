"""What a driver knows of how its appliance shows the lines that it has taken."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.values import Pattern, to_pattern

# The lines that open each section, from the top down.
Path = tuple[str, ...]


class Rules(Model, frozen=True, kw_only=True):
    """For the lines of one section. Each pattern matches a whole line.

    They are not of type Pattern: most runs need none, and compiling all would slow each start.
    """

    # Shown as they were typed for as long as they are in force, so their absence is proof.
    verbatim: tuple[str, ...] = ()
    # In force unless another line says otherwise, and then not shown.
    defaults: tuple[str, ...] = ()
    # The first words of settings that have one value, which a new one replaces.
    single: tuple[str, ...] = ()
    # Their order matters, and no number gives it.
    ordered: tuple[str, ...] = ()
    # Another way in which a line may be shown: the sections that it moves to, and then the line.
    forms: dict[str, tuple[str, ...]] = {}
    # A line that makes its first group a member of its second. A member has its group's lines, unshown.
    membership: tuple[str, ...] = ()
    sections: dict[str, "Rules"] = {}
    # These rules also hold in every section below.
    inherited: bool = False

    def check(self) -> None:
        for pattern in (*self.verbatim, *self.defaults, *self.single, *self.ordered, *self.sections):
            to_pattern(pattern)
        for pattern in self.membership:
            if re.compile(to_pattern(pattern)).groups != 2:
                raise Mistake("'membership' needs two groups: the member's name, and its group's", pattern)
        for pattern, templates in self.forms.items():
            if not templates:
                raise Mistake(f"`{pattern}` needs a line to follow it", pattern)
            _check_templates(pattern, templates)
        for rules in self.sections.values():
            rules.check()

    def under(self, path: Path) -> "Rules":
        if not path or self.inherited:
            return self
        found = whole_match(self.sections, path[0])
        return self.sections[found.re.pattern].under(path[1:]) if found else Rules()

    def is_verbatim(self, text: str) -> bool:
        return matches(self.verbatim, text)

    def is_default(self, text: str) -> bool:
        return matches(self.defaults, text)

    def is_section(self, text: str) -> bool:
        return matches(self.sections, text)

    def knows(self, text: str) -> bool:
        patterns = (*self.verbatim, *self.defaults, *self.forms, *self.sections)
        return matches(patterns, text) or self.key_of(text) is not None

    def key_of(self, text: str) -> str | None:
        """The words before the value, of a setting that has only one."""
        for pattern in _compiled(self.single, "(?:{})(?= |$)"):
            if found := pattern.match(text):
                return found[0]
        return None


class EnsureRules(Model, frozen=True, kw_only=True):
    """What `ensure` must know beyond `rules`. Each pattern matches a whole line, in any section."""

    # Taken, and then shown in another form or not at all, as a password is.
    unseen: tuple[str, ...] = ()
    # For settings that have one value, where that is not their last words: what tells one from another.
    keys: dict[str, str] = {}
    # The command that removes a line, where that is not the line with the negation before it.
    removals: dict[str, str] = {}
    # The first words of the other lines that go when this one is removed.
    takes: dict[str, tuple[str, ...]] = {}
    # Entries that go to the end of their list. The first group is the list's name.
    appended: tuple[str, ...] = ()
    # Lines that a new value of the same setting would be refused by, or merged into.
    removed_first: tuple[str, ...] = ()
    # How a line is typed, where it cannot be as it is shown. A blank means that it cannot be at all.
    typed: dict[str, str] = {}
    # Lines that the appliance makes and removes by itself. They are left out of each reading.
    automatic: tuple[str, ...] = ()
    # A line at the top that stands for several, by the numbers in its first group: 1,10-12.
    ranges: str | None = None
    # In the `set` style, the nodes that are not deleted to withdraw what is under them.
    never_deleted: tuple[str, ...] = ()
    # A refusal which means that another line has to be removed first.
    in_the_way: str = r"(?i)already|\bfirst\b|\bbefore\b|conflict|overlap|\bexists\b|in use|cannot|duplicate"

    def check(self) -> None:
        for pattern in (*self.unseen, *self.removed_first, *self.automatic, *self.never_deleted):
            to_pattern(pattern)
        to_pattern(self.in_the_way)
        if self.ranges and not re.compile(to_pattern(self.ranges)).groups:
            raise Mistake("'ranges' needs a group around the numbers", self.ranges)
        for pattern in self.appended:
            if not re.compile(to_pattern(pattern)).groups:
                raise Mistake("'appended' needs a group around the name of the list", pattern)
        for pattern, template in (*self.keys.items(), *self.removals.items(), *self.typed.items()):
            _check_templates(pattern, [template])
        for pattern, templates in self.takes.items():
            _check_templates(pattern, templates)


def _check_templates(pattern: str, templates: Iterable[str]) -> None:
    try:
        for template in templates:
            re.sub(to_pattern(pattern), template, "")
    except (re.error, IndexError) as error:
        raise Mistake(f"what follows `{pattern}` cannot be made from it: {error}", pattern) from None


class Syntax(Model, frozen=True, kw_only=True):
    """The part of a driver's `config` that the model reads."""

    style: Literal["indented", "set", "edit"] = "indented"
    negation: str = "no"
    # A part of a line that the appliance fills in, and that a job need not write.
    implied: Pattern | None = None
    rules: Rules = Rules()

    def without_implied(self, text: str) -> str:
        return re.sub(self.implied, "", text) if self.implied else text


def matches(patterns: Iterable[str], text: str) -> bool:
    return whole_match(patterns, text) is not None


def whole_match(patterns: Iterable[str], text: str) -> re.Match[str] | None:
    for pattern in _compiled(tuple(patterns)):
        if found := pattern.fullmatch(text):
            return found
    return None


@cache
def _compiled(patterns: tuple[str, ...], form: str = "{}") -> list[re.Pattern[str]]:
    return [re.compile(form.format(pattern)) for pattern in patterns]
