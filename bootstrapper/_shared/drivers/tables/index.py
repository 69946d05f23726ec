"""Finds the templates that ntc-templates has for a command.

TextFSM's own reader of the index compiles every platform's rows, and takes `show ip rip` for `show ip r`.
"""

import re
from functools import cache
from importlib.resources import files

from bootstrapper._shared.errors import Mistake

OWN_TEMPLATE = "name a template of your own in 'textfsm'"

# It turns a pager off, and leaves the output as it is.
_NO_PAGER = re.compile(r" ?\| ?no-more$")
_FILTER_OR_SECOND_COMMAND = re.compile(r"[|;&<>`]|\$\(")


def templates_for(platform: str, command: str) -> list[str]:
    """Their names. Any after the first add columns to its rows."""
    command = _NO_PAGER.sub("", " ".join(command.split()))
    for names, pattern in _rows_of(platform):
        found = pattern.match(command)
        if not (found and _ends_with_word(found, names[0])):
            continue
        if _FILTER_OR_SECOND_COMMAND.search(command, found.end()):
            reason = f"'reply.table' needs the whole output of one command, and `{command}` may give another"
            raise Mistake(f"{reason}; choose rows with 'selectattr', or {OWN_TEMPLATE}")
        return names
    raise Mistake(f"ntc-templates has no template for `{command}` on {platform}; {OWN_TEMPLATE}")


def has_platform(platform: str) -> bool:
    return bool(_rows_of(platform))


def read_template(name: str) -> str:
    return (files("ntc_templates") / "templates" / name).read_text(encoding="utf-8")


@cache
def _rows_of(platform: str) -> list[tuple[list[str], re.Pattern[str]]]:
    lines = [line for line in read_template("index").splitlines() if line.strip() and line[0] != "#"]
    rows = []
    for line in lines[1:]:
        names, _, platforms, command = (field.strip() for field in line.split(",", 3))
        if re.match(platforms, platform):
            rows.append((names.split(":"), re.compile(re.sub(r"\[\[(.+?)\]\]", _any_start, command))))
    return rows


def _any_start(ending: re.Match[str]) -> str:
    """In `sh[[ow]]`, the word may end after any of the letters in brackets."""
    return "".join(f"(?:{letter}" for letter in ending[1]) + ")?" * len(ending[1])


def _ends_with_word(found: re.Match[str], template: str) -> bool:
    """A row may also stop short of the end of a word that the template's name has."""
    start, rest = re.search(r"[\w-]*$", found[0]), re.match(r"[\w-]*", found.string[found.end() :])
    if not (start and start[0] and rest and rest[0]):
        return True
    word = start[0] + rest[0]
    named = template.removesuffix(".textfsm").split("_")
    return any(each.startswith(word.removesuffix("s")) for each in named)
