"""What a template sees of another host in `hostvars`: only the variables that the job declares.

The names of the others are kept, so that `is defined` cannot take one of them for a variable that is not set.
"""

from typing import Any

from bootstrapper._shared.errors import Mistake

HOSTVARS = "hostvars"
# The key under which a host's map has those names, with spaces between them.
WITHHELD = "$withheld"


class HostVariables(dict[str, Any]):
    withheld: frozenset[str] = frozenset()

    def __contains__(self, key: object) -> bool:
        self._check(key)
        return super().__contains__(key)

    def __missing__(self, key: str) -> Any:
        self._check(key)
        raise KeyError(key)

    def get(self, key: str, default: Any = None) -> Any:
        self._check(key)
        return super().get(key, default)

    def _check(self, key: object) -> None:
        if key in self.withheld:
            reason = f"'{HOSTVARS}' has only the variables that are inputs of the job, and not secret"
            raise Mistake(f"{reason}; to read '{key}' there, declare it under 'inputs'")


def guarded(hostvars: Any) -> Any:
    """The input `hostvars`, for templates."""
    if not isinstance(hostvars, dict):
        return hostvars
    for name, variables in hostvars.items():
        if isinstance(variables, dict) and isinstance(variables.get(WITHHELD), str):
            host = hostvars[name] = HostVariables(variables)
            host.withheld = frozenset(host.pop(WITHHELD).split())
    return hostvars
