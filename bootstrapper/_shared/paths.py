"""Where things are on disk: the operator's state, and the folders that ship with the package."""

import os
from pathlib import Path
from typing import Literal


def xdg_folder(kind: Literal["state", "config", "cache"]) -> Path:
    # Imported here, since a worker has no use for it. `Unix` keeps macOS from using ~/Library.
    from platformdirs.unix import Unix

    return Path(getattr(Unix("bootstrapper"), f"user_{kind}_dir"))


def home() -> Path:
    """The folder of the ledger, the built image and running workers."""
    if chosen := os.environ.get("BOOTSTRAPPER_HOME"):
        return Path(chosen).expanduser().absolute()
    return xdg_folder("state")


def config_folder() -> Path:
    return xdg_folder("config")


def default_image() -> Path:
    return home() / "worker.qcow2"


def shipped(folder: Literal["drivers", "images", "templates"]) -> Path:
    """A wheel has these folders inside the package, a checkout beside it."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder
