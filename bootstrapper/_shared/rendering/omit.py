"""`omit`, which takes its key out of a map and itself out of a list."""

from typing import NoReturn

from bootstrapper._shared.errors import Mistake


class _Omit:
    def __str__(self) -> NoReturn:
        raise Mistake("'omit' is the whole value of a key or of a list's member; it cannot stand in text")


OMIT = _Omit()
