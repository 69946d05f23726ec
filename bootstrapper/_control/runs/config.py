"""The operator's defaults for where workers run, format version 1."""

import os
from pathlib import Path
from typing import Annotated, Any

import msgspec

from bootstrapper._control.launchers.table import LAUNCHERS, launcher_kind
from bootstrapper._shared.errors import unknown
from bootstrapper._shared.job import yaml_loader
from bootstrapper._shared.job.binding import Model, bind
from bootstrapper._shared.job.load import check_version
from bootstrapper._shared.job.values import reads, to_text
from bootstrapper._shared.paths import config_folder

FORMAT = 1


def _to_launcher(value: object) -> str:
    if (word := to_text(value).lower()) not in LAUNCHERS:
        raise unknown("place", to_text(value), LAUNCHERS)
    return word


class UserConfig(Model, frozen=True, kw_only=True):
    version: int
    on: Annotated[str, reads(_to_launcher)] = "local"

    def section(self, launcher: str) -> dict[str, Any]:
        """Its values as plain text. A parsed one knows its line, and so cannot be stored."""
        return dict(msgspec.to_builtins(getattr(self, launcher, {}), enc_hook=str))


def _with_sections() -> Any:
    """UserConfig, with a section for each launcher that has options."""
    kinds = {launcher: launcher_kind(launcher) for launcher in LAUNCHERS}
    sections = [(launcher, kind, kind()) for launcher, kind in kinds.items() if kind.__struct_fields__]
    return msgspec.defstruct("ConfigFile", sections, bases=(UserConfig,), kw_only=True)


def config_file() -> Path:
    if chosen := os.environ.get("BOOTSTRAPPER_CONFIG"):
        return Path(chosen).expanduser()
    return config_folder() / "config.yaml"


def read_config() -> UserConfig:
    file = config_file()
    if not (os.environ.get("BOOTSTRAPPER_CONFIG") or file.exists()):
        return UserConfig(version=FORMAT)
    with yaml_loader.in_file(file):
        tree = yaml_loader.parse(yaml_loader.read_text(file))
        check_version(tree, "configuration", FORMAT)
        config: UserConfig = bind(tree, _with_sections())
    return config


def chosen_cloud(given: str | None) -> str | None:
    """The option, then the environment, then the file."""
    if given or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL"):
        return given or os.environ.get("OS_CLOUD")
    return read_config().section("openstack").get("cloud")
