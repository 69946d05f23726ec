"""Reads the output of `ansible-inventory --list` as rows, and recognises what is given in its place."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import Any

from bootstrapper._control.runs.ansible_values import VariableReader
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.headings import Extras, Headings
from bootstrapper._shared.job.hostvars import HOSTVARS, WITHHELD
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.rows import as_name
from bootstrapper._shared.job.values import CONTROL
from bootstrapper._shared.job.yaml_loader import UNSAFE, parse_json
from bootstrapper._shared.rendering.template_text import written_out

log = logging.getLogger(__name__)

# With `groups` or `hostvars`, the work grows with the square of their number.
MAX_HOSTS_IN_VIEW = 500

_LIST = "'ansible-inventory -i INVENTORY --list'"
_NOISE = re.compile(r"^(\x1b\[[0-9;]*m)*(\[(DEPRECATION )?WARNING\]|\[ERROR\]|ERROR!)", re.MULTILINE)
_LINE = re.compile(r"^[ \t]*(?!---|[#;])(\S.*)", re.MULTILINE)
_INI_HOST = re.compile(r"\w[\w.:\[\]-]*")
_INI_LINE = re.compile(r"\[[A-Za-z_][\w.-]*(:vars|:children)?\]\s*([#;].*)?|[\w.:\[\]-]+\s+\w+=.*")
_YAML_GROUP = re.compile(r"""[{\s"']*[\w.-]+["']?:[\s{"']+(hosts|children|vars)["']?:|plugin: |@all:""")
_LOOP_OVER_MAP = re.compile(r"\.(items|keys|values)\(|dict2items")


@dataclass(frozen=True)
class Inventory:
    # In Ansible's order.
    rows: list[GivenRow]
    # Each group's hosts, with those of its children.
    groups: dict[str, list[str]]


def is_listing(text: str) -> bool:
    if re.match(r"\s*(#.*\n\s*|---\s*)*(\[\s*\{|-\s)", text):
        return False
    return bool(re.search(r'"_meta"\s*:\s*\{', text))


def refuse_other_forms(text: str, job: Job) -> None:
    """An inventory's source lacks what group_vars and host_vars add, and only Ansible can merge those."""
    lines = [found[1].strip() for found in islice(_LINE.finditer(text), 200)]
    is_heading = lines and not lines[0].startswith("[") and Headings(job, Extras()).input_of(lines[0])
    if not lines or is_heading:
        return
    if _NOISE.match(lines[0]):
        raise Mistake("this is a message from Ansible, and no inventory", line=1)
    after_hosts = next((line for line in lines if not _INI_HOST.fullmatch(line)), "")
    if _INI_LINE.fullmatch(after_hosts) or _YAML_GROUP.match(" ".join(lines[:3])):
        advice = f"give the output of {_LIST}, without --yaml, --toml or --export"
        raise Mistake(f"this is an Ansible inventory, but not as JSON with each host's variables; {advice}")


def read_inventory(text: str, job: Job) -> Inventory:
    tree = _parse(text)
    variables = _member(_member(tree, "_meta", dict), "hostvars", dict)
    groups = _groups({name: group for name, group in tree.items() if name != "_meta"})
    names = dict.fromkeys([*groups.get("all", []), *(host for own in groups.values() for host in own)])
    names |= dict.fromkeys(variables)
    if not names:
        raise Mistake("the inventory has no hosts; see whether ansible-inventory could read its -i")
    group_names = defaultdict(list)
    for group in sorted(groups.keys() - {"all"}):
        for name in groups[group]:
            group_names[name].append(group)
    hosts = {name: _Host(name, _member(variables, name, dict), group_names[name], job) for name in names}
    views = _views_of_all(hosts, groups, job)
    rows, overruled, with_maps = [], set(), set()
    for host in hosts.values():
        row = host.row()
        with_maps |= {name for name, value in row.items() if _has_map(value)}
        row.update(views)
        rows.append(row)
        overruled |= host.overruled(row)
    for name, source in sorted(overruled):
        log.info("the inventory's variable '%s' is ignored, since %s gives that input", name, source)
    if with_maps and _loops_over_map(job):
        log.info(
            "ansible-inventory has sorted the keys of the maps in %s; where their order matters, use a list",
            ", ".join(sorted(with_maps)),
        )
    return Inventory(rows, {group: list(map(_row_name, own)) for group, own in groups.items()})


def _has_map(value: Any) -> bool:
    """One of several keys, at any depth."""
    if isinstance(value, dict):
        return len(value) > 1 or _has_map(list(value.values()))
    return isinstance(value, list) and any(map(_has_map, value))


def _loops_over_map(job: Job) -> bool:
    templates = [(step.arguments, step.for_each) for step in job.steps]
    return any(map(_LOOP_OVER_MAP.search, written_out(templates)))


def _parse(text: str) -> Any:
    try:
        return parse_json(text)
    except Mistake as mistake:
        noise = _NOISE.search(text)
        if not noise and text.lstrip().startswith("{"):
            raise
        line = text.count("\n", 0, noise.start()) + 1 if noise else mistake.line
        advice = "remove it; if it is a warning from Ansible, leave out '2>&1'"
        raise Mistake(f"this line is no part of the inventory's JSON; {advice}", line=line) from None


def _member(tree: Any, key: str, kind: type) -> Any:
    """Ansible leaves out what is empty."""
    if isinstance(tree, dict) and isinstance(member := tree.get(key) or kind(), kind):
        return member
    raise _malformed(key)


def _names(group: Any, key: str) -> list[str]:
    names = [each.get(UNSAFE) if isinstance(each, dict) else each for each in _member(group, key, list)]
    if not all(isinstance(name, str) and name.strip() for name in names):
        raise _malformed(key)
    return list(map(str, names))


def _malformed(key: str) -> Mistake:
    return Mistake(f"{key[:80]!r} is not as {_LIST} writes it")


def _groups(listed: dict[str, Any]) -> dict[str, list[str]]:
    for name, group in listed.items():
        if not isinstance(group, dict) or not group.keys() <= {"hosts", "children", "vars"}:
            raise _malformed(name)
        if group.get("vars"):
            raise Mistake(
                f"group {name[:80]!r} has variables that its hosts have not been given; "
                f"give the output of {_LIST}, without --export"
            )
    hosts = {name: _names(group, "hosts") for name, group in listed.items()}
    children = {name: _names(group, "children") for name, group in listed.items()}
    groups = {}
    for name in dict.fromkeys([*listed, *(child for own in children.values() for child in own)]):
        family, seen = [name], {name}
        for group in family:  # It grows, breadth first.
            new = [child for child in children.get(group, ()) if child not in seen]
            family += new
            seen.update(new)
        groups[name] = list(dict.fromkeys(host for group in family for host in hosts.get(group, ())))
    return groups


def _row_name(host: str) -> str:
    return as_name(CONTROL.sub("?", host))


class _Host:
    def __init__(self, name: str, own: dict[str, Any], group_names: list[str], job: Job) -> None:
        self._name = _row_name(name)
        self._own = own
        self._job = job
        self._secrets = [each for each, declared in job.inputs.items() if declared.secret]
        self._variables = own | {
            "inventory_hostname": {UNSAFE: name},
            "inventory_hostname_short": {UNSAFE: _short_name(name)},
            "group_names": {UNSAFE: group_names},
        }
        addresses = [each for each in ("ansible_host", "ansible_ssh_host") if own.get(each) is not None]
        self._variables["ansible_host"] = self._variables[(*addresses, "inventory_hostname")[0]]
        # The inputs that come from a variable of another name.
        self._sources = {"name": "inventory_hostname"}
        if addresses or own.get("address") is None:
            self._sources["address"] = "ansible_host"

    def row(self) -> GivenRow:
        row = GivenRow({}, name=self._name, place=f"host {self._name}")
        for name in self._job.inputs:
            try:
                value = self._read(self._sources.get(name, name), is_secret=name in self._secrets)
            except Mistake as mistake:
                row.fault = row.fault or mistake
                continue
            if value is not None:
                row[str(name)] = value
        return row

    def overruled(self, row: GivenRow) -> set[tuple[str, str]]:
        """Its variables that do not give the input of their name, each with the one that does."""
        given = {name: source for name, source in self._sources.items() if name in row and name in self._own}
        return {(name, source) for name, source in given.items() if self._own[name] != row[name]}

    def public_variables(self) -> dict[str, Any]:
        """What other hosts see of it. They are stored, so only those that the job declares are among them."""
        declared = [str(name) for name in self._job.inputs if name not in self._secrets]
        names = [
            name for name in ("inventory_hostname", "ansible_host", *declared) if name in self._variables
        ]
        public = {name: self._read(name, is_secret=False) for name in names}
        withheld = " ".join(name for name in self._variables if name not in public and name.isidentifier())
        return public | {WITHHELD: withheld} if withheld else public

    def _read(self, variable: str, *, is_secret: bool) -> Any:
        reader = VariableReader(self._variables, self._secrets, is_secret=is_secret)
        try:
            return reader.read(self._variables.get(variable))
        except Mistake as mistake:
            raise mistake.within(f"host {self._name}: variable '{variable}'") from None


def _views_of_all(hosts: dict[str, _Host], groups: dict[str, list[str]], job: Job) -> dict[str, Any]:
    """`groups` and `hostvars`, if the job declares them as what can hold a map."""
    declared = [name for name in ("groups", HOSTVARS) if name in job.inputs]
    wanted = [name for name in declared if str(job.inputs[name].type) in ("map", "any")]
    if wanted and len(hosts) > MAX_HOSTS_IN_VIEW:
        raise Mistake(
            f"input '{wanted[0]}' gives each row every host, and is limited to {MAX_HOSTS_IN_VIEW} hosts; "
            "give each host what it needs of the others as variables of its own"
        )
    views: dict[str, Any] = {}
    if "groups" in wanted:
        views["groups"] = groups | {"all": list(hosts)}
    if HOSTVARS in wanted:
        views[HOSTVARS] = {name: host.public_variables() for name, host in hosts.items()}
    return views


def _short_name(host: str) -> str:
    """Ansible does not cut an address at its dots."""
    is_address = re.fullmatch(r"[0-9]+(\.[0-9]+){3}|[0-9A-Fa-f]*:[0-9A-Fa-f:.]+", host)
    return host if is_address else host.partition(".")[0]
