"""Finds the input that a table's heading, or a row's key, names."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.model import Job


@dataclass
class Extras:
    """The headings and keys that name no input."""

    are_ignored: bool = False
    # Added to the error, when they are not.
    advice: str = ""
    names: dict[str, None] = field(default_factory=dict)

    def add(self, name: str, job: Job, line: int | None) -> None:
        if not self.are_ignored:
            reason = unknown("input", name, job.inputs).reason
            if self.advice:
                reason = f"{reason.removesuffix('.')}{' ' if reason.endswith('?') else '. '}{self.advice}"
            raise Mistake(reason, line=line)
        self.names[name] = None


def plain_name(heading: str) -> str:
    """Keep its letters and digits. Separators stay, so that a line split at the wrong one names nothing."""
    return re.sub(r"[^\w,;|]|_", "", unicodedata.normalize("NFKD", heading)).lower()


class Headings:
    def __init__(self, job: Job, extras: Extras) -> None:
        self._job = job
        self._extras = extras
        self._by_plain_name = {plain_name(name): str(name) for name in job.inputs}
        self._found = {"": ""} | {str(name): str(name) for name in job.inputs}

    def input_of(self, heading: str) -> str:
        """Empty if it names none."""
        if heading not in self._found:
            self._found[heading] = self._by_plain_name.get(plain_name(heading), "")
        return self._found[heading]

    def inputs_of(self, headings: Iterable[str], line: int | None) -> list[str]:
        """Empty for a heading that is blank or ignored."""
        names: list[str] = []
        for heading in headings:
            name = self.input_of(heading)
            if heading and not name:
                self._extras.add(heading, self._job, line)
            if name and name in names:
                raise Mistake(f"input '{name}' is given twice", line=line)
            names.append(name)
        return names
