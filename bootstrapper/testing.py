"""For a driver's own tests. docs/guides/writing-drivers.md is the reference."""

from os import PathLike
from pathlib import Path

from bootstrapper._kit.check import check
from bootstrapper._shared.errors import Mistake

__all__ = ["check_driver"]


def check_driver(folder: str | PathLike[str]) -> None:
    """Do what `bootstrapper driver check` does. Raises AssertionError with all that fails."""
    __tracebackhide__ = True
    try:
        reasons = [verdict.reason for verdict in check(Path(folder)) if not verdict.passed]
    except Mistake as mistake:
        reasons = [str(mistake)]
    if reasons:
        raise AssertionError("\n".join(reasons))
