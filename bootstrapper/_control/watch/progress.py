"""What a running watch writes down about itself, for `--status` and for its metrics."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

FORMAT = 1
_FILE = "progress.json"


class LastReconcile(Struct, frozen=True):
    time: float
    run: str | None = None
    reason: str = ""  # why it failed
    inputs: str = ""  # their digest
    # Its run tells nothing that the ledger needs, so the next one replaces it.
    is_routine: bool = False


class WatchProgress(Struct):
    format: int = FORMAT
    # When the cloud has last answered, and why it has not since.
    heard: float | None = None
    cloud_error: str = ""
    # When a pass with `--once` ended.
    finished: float | None = None
    reconcile: LastReconcile | None = None
    # Members whose event has come and whose job is not running, and what the cloud has refused each.
    waiting: dict[str, str] = {}
    # The members' runs since the start, by action and then by result.
    runs: dict[str, dict[str, int]] = {}

    @classmethod
    def read(cls, folder: Path) -> "WatchProgress":
        """It holds nothing that a watch needs, so one that cannot be read counts as none."""
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode((folder / _FILE).read_bytes(), type=cls)
        return cls()

    def write(self, folder: Path) -> None:
        draft = folder / f"{_FILE}.new"
        with suppress(OSError):  # It then grows stale, which the status shows.
            draft.write_bytes(msgspec.json.encode(self))
            draft.replace(folder / _FILE)

    def count_run(self, action: str, *, succeeded: bool) -> None:
        counts = self.runs.setdefault(action, {"success": 0, "failure": 0})
        counts["success" if succeeded else "failure"] += 1
