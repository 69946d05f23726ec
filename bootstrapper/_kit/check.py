"""Replays each transcript of a driver in each of the ways of delivery, and plans its cases of `ensure`."""

from collections.abc import Iterator
from pathlib import Path

from bootstrapper._kit import cases, transcript
from bootstrapper._kit.delivery import deliveries
from bootstrapper._kit.replay import Replay
from bootstrapper._shared.drivers.catalog import Folder, folders_in
from bootstrapper._shared.drivers.verdict import CheckResult, as_installed, why_no_replay
from bootstrapper._shared.errors import Mistake


def check(path: Path) -> Iterator[CheckResult]:
    """`path` is one driver, or holds a folder for each."""
    for folder in map(as_installed, folders_in(path).values()):
        files = transcript.files_of(folder.path)
        try:
            if reason := why_no_replay(folder.load()):
                raise Mistake(reason)
            if not files:
                where = folder.path / transcript.FOLDER
                raise Mistake(f"there is no transcript in {where}; 'bootstrapper driver record' makes one")
        except Mistake as mistake:
            yield CheckResult(folder.name, None, False, str(mistake))
        else:
            yield from (check_file(folder, file) for file in files)
            if (file := folder.path / cases.FILE).exists():
                yield from _check_cases(folder, file)


def _check_cases(folder: Folder, file: Path) -> list[CheckResult]:
    try:
        mistakes = cases.check_cases(folder.load().spec, file)
    except Mistake as mistake:
        mistakes = [mistake]
    failed = [CheckResult(folder.name, str(file), False, str(mistake)) for mistake in mistakes]
    return failed or [CheckResult(folder.name, str(file), True)]


def check_file(folder: Folder, file: Path) -> CheckResult:
    how = ""
    try:
        replay = Replay(transcript.load(file), folder)
        for delivery in deliveries():
            how = f" (replayed {delivery.name})"
            replay.play(delivery)
    except Mistake as mistake:
        return CheckResult(folder.name, str(file), False, f"{mistake}{how}")
    return CheckResult(folder.name, str(file), True)
