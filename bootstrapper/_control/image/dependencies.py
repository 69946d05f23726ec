"""What the running package requires, at the versions installed beside it."""

import re
from dataclasses import dataclass
from importlib import metadata

from bootstrapper._shared.errors import Failure, Kind


@dataclass(frozen=True)
class Dependencies:
    """Requirements keep their markers, for pip to evaluate for the image's Python and not for this one.

    The pins are constraints, so one for a package that the image does not need installs nothing.
    """

    requirements: tuple[str, ...]
    pins: tuple[str, ...]


def own_distribution() -> metadata.Distribution:
    try:
        return metadata.distribution("bootstrapper")
    except metadata.PackageNotFoundError:
        reason = "building the image needs bootstrapper to be installed; in a checkout: pip install -e ."
        raise Failure(Kind.LAUNCH_FAILED, reason) from None


def dependencies_of(distribution: metadata.Distribution) -> Dependencies:
    requirements = _requirements(distribution, extras=set())
    pins = set()
    waiting, seen = list(requirements), set()
    while waiting:
        requirement = waiting.pop()
        parts = re.match(r"([\w.-]+)\s*(?:\[(.*?)\])?", requirement)
        if not parts or requirement in seen:
            continue
        seen.add(requirement)
        try:
            installed = metadata.distribution(parts[1])
        except metadata.PackageNotFoundError:  # its marker excludes this Python or this system
            continue
        pins.add(f"{installed.name}=={installed.version}")
        waiting += _requirements(installed, extras=set(re.findall(r"[\w.-]+", parts[2] or "")))
    return Dependencies(tuple(sorted(requirements)), tuple(sorted(pins)))


def _requirements(distribution: metadata.Distribution, extras: set[str]) -> list[str]:
    def applies(requirement: str) -> bool:
        only_for = set(re.findall(r"""\bextra\s*==\s*["'](.+?)["']""", requirement))
        return not only_for or bool(only_for & extras)

    return [requirement for requirement in distribution.requires or [] if applies(requirement)]
