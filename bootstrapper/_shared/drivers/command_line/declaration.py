"""Refuses a text for `ensure` that is no configuration, since it could not be read back or undone."""

import re
from collections.abc import Collection, Sequence

from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.command_line.config_spec import ConfigSpec
from bootstrapper._shared.drivers.configuration.shown import is_closer, is_comment
from bootstrapper._shared.errors import Mistake

_COMMAND = re.compile(
    r"(do|show|run|execute|diagnose) .*|conf(igure)? t(erm(inal)?)?|wr(ite)?( mem(ory)?)?|reload"
)
_SET_VERBS = ("set", "edit", "deactivate", "protect")
_EDIT_VERBS = ("config", "edit", "set")


def check_declaration(units: Sequence[ConfigLine], config: ConfigSpec, commands: Collection[str]) -> None:
    """`commands` are the driver's own, which a pasted session may hold."""
    lines = [(unit.number, " ".join(unit.line.split())) for unit in units]
    lines = [(number, text) for number, text in lines if not is_comment(text)]
    verbs = {"set": _SET_VERBS, "edit": _EDIT_VERBS}.get(config.style)
    for number, text in lines:
        if text in commands or _COMMAND.fullmatch(text):
            raise Mistake(f"line {number} is a command, and 'ensure' takes only configuration; leave it out")
        if config.adds_again and re.search(config.adds_again, text):
            raise Mistake(f"line {number} would make a new entry each time; give the entry its number")
        verb, _, rest = text.partition(" ")
        if verbs and not is_closer(text) and not (rest and verb in (*verbs, config.negation)):
            advice = f"write it as the appliance shows it, starting with {' or '.join(verbs[:3])}"
            raise Mistake(f"'ensure' cannot read line {number}; {advice}")
        if (
            verbs
            and text.replace("\\\\", "").replace('\\"', "").count('"') % 2
            and not _is_block(number, units)
        ):
            raise Mistake(f"line {number} leaves a quote open, and 'ensure' takes a value on one line")
    if config.style == "edit":
        _check_nesting(lines)


def _is_block(number: int, units: Sequence[ConfigLine]) -> bool:
    return any(unit.body for unit in units if unit.number == number)


def _check_nesting(lines: list[tuple[int, str]]) -> None:
    opened: list[tuple[int, str]] = []
    for number, text in lines:
        verb = text.partition(" ")[0]
        if verb == "end" and opened and opened[-1][1] == "edit":
            opened.pop()
        inside = opened[-1][1] if opened else None
        expected = {"end": "config", "next": "edit", "edit": "config"}.get(verb, inside)
        if verb != "config" and (inside is None or inside != expected):
            raise Mistake(f"line {number} has `{verb}` outside of any `{expected or 'config'}`")
        if verb in ("config", "edit"):
            opened.append((number, verb))
        elif verb in ("end", "next"):
            opened.pop()
    if opened:
        raise Mistake(f"line {opened[0][0]} opens a `config` that no `end` closes")
