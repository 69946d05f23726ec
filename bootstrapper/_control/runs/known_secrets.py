"""The secrets that this command has read, so that its diagnostics can be redacted."""

import os
import re
from collections.abc import Mapping

from bootstrapper._shared.job.model import Job
from bootstrapper._shared.redaction.redactor import Redactor

_CREDENTIAL = re.compile("PASSWORD|SECRET|TOKEN")

# They wait here, since a fleet has thousands, and most runs never need them.
_new = [value for name, value in os.environ.items() if _CREDENTIAL.search(name)]
_redactor = Redactor()


def add_secret(value: str) -> None:
    _new.append(value)


def add_secret_inputs(job: Job, *given: Mapping[str, object]) -> None:
    names = [name for name, declared in job.inputs.items() if declared.secret]
    _new.extend(str(inputs[name]) for inputs in given for name in names if name in inputs)


def redact(text: str) -> str:
    while _new:
        _redactor.add_secret(_new.pop(), "secret")
    return _redactor.text(text)
