"""Matches a table's headings, or the keys of a row, to the job's inputs."""

import re
import unicodedata
from collections.abc import Iterable

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.model import Job


def plain_name(heading: str) -> str:
    """Keep its letters and digits. Separators stay, so that a line split at the wrong one names nothing."""
    return re.sub(r"[^\w,;|]|_", "", unicodedata.normalize("NFKD", heading)).lower()


def inputs_named(headings: Iterable[str], job: Job, line: int) -> list[str]:
    """The input that each heading names; empty for a blank heading."""
    names = {plain_name(name): str(name) for name in job.inputs}
    columns: list[str] = []
    for heading in headings:
        name = names.get(plain_name(heading))
        if heading in job.inputs or not heading:
            name = str(heading)
        if name is None:
            raise Mistake(unknown("input", heading, job.inputs).reason, line=line)
        if name and name in columns:
            raise Mistake(f"input '{name}' is given twice", line=line)
        columns.append(name)
    return columns
