"""Reads the value of an Ansible variable. No message shows a value, since any may be a password."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import Unquoted
from bootstrapper._shared.job.yaml_loader import MAX_BYTES, MAX_DEPTH, UNSAFE, VAULT

_TEMPLATE = re.compile(r"\{[{%#]")
_REFERENCE = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")
_PASSWORD = re.compile(r"^vault_|pass(word|wd|phrase)?$|secret|token|private_key", re.IGNORECASE)


class VariableReader:
    """Removes Ansible's wrappers, and follows plain references such as `{{ ansible_host }}`."""

    def __init__(self, variables: Mapping[str, Any], secrets: Collection[str], *, is_secret: bool) -> None:
        """`variables` may be referred to; those that are or look like `secrets` only if this is one."""
        self._variables = variables
        self._secrets = secrets
        self._is_secret = is_secret
        self._resolved: dict[str, Any] = {}

    def read(self, value: Any, depth: int = 0) -> Any:
        if depth > MAX_DEPTH:
            raise Mistake(f"it refers to itself, or is nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(value, str):
            return self._rendered(value, depth) if _TEMPLATE.search(value) else value
        if isinstance(value, list):
            return [self.read(member, depth + 1) for member in value]
        if not isinstance(value, dict):
            return value
        if VAULT in value:
            raise Mistake("it is encrypted by Ansible Vault; make it one of the job's secrets instead")
        if UNSAFE in value:
            return value[UNSAFE]
        if any(map(_TEMPLATE.search, value)):
            raise _not_rendered()
        return {key: self.read(member, depth + 1) for key, member in value.items()}

    def _rendered(self, text: str, depth: int) -> Any:
        if whole := _REFERENCE.fullmatch(text):
            return self._variable(whole[1], depth)
        parts = _REFERENCE.split(text)
        if any(_TEMPLATE.search(part) or part.endswith("{") for part in parts[::2]):
            raise _not_rendered()
        parts[1::2] = [_as_text(self._variable(name, depth)) for name in parts[1::2]]
        if sum(map(len, parts)) > MAX_BYTES:
            raise Mistake(f"it is larger than the limit of {MAX_BYTES >> 20} MiB")
        return "".join(parts)

    def _variable(self, name: str, depth: int) -> Any:
        if name not in self._variables:
            raise _not_rendered()
        if not self._is_secret and (name in self._secrets or _PASSWORD.search(name)):
            raise Mistake("it refers to what looks like a secret; declare its input with 'secret: true'")
        if name not in self._resolved:
            self._resolved[name] = self.read(self._variables[name], depth + 1)
        return self._resolved[name]


def _as_text(value: Any) -> str:
    """Only text and whole numbers are sure to be printed as Ansible prints them."""
    if not isinstance(value, str) or (isinstance(value, Unquoted) and not value.removeprefix("-").isdigit()):
        raise _not_rendered()
    return str(value)


def _not_rendered() -> Mistake:
    return Mistake(
        "it holds a template that only Ansible can render; "
        "write the value itself, or tag it '!unsafe' if the braces are meant as text"
    )
