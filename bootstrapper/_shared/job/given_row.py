"""A row as a file gives it, before it is checked."""

from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.errors import Mistake


class GivenRow(dict[str, Any]):
    """Values by their input."""

    def __init__(
        self, values: Mapping[str, Any], *, line: int | None = None, name: str = "", place: str = ""
    ) -> None:
        super().__init__(values)
        self.line = line
        # Without one, its inputs name it.
        self.name = name
        # What a message calls it, in a file that has no lines.
        self.place = place
        # It is raised when the row is checked, so a row that is left out stops no other.
        self.fault: Mistake | None = None
