"""Where things are on disk: the operator's state, and the folders that ship with the package."""

import os
from pathlib import Path
from typing import Literal


def home() -> Path:
    """The folder of the ledger, the built image and running workers."""
    if chosen := os.environ.get("BOOTSTRAPPER_HOME"):
        return Path(chosen).expanduser().absolute()
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (state if state.is_absolute() else Path.home() / ".local/state") / "bootstrapper"


def default_image() -> Path:
    return home() / "worker.qcow2"


def shipped(folder: Literal["drivers", "images", "templates"]) -> Path:
    """A wheel has these folders inside the package, a checkout beside it."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def config_folder() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (folder if folder.is_absolute() else Path.home() / ".config") / "bootstrapper"
