"""Says whether a configuration has what one statement asks for."""

from enum import Enum, auto

from bootstrapper._shared.drivers.configuration.shown import Configuration, Section
from bootstrapper._shared.drivers.configuration.statements import Statement


class Verdict(Enum):
    HOLDS = auto()
    # The line is shown in what seems another spelling, or what it negates is not shown.
    LIKELY = auto()
    # It is not shown, but the appliance may have it all the same.
    UNKNOWN = auto()
    MISSING = auto()


def verdict_on(statement: Statement, shown: Configuration) -> Verdict:
    section = shown.section(statement.section)
    if statement.negated:
        return _of_negation(statement, section, shown)
    return _of_setting(statement.text, section, shown)


def removed_by(statement: Statement, shown: Configuration) -> list[tuple[Section, str]]:
    """The lines that a negation takes away. `no neighbor X` also reaches into each address family."""
    sections = shown.within(statement.section) if statement.section else [shown.section(())]
    found = []
    for section in sections:
        lines = section.starting_with(statement.text) or section.starting_with(f"set {statement.text}")
        found += [(section, line) for line in lines]
        if shown.syntax.style == "edit":
            break
    return found


def _of_setting(text: str, section: Section, shown: Configuration) -> Verdict:
    syntax, rules = shown.syntax, section.rules
    if section.find(text):
        return Verdict.HOLDS
    if f"{syntax.negation} {text}" in section.lines:
        return Verdict.MISSING
    if section.alike(text):
        return Verdict.LIKELY
    if rival := section.rival(text):
        key = rules.key_of(text)
        is_one_word = rival.rpartition(" ")[0] == key == text.rpartition(" ")[0]
        is_sure = is_one_word or rules.is_verbatim(text) or rules.is_default(text)
        return Verdict.MISSING if is_sure else Verdict.UNKNOWN
    if rules.is_default(text) or section.inherits(text):
        return Verdict.HOLDS
    # A line that is typed in a section may be shown in a part of it, such as an address family.
    may_move = section.path and syntax.style == "indented" and not rules.knows(text)
    if may_move and any(text in inner.lines for inner in shown.within(section.path)):
        return Verdict.LIKELY
    # A list ignores an entry that it already has under another number.
    if section.find(syntax.without_implied(text)):
        return Verdict.UNKNOWN
    if syntax.style == "set" and section.has_words_of(text):
        return Verdict.UNKNOWN
    # A driver that names no such lines has an appliance that shows them all.
    if rules.is_verbatim(text) or not syntax.rules.verbatim:
        return Verdict.MISSING
    return Verdict.UNKNOWN


def _of_negation(statement: Statement, section: Section, shown: Configuration) -> Verdict:
    text, rules = statement.text, section.rules
    negation = f"{shown.syntax.negation} {text}"
    if negation in section.lines:
        return Verdict.HOLDS
    if removed_by(statement, shown):
        return Verdict.MISSING
    if section.rival(text) or section.alike(text):
        return Verdict.UNKNOWN
    if rules.is_default(negation) or rules.key_of(text) == text:
        return Verdict.HOLDS
    is_switch = not rules.is_section(text) and rules.key_of(text) is None
    if is_switch and rules.is_default(text):
        return Verdict.MISSING
    if rules.is_verbatim(text):
        return Verdict.HOLDS
    if section.may_have(text):
        return Verdict.UNKNOWN
    return Verdict.LIKELY
