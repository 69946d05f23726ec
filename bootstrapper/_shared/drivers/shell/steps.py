"""Gives `DataFlow` a step's scripts, commands and files, with those of the job's other steps."""

import posixpath
import re
from contextlib import suppress
from typing import Any

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.quoting import SPECIAL
from bootstrapper._shared.drivers.shell.flow import DataFlow
from bootstrapper._shared.drivers.shell.hazards import check_subscripts
from bootstrapper._shared.drivers.shell.template import Template
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import files_of
from bootstrapper._shared.job.model import Call
from bootstrapper._shared.job.yaml_loader import Scalar
from bootstrapper._shared.rendering.filters import printed
from bootstrapper._shared.rendering.render import Piece, Scope
from bootstrapper._shared.rendering.template_text import TAG, strings_in, uses_in, written_out


def check_step(call: Call, given: Any, kind: type[Operation], scope: Scope) -> None:
    """`given` are the call's arguments, rendered."""
    flow = DataFlow()
    written = call.arguments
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
        scripts = [value for key, value in given.items() if kind.styles.get(key) == "command"]
        for script in scripts:
            template = Template.of_lines(strings_in(script))
            flow.add_script(_marked_script(flow, template))
            if flow.has_values:
                check_subscripts(template, _add_other_steps(flow, call, scope))
    try:
        flow.check()
    except RecursionError:
        raise Mistake("the script is nested too deeply to tell where its values go") from None


def _marked_script(flow: DataFlow, template: Template) -> str:
    forms = []
    for index, value in enumerate(template.values):
        is_command = template.is_trusted_line(index) and not template.documents_around(index)
        forms.append(value.text if is_command else flow.marked([value]))
    return template.filled(forms)


def _add_program(flow: DataFlow, written: dict[Any, Any], scope: Scope) -> None:
    words = list(strings_in(scope.commands(written.get("command"), flow.marked)))
    if isinstance(variables := written.get("env"), dict):
        words[:0] = [f"{name}={_marked(flow, value, scope)}" for name, value in variables.items()]
    for name, value in scope.names["inputs"].items():
        if isinstance(value, str) and name not in scope.text_inputs | scope.secret_inputs:
            words.insert(0, f"BOOTSTRAPPER_INPUT_{name.upper()}={flow.marked([Piece(value, is_value=True)])}")
    flow.add_command(words)
    if isinstance(files := written.get("files"), dict):
        for name, content in files.items():
            flow.add_file(printed(scope.value(name)), _marked(flow, content, scope))


def _marked(flow: DataFlow, written: Any, scope: Scope) -> str:
    """Mark the values of an argument that is data, and so may have line breaks and control characters."""
    with suppress(Mistake):
        return "".join(strings_in(scope.commands(written, flow.marked)))
    return TAG.sub(lambda tag: _marked_tag(flow, tag[0], scope), "".join(written_out(written)))


def _marked_tag(flow: DataFlow, tag: str, scope: Scope) -> str:
    if not tag.startswith("{{"):
        return ""
    try:
        return "".join(strings_in(scope.commands(tag, flow.marked)))
    except Mistake:
        return flow.marked([Piece("\n", is_value=True)])


def _add_other_steps(flow: DataFlow, call: Call, scope: Scope) -> str:
    """Add the job's other steps, and return their scripts. Each step's values are checked on their own."""
    scripts = []
    steps = scope.job.steps if scope.job else ()
    others = [other for step in steps for other in step.calls if other is not call]
    for other in others:
        written = other.arguments
        if other.operation == "put" and isinstance(written, dict):
            content = _outline(written.get("content"), scope) or _declared_text(written.get("file"), scope)
            flow.add_file(_outline(written.get("path"), scope), content)
        elif other.operation in ("run", "dialog", "config"):
            if isinstance(written, dict):
                written = [written.get("command"), written.get("lines")]
            scripts.append(_outline(written, scope))
            flow.add_script(scripts[-1])
    return "\n".join(scripts)


def _declared_text(name: object, scope: Scope) -> str:
    """That of one of the job's files, which may be a script that another step gives values to."""
    with suppress(Mistake):
        if isinstance(name, str):
            return files_of(name).text(posixpath.normpath(printed(scope.value(name))))
    return ""


def _outline(written: Any, scope: Scope) -> str:
    """The text with the values that are plain and known by now, since they may be the names of files."""

    def plain(found: re.Match[str]) -> str:
        tag = Scalar.at(found[0], next(strings_in(written)))
        if not tag.startswith("{{"):
            return ""
        with suppress(Mistake):
            uses = list(uses_in(tag))
            if uses and all(use.root == "files" for use in uses):
                return printed(scope.value(tag))
            if not any(map(scope.is_secret, uses)):
                return SPECIAL.sub("_", printed(scope.value(tag)))
        return "_"

    return TAG.sub(plain, "\n".join(written_out(written)))
