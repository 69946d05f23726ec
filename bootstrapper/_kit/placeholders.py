"""What a transcript has in place of secrets, transaction names, and bytes that are not text."""

import hashlib
import re
from collections.abc import Iterator

from bootstrapper._kit.transcript import Transcript
from bootstrapper._shared.errors import unknown
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.order import SecretValue

TRANSACTION = "<transaction:name>"
TRANSACTION_NAME = re.compile(rb"\bbs[0-9a-f]{10}\b")
_PLACEHOLDER = re.compile(rf"<(secret|old):(\w+)>|<byte:([0-9a-f]{{2}})>|{TRANSACTION}")


class Placeholders:
    def __init__(self, job: Job, transcript: Transcript) -> None:
        self._job = job
        # An input that is secret only because it is used as a password may be written in the transcript.
        inputs = [name for name, declared in job.inputs.items() if declared.secret]
        written = {name: transcript.inputs.get(name, job.inputs[name].default) for name in inputs}
        written |= transcript.secrets
        names = [*job.secrets, *inputs]
        for name in transcript.secrets:
            if name not in names:
                raise unknown("secret", name, names)
        self.values = {str(name): str(written.get(name) or _value_for(name)) for name in names}
        self._old = {name: _value_for(f"old {name}") for name, each in job.secrets.items() if each.rotate}
        # The one that the worker sent last.
        self.transaction = b"bs0000000000"

    def stored(self, action: Action) -> Iterator[tuple[str, SecretValue]]:
        """What the stores hold before a run, by the secret's name."""
        captures = {name for step in self._job.steps_for(action) for name in step.capture}
        for name, secret in self._job.secrets.items():
            if secret.rotate and action in (Action.CREATE, Action.UPDATE):
                yield name, SecretValue(self.values[name], self._old[name], pending=True, unstored=True)
            elif not (secret.captured and name in captures):
                yield name, SecretValue(self.values[name])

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
