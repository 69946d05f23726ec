"""What is particular to the template of an Ansible role, which a job reads by `lookup('template', NAME)`.

Such a template, and all that it includes, is compiled with a search path. The job's own have none.
"""

import posixpath
import re
from functools import cache
from typing import Any

from jinja2 import Environment, nodes

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.job.values import to_boolean

# The folders in which a file's name is looked for, each with its slash.
SearchPath = tuple[str, ...]

OF_A_PLAYBOOK: SearchPath = ("templates/", "")
ANSIBLE_MANAGED = "Ansible managed"

_HEADER = "#jinja2:"
_OPTIONS = ("trim_blocks", "lstrip_blocks", "keep_trailing_newline")


def search_path_of(name: str) -> SearchPath:
    """The role's folders, the job's, and the template's own, in Ansible's order."""
    own = name.rpartition("/")[0] + "/" if "/" in name else ""
    role = re.match(r"(.*/)templates/", name)
    of_role = (role[0], role[1]) if role else ()
    return tuple(dict.fromkeys((*of_role, *OF_A_PLAYBOOK, own)))


def candidates(name: str, search_path: SearchPath) -> list[str]:
    """The files that `name` may mean, the first choice first."""
    return [posixpath.normpath(folder + name) for folder in search_path] or [name]


def is_lookup(node: nodes.Node) -> bool:
    match node:
        case nodes.Call(node=nodes.Name(name="lookup"), args=[nodes.Const(value=plugin), *_]):
            return plugin in ("template", "ansible.builtin.template")
    return False


def looked_up(call: nodes.Call) -> nodes.Expr:
    if len(call.args) != 2 or call.kwargs or call.dyn_args or call.dyn_kwargs:
        raise Mistake("lookup('template', NAME) takes one name, and no options", line=call.lineno)
    return call.args[1]


def parse(source: str, usual: Environment) -> nodes.Template:
    """A first line such as `#jinja2: lstrip_blocks: True` sets options."""
    options = {"trim_blocks": True, "keep_trailing_newline": False}
    if not source.startswith(_HEADER):
        return _with_options(usual, **options).parse(source)
    header, line_break, rest = source.removeprefix(_HEADER).partition("\n")
    for pair in filter(str.strip, header.split(",")):
        key, _, value = (part.strip(" \t'\"") for part in pair.partition(":"))
        if key not in _OPTIONS:
            raise Mistake(unknown("option of '#jinja2:'", key, _OPTIONS).reason, line=1)
        options[key] = to_boolean(value)
    # The header's line break keeps the numbers of the lines, and is then taken out.
    tree = _with_options(usual, **options).parse(line_break + rest)
    match tree.body:
        case [nodes.Output(nodes=[nodes.TemplateData() as first, *_]), *_]:
            first.data = first.data.removeprefix("\n")
    return tree


@cache
def _with_options(usual: Environment, **options: Any) -> Environment:
    return usual.overlay(**options)


def with_last_line_breaks(text: str, source: str) -> str:
    """The text ends in at least as many as its template does."""
    wanted, present = (len(each) - len(each.rstrip("\n")) for each in (source, text))
    return text + "\n" * (wanted - present)


def as_ansible_prints(value: Any) -> Any:
    meaning = meaning_of(value)
    if meaning is None:
        return ""
    return str(meaning) if isinstance(meaning, bool) else value
