"""What `driver check` says. Both sides load this."""

from msgspec import Struct

from bootstrapper._driver.catalog import Driver

_REPLAYED = ("command_line",)


class Verdict(Struct, frozen=True):
    driver: str
    # None for what is wrong with the driver itself.
    transcript: str | None
    passed: bool
    reason: str = ""


def why_no_replay(driver: Driver) -> str | None:
    if driver.spec.kind not in _REPLAYED:
        return f"a driver of kind '{driver.spec.kind}' cannot be recorded or replayed"
    return None
