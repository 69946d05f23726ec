"""What a transcript has in place of secrets, transaction names, and bytes that are not text."""

import hashlib
import re
from collections.abc import Mapping

from bootstrapper._shared.errors import unknown
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.protocol.order import SecretValue

TRANSACTION = "<transaction:name>"
TRANSACTION_NAME = re.compile(rb"\bbs[0-9a-f]{10}\b")
_PLACEHOLDER = re.compile(rf"<(secret|old):(\w+)>|<byte:([0-9a-f]{{2}})>|{TRANSACTION}")


class Placeholders:
    def __init__(self, job: Job, made_up: Mapping[str, str]) -> None:
        self._job = job
        names = [*job.secrets, *(name for name, declared in job.inputs.items() if declared.secret)]
        for name in made_up:
            if name not in names:
                raise unknown("secret", name, names)
        self.values = {str(name): str(made_up.get(name) or _value_for(name)) for name in names}
        self._old = {
            str(name): _value_for(f"old {name}") for name, each in job.secrets.items() if each.rotate
        }
        # The one that the worker sent last.
        self.transaction = b"bs0000000000"

    def stored(self, *, rotating: bool, captured: frozenset[str]) -> dict[str, SecretValue]:
        """What the stores hold before a run that will capture `captured`."""
        names = [str(name) for name in self._job.secrets if name not in captured]
        stored = {name: SecretValue(self.values[name]) for name in names}
        for name in names:
            if rotating and name in self._old:
                stored[name] = SecretValue(self.values[name], self._old[name], pending=True, unstored=True)
        return stored

    def filled(self, text: str) -> bytes:
        """The bytes that `text` stands for, with a value in place of each placeholder."""

        def value(found: re.Match[str]) -> str:
            kind, name, byte = found.groups()
            if byte:
                return decoded(bytes.fromhex(byte))
            if not kind:
                return self.transaction.decode()
            known = self.values if kind == "secret" else self._old
            if name not in known:
                raise unknown("secret" if kind == "secret" else "rotated secret", name, known, text)
            return known[name]

        return encoded(_PLACEHOLDER.sub(value, text))

    def marked(self, data: bytes) -> str:
        """The reverse of `filled`."""
        text = as_text(data)
        for kind, values in (("secret", self.values), ("old", self._old)):
            for name, value in values.items():
                text = text.replace(value, f"<{kind}:{name}>")
        return text.replace(self.transaction.decode(), TRANSACTION)


def decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def as_text(data: bytes) -> str:
    text = _PLACEHOLDER.sub(lambda found: "<byte:3c>" + found[0][1:], decoded(data))
    return re.sub("[\udc80-\udcff]", lambda found: f"<byte:{ord(found[0]) & 0xFF:02x}>", text)


def _value_for(name: str) -> str:
    """Part of the format, since transcripts hold these encoded. No two are alike in any part."""
    return f"Zq7{hashlib.sha256(name.encode()).hexdigest()[:13]}"
