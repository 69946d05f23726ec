"""Gives `Flow` a step's scripts, commands and files, with those of the job's other steps."""

import re
from contextlib import suppress
from typing import Any

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.quoting import SPECIAL, Piece
from bootstrapper._shared.drivers.shell.flow import Flow
from bootstrapper._shared.drivers.shell.hazards import check_subscripts
from bootstrapper._shared.drivers.shell.template import Template
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Call
from bootstrapper._shared.rendering.filters import printed
from bootstrapper._shared.rendering.render import Scope, strings_in, uses_in

_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)


def check_step(call: Call, given: Any, kind: type[Operation], scope: Scope) -> None:
    """`given` are the call's arguments, rendered."""
    flow, written = Flow(), call.arguments
    if not isinstance(given, dict):
        given, written = {kind.shorthand: given}, {kind.shorthand: written}
    if "public" in kind.styles.values():
        if isinstance(written, dict):
            _add_program(flow, written, scope)
    elif "content" in kind.styles:
        if isinstance(written, dict) and "content" in written:
            content = _marked(flow, written["content"], scope)
            is_program = bool(re.fullmatch(r"\d?[1357]\d\d", str(given.get("mode"))))
            flow.add_file(str(given.get("path")), content, is_program=is_program)
            if flow.has_values:
                _add_other_steps(flow, call, scope)
    else:
        for key in (key for key in given if kind.styles.get(key) == "command"):
            template = Template.of_lines(strings_in(given[key]))
            flow.add_script(flow.marked(_with_commands(template)))
            if flow.has_values:
                check_subscripts(template, _add_other_steps(flow, call, scope))
    try:
        flow.check()
    except RecursionError:
        raise Mistake("the script is nested too deeply to tell where its values go") from None


def _with_commands(template: Template) -> list[Piece]:
    pieces = [Piece(template.texts[0])]
    for index, value in enumerate(template.values):
        is_command = value.is_trusted and template.is_alone(index) and not template.documents_around(index)
        pieces += [Piece(value.text) if is_command else value, Piece(template.texts[index + 1])]
    return pieces


def _add_program(flow: Flow, written: dict[Any, Any], scope: Scope) -> None:
    variables, files = written.get("env"), written.get("files")
    words = list(strings_in(scope.commands(written.get("command"), flow.marked)))
    if isinstance(variables, dict):
        words[:0] = [f"{name}={_marked(flow, value, scope)}" for name, value in variables.items()]
    for name, value in scope.names["inputs"].items():
        if isinstance(value, str) and name not in scope.text_inputs | scope.secret_inputs:
            words.insert(0, f"BOOTSTRAPPER_INPUT_{name.upper()}={flow.marked([Piece(value, is_value=True)])}")
    flow.add_command(words)
    for name, content in files.items() if isinstance(files, dict) else ():
        flow.add_file(printed(scope.value(name)), _marked(flow, content, scope))


def _marked(flow: Flow, written: Any, scope: Scope) -> str:
    """For an argument that is data, whose values may have line breaks and control characters."""
    with suppress(Mistake):
        return "".join(strings_in(scope.commands(written, flow.marked)))
    return _TAG.sub(lambda tag: _marked_tag(flow, tag[0], scope), "".join(strings_in(written)))


def _marked_tag(flow: Flow, tag: str, scope: Scope) -> str:
    if not tag.startswith("{{"):
        return ""
    try:
        return "".join(strings_in(scope.commands(tag, flow.marked)))
    except Mistake:
        return flow.marked([Piece("\n", is_value=True)])


def _add_other_steps(flow: Flow, call: Call, scope: Scope) -> str:
    """Returns their scripts. Their own values are checked in their turn."""
    scripts = []
    for step in scope.job.steps if scope.job else ():
        for other in filter(None, (step, step.unless)):
            if other is call:
                continue
            written = other.arguments
            if other.operation == "put" and isinstance(written, dict):
                flow.add_file(_outline(written.get("path"), scope), _outline(written.get("content"), scope))
            elif other.operation in ("run", "dialog", "config"):
                if isinstance(written, dict):
                    written = [written.get("command"), written.get("lines")]
                scripts.append(_outline(written, scope))
                flow.add_script(scripts[-1])
    return "\n".join(scripts)


def _outline(written: Any, scope: Scope) -> str:
    """With the values that are plain and known by now, since they may be the names of files."""

    def plain(tag: re.Match[str]) -> str:
        if not tag[0].startswith("{{"):
            return ""
        with suppress(Mistake):
            if not any(map(scope.is_secret, uses_in(tag[0]))):
                return SPECIAL.sub("_", printed(scope.value(tag[0])))
        return "_"

    return _TAG.sub(plain, "\n".join(strings_in(written)))
