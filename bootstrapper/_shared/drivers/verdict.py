"""Which drivers the kit takes, and what `driver check` says. Both sides load this."""

from pathlib import Path

from msgspec import Struct

from bootstrapper._shared.drivers.catalog import Driver, Folder, folder_of, folders_in, installed
from bootstrapper._shared.errors import Mistake

_REPLAYED = ("command_line", "http", "python")


class CheckResult(Struct, frozen=True):
    driver: str
    # Or the file of cases. None for what is wrong with the driver itself.
    transcript: str | None
    passed: bool
    reason: str = ""


def why_no_replay(driver: Driver) -> str | None:
    if driver.spec.kind not in _REPLAYED:
        return f"a driver of kind '{driver.spec.kind}' cannot be recorded or replayed"
    if list(driver.spec.transports) == ["local"]:
        return f"driver '{driver.name}' makes no connection, so it cannot be recorded or replayed"
    return None


def one_driver(path: Path) -> Folder:
    if not (path / "driver.yaml").is_file():
        raise Mistake(f"there is no driver.yaml in {path}")
    return as_installed(next(iter(folders_in(path).values())))


def as_installed(folder: Folder) -> Folder:
    """An installed driver has its entry point's name, and may import from its package."""
    for each in map(folder_of, installed()):
        if each and each.path.resolve() == folder.path.resolve():
            return each
    return folder
