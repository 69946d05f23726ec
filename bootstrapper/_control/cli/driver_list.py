"""What each driver can do and what it has been run against, from its own data."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from bootstrapper._shared.drivers.catalog import Folder, built_in, folder_of, folders_in, installed
from bootstrapper._shared.drivers.spec import Evidence
from bootstrapper._shared.drivers.verdict import as_installed
from bootstrapper._shared.errors import Mistake

_EVIDENCE = {
    "real": "Real software",
    "simulator": "A simulator",
    "recordings": "Recordings of a real device",
    "documentation": "Documentation only; never run on the device",
}


class DriverSummary(Struct, frozen=True):
    name: str
    # "built-in", the package of an installed one, or its folder.
    origin: str
    description: str = ""
    kind: str | None = None
    transports: list[str] = []
    operations: list[str] = []
    abilities: list[str] = []
    evidence: Evidence | None = None
    experimental: bool = True
    # Why it cannot be loaded.
    error: str | None = None

    @property
    def evidence_in_words(self) -> str:
        if self.evidence is None:
            return ""
        words, detail = _EVIDENCE[self.evidence.kind], self.evidence.detail
        return f"{words} ({detail.removesuffix('.')})" if detail else words


def list_drivers(paths: Iterable[Path] = ()) -> list[DriverSummary]:
    """Every driver. Of two with one name, only the one that a job would get is listed."""
    listed = {name: _summarise(folder, "built-in") for name, folder in built_in().items()}
    for name, package in installed().items():
        try:
            listed[name] = _summarise(folder_of(name) or built_in()[name], package)
        except Mistake as mistake:
            listed[name] = DriverSummary(name, package, error=str(mistake))
    for path in paths:
        for folder in map(as_installed, folders_in(path).values()):
            listed[folder.name] = _summarise(folder, str(folder.path))
    return [listed[name] for name in sorted(listed)]


def _summarise(folder: Folder, origin: str) -> DriverSummary:
    try:
        driver = folder.load()
    except Mistake as mistake:
        return DriverSummary(folder.name, origin, error=str(mistake))
    spec = driver.spec
    return DriverSummary(
        folder.name,
        origin,
        str(spec.description),
        str(spec.kind),
        list(dict.fromkeys(map(str, [*spec.transports, *spec.implied]))),
        list(driver.operations),
        spec.abilities(),
        Evidence(kind=spec.evidence.kind, detail=str(spec.evidence.detail)),
        experimental=spec.evidence.kind == "documentation",
    )
