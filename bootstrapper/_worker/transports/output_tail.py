"""The last thing that a server or a program said, fit to be quoted in a reason."""

import re

_KEPT_BYTES = 8192
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|.)|[\x00-\x08\x0e-\x1f\x7f-\x9f]")


class OutputTail:
    def __init__(self, said: bytes = b"") -> None:
        self._tail = b""
        self.count = 0
        self.add(said)

    def add(self, said: bytes) -> None:
        self.count += len(said)
        self._tail = (self._tail + said)[-_KEPT_BYTES:]

    def __str__(self) -> str:
        lines = _ESCAPE.sub("", self._tail.decode(errors="replace")).splitlines()
        # Whole lines only: the redactor would not know a part of a secret.
        whole = lines[1:] if self.count > _KEPT_BYTES else lines
        return " ".join([line.strip() for line in whole if line.strip()][-2:])

    def after(self, reason: str) -> str:
        return f'{reason}: "{self}"' if str(self) else reason
