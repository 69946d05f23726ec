"""The files that a Heat resource carries with its job. They are given as texts, and no disk is read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_patterns import find_names, parts_of
from bootstrapper._shared.job.files import (
    LARGE_FILE_ADVICE,
    MAX_FILES,
    MAX_THROUGH_BARBICAN,
    refuse_private_key,
)
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.yaml_loader import in_file

# The engine matches each pattern in every folder, and must not be kept busy.
MAX_PATTERNS = 100
MAX_FOLDERS = 200


class _GivenNames:
    def __init__(self, names: Iterable[str]) -> None:
        self._entries: dict[str, set[str]] = defaultdict(set)
        for name in names:
            parts = name.split("/")
            for depth, part in enumerate(parts):
                self._entries["/".join(parts[:depth])].add(part)
        if len(self._entries) > MAX_FOLDERS:
            raise Mistake(f"the names in 'files' have more than the limit of {MAX_FOLDERS} folders")

    def entries(self, folder: str) -> Iterable[str]:
        return self._entries.get(folder, ())

    def is_folder(self, path: str) -> bool:
        return path in self._entries


def carried_files(job: Job, given: Mapping[str, Any] | None) -> dict[str, str]:
    """Those of the given texts that the job declares."""
    texts = _by_name(given or {})
    tree = _GivenNames(texts)
    if len(job.files) > MAX_PATTERNS:
        raise Mistake(f"in Heat, a job's 'files' has up to {MAX_PATTERNS} entries; use a pattern")
    with in_file("job"):
        try:
            names = find_names(job.files, tree)
        except Mistake as mistake:
            mistake.reason += " (in Heat, the property 'files' gives them, as NAME: {get_file: NAME})"
            raise
    size = 0
    for name in names:
        data = _encoded(name, texts[name])
        size += len(data)
        if size > MAX_THROUGH_BARBICAN:
            limit = f"{MAX_THROUGH_BARBICAN >> 10} KiB"
            raise Mistake(f"with '{name}', 'files' is larger than the limit of {limit}; {LARGE_FILE_ADVICE}")
        refuse_private_key(name, data)
    return {name: str(texts[name]) for name in names}


def _by_name(given: Mapping[str, Any]) -> dict[str, Any]:
    if len(given) > MAX_FILES:
        raise Mistake(f"'files' has more than the limit of {MAX_FILES:,} files")
    texts = {}
    for written, text in given.items():
        name = "/".join(parts_of(str(written)))
        if name in texts:
            raise Mistake(f"'files' gives '{name}' twice")
        texts[name] = text
    return texts


def _encoded(name: str, text: object) -> bytes:
    if not isinstance(text, str):
        raise Mistake(f"'{name}' in 'files' must be a text, as get_file gives it")
    try:
        return text.encode()
    except UnicodeError:
        raise Mistake(f"'{name}' in 'files' is not valid Unicode") from None
