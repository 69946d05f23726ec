"""The driver.yaml of a driver that is all in its driver.py."""

from typing import ClassVar

from bootstrapper._driver import spec


class Spec(spec.Spec, frozen=True, kw_only=True):
    ports: ClassVar[dict[str, int | None]] = {"tcp": None, "local": None}
