"""Base layers kept from one build to the next."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bootstrapper._control.image.debian import remove
from bootstrapper._shared.paths import xdg_folder

# The longest that a new image can lag behind Debian's security updates.
MAX_AGE = 7 * 24 * 3600
MAX_LAYERS = 3


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.scratch = folder / "scratch"

    def layer(self, key: str, build: Callable[[Path], None]) -> Path:
        """The folder of a layer. A missing one is built elsewhere, so that only whole layers get a name."""
        layer = self.folder / f"base-{key}"
        if not layer.exists():
            unfinished = self.scratch / "base"
            unfinished.mkdir()
            build(unfinished)
            self.discard(self.newest_first()[MAX_LAYERS - 1 :])
            unfinished.rename(layer)
        return layer

    def newest_first(self) -> list[Path]:
        return sorted(self.folder.glob("base-*"), key=lambda layer: -layer.stat().st_mtime)

    def discard(self, layers: list[Path]) -> None:
        """A rename cannot be interrupted halfway, as a removal can."""
        for layer in layers:
            layer.rename(self.scratch / layer.name)


@contextmanager
def open_cache(progress: Callable[[str], None]) -> Iterator[Cache]:
    """One build at a time has the cache, so it can clear what a killed build left there."""
    cache = Cache(xdg_folder("cache") / "image")
    cache.folder.mkdir(parents=True, exist_ok=True)
    with (cache.folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another build to finish")
            fcntl.flock(lock, fcntl.LOCK_EX)
        remove(cache.folder.glob(cache.scratch.name))
        cache.scratch.mkdir()
        try:
            oldest = time.time() - MAX_AGE
            cache.discard([layer for layer in cache.newest_first() if layer.stat().st_mtime < oldest])
            yield cache
        finally:
            remove([cache.scratch])
