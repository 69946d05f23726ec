"""The drivers that a Heat resource carries with its job. Only the worker reads their text."""

import re
from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.errors import Mistake

MAX_DRIVERS = 20
MAX_TEXT = 256 * 1024


def carried_drivers(given: Mapping[str, Any] | None) -> dict[str, str]:
    drivers = dict(given or {})
    if len(drivers) > MAX_DRIVERS:
        raise Mistake(f"'drivers' has more than the limit of {MAX_DRIVERS}")
    for name, text in drivers.items():
        # No slash, with which a text would travel as a driver's code.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", str(name)):
            advice = "use letters, digits, '_', '.' and '-'"
            raise Mistake(f"{str(name)[:80]!r} in 'drivers' is no name: {advice}")
        if not isinstance(text, str) or not text.strip():
            raise Mistake(f"driver '{name}' must be the text of a driver.yaml, as get_file gives it")
    if sum(map(len, drivers.values())) > MAX_TEXT:
        raise Mistake(f"'drivers' is larger than the limit of {MAX_TEXT >> 10} KiB")
    return {str(name): str(text) for name, text in drivers.items()}
