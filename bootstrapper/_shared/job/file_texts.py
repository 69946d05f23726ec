"""A job's files as its templates see them: text, however it was saved."""

import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple

from bootstrapper._shared.errors import Mistake, hint_for
from bootstrapper._shared.job import yaml_loader
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.model import Job

# What renders another file.
INCLUSION = re.compile(r"\{%[-+]?\s*(include|import|from)\b|\b(lookup)\s*\(")


class Variable(NamedTuple):
    """What a bare name in a file stands for, such as `inputs.mtu`."""

    root: str
    key: str


class FileTexts:
    def __init__(self, files: Mapping[str, JobFile], variables: Mapping[str, Variable]) -> None:
        self.variables = variables
        self.files = files
        self._texts: dict[str, str] = {}

    def text(self, name: str) -> str:
        if name not in self.files:
            raise self.undeclared(name)
        if name not in self._texts:
            try:
                self._texts[name] = _text_of(self.files[name])
            except Mistake as mistake:
                # Without a line, it would be given one of the job's.
                mistake.file, mistake.line = name, mistake.line or 1
                raise
        return self._texts[name]

    def undeclared(self, name: str) -> Mistake:
        reason = f"{name[:80]!r} is not among the job's 'files', and only those can be read"
        if self.files:
            reason += "; " + hint_for(name, self.files)
        return Mistake(reason)


NO_FILES = FileTexts({}, {})


def variables_of(job: Job) -> dict[str, Variable]:
    """An inventory's host is `name` and its `ansible_host` is `address`, so those have two names each."""
    of_inventory = {"inventory_hostname": "name", "ansible_host": "address"}
    variables = {name: Variable("inputs", key) for name, key in of_inventory.items() if key in job.inputs}
    variables |= {str(name): Variable("inputs", str(name)) for name in job.inputs}
    return {str(name): Variable("secrets", str(name)) for name in job.secrets} | variables


def files_of(text: str) -> FileTexts:
    """Those of the job in which the text is written."""
    return getattr(text, "files", None) or NO_FILES


def _text_of(file: JobFile) -> str:
    advice = "'put: {path, file}' sends a file as it is"
    if file.size > yaml_loader.MAX_BYTES:
        raise Mistake(f"a template reads a file of up to {yaml_loader.MAX_BYTES >> 20} MiB; {advice}")
    try:
        with file.open() as opened:
            data = opened.read(file.size + 1)
    except OSError as error:
        raise Mistake(f"cannot read the file: {error.strerror}") from None
    if hashlib.sha256(data).hexdigest() != file.sha256:
        raise Mistake("the file has changed since the run started")
    try:
        text = yaml_loader.with_plain_lines(yaml_loader.decode(data))
    except Mistake:
        if b"\0" not in data:
            raise
        text = "\0"
    if "\0" in text:
        raise Mistake(f"the file is not text, so no template can read it; {advice}")
    return text
