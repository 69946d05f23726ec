"""Python 3.11's `StrEnum`, for the code that Heat runs on Python 3.10."""

from enum import Enum


class TextEnum(str, Enum):
    """A member is its value wherever it is printed or formatted."""

    def __str__(self) -> str:
        return str.__str__(self)
