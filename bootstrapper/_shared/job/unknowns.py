"""Lets a driver's checks run on an operation of which some arguments are not known before the launch."""

from contextlib import AbstractContextManager, suppress
from typing import Any, NoReturn


class Unknown:
    """An argument's value. Whatever is made from it is unknown too, and no decision can rest on it."""

    def __getattr__(self, name: str) -> "Unknown":
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> "Unknown":
        return self

    def _refuse(self, *others: object) -> NoReturn:
        # Built-in functions, such as len and re.search, raise the same for it.
        raise TypeError("the value is not known yet")

    __bool__ = __eq__ = __hash__ = __str__ = __repr__ = _refuse


def as_far_as_known() -> AbstractContextManager[None]:
    """A check in this block ends where it needs an unknown value. The worker makes it again, in full."""
    return suppress(TypeError)
