"""`--inputs`: a map of inputs in YAML or JSON, which may be a file of Ansible's variables."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._control.runs.ansible_values import VariableReader
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import unquoted, yaml_loader
from bootstrapper._shared.job.headings import Extras
from bootstrapper._shared.job.inputs import convert_given
from bootstrapper._shared.job.model import Job


@dataclass(frozen=True)
class FileInputs:
    values: dict[str, Any] = field(default_factory=dict)
    # By input. One counts only where nothing else gives that input.
    faults: dict[str, Mistake] = field(default_factory=dict)


def read_inputs_file(text: str, job: Job, extras: Extras) -> FileInputs:
    tree, lines, is_json = _parse(text)
    found = FileInputs()
    for key, value in tree.items():
        name, line = str(key), lines[key]
        if name not in job.inputs:
            if unquoted.is_null(value) and not {":", "="}.isdisjoint(name):  # It may hold a password.
                raise Mistake("a key needs ': ' between it and its value", line=line)
            extras.add(name, job, line)
        elif not unquoted.is_null(value):
            try:
                # JSON with just the job's inputs was written for this job, so its braces are text.
                given = value if is_json and not extras.are_ignored else _without_templates(name, value)
                convert_given(job, {name: given})
                found.values[name] = given
            except Mistake as mistake:
                found.faults[name] = Mistake(mistake.reason, line=line)
    return found


def _parse(text: str) -> tuple[dict[str, Any], dict[str, int], bool]:
    """The map, the line of each key, and whether it is JSON."""
    text = yaml_loader.with_plain_lines(text)
    if text.startswith("$ANSIBLE_VAULT;"):
        advice = "give the output of 'ansible-vault view FILE' to '--inputs -'"
        raise Mistake(f"the file is encrypted by Ansible Vault; {advice}")
    if text.lstrip().startswith("{"):
        with suppress(Mistake):
            return yaml_loader.parse_json(text), yaml_loader.lines_of_keys(text), True
    if text.lstrip().startswith(("{", "//", "/*")):
        text = yaml_loader.plain_json(text)
    tree = yaml_loader.parse(text, has_ansible_tags=True)
    if not isinstance(tree, dict) or not all(hasattr(key, "line") for key in tree):
        advice = "; a list of rows goes to --each" if isinstance(tree, list) else ""
        reason = f"expected a map of inputs such as 'mtu: 1500', not {yaml_loader.kind_of(tree)}{advice}"
        raise Mistake(reason, tree)
    return tree, {key: key.line for key in tree}, False


def _without_templates(name: str, value: Any) -> Any:
    """No reference is followed: in Ansible, a host may have its own value for what is referred to."""
    try:
        return VariableReader({}, (), is_secret=False).read(value)
    except Mistake as mistake:
        raise mistake.within(f"input '{name}'") from None
