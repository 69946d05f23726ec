"""The operator's defaults for where workers run, format version 1."""

import os
from pathlib import Path
from typing import Annotated

from bootstrapper._control.runs.registry import LAUNCHERS
from bootstrapper._shared.errors import unknown
from bootstrapper._shared.job import yaml_loader
from bootstrapper._shared.job.binding import Model, bind
from bootstrapper._shared.job.load import check_version
from bootstrapper._shared.job.values import reads, to_text

FORMAT = 1


def _to_place(value: object) -> str:
    if (word := to_text(value).lower()) not in LAUNCHERS:
        raise unknown("place", to_text(value), LAUNCHERS)
    return word


class Qemu(Model, frozen=True, kw_only=True):
    image: str | None = None


class Machine(Qemu, frozen=True, kw_only=True):
    flavor: str | None = None
    network: tuple[str, ...] = ()


class OpenStack(Machine, frozen=True, kw_only=True):
    cloud: str | None = None


class Ec2(Machine, frozen=True, kw_only=True):
    bucket: str | None = None
    security_group: tuple[str, ...] = ()


class UserConfig(Model, frozen=True, kw_only=True):
    version: int
    on: Annotated[str, reads(_to_place)] = "local"
    qemu: Qemu = Qemu()
    openstack: OpenStack = OpenStack()
    ec2: Ec2 = Ec2()


def config_folder() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (folder if folder.is_absolute() else Path.home() / ".config") / "bootstrapper"


def config_file() -> Path:
    if chosen := os.environ.get("BOOTSTRAPPER_CONFIG"):
        return Path(chosen).expanduser()
    return config_folder() / "config.yaml"


def read_config() -> UserConfig:
    file = config_file()
    if not (os.environ.get("BOOTSTRAPPER_CONFIG") or file.exists()):
        return UserConfig(version=FORMAT)
    with yaml_loader.in_file(str(file)):
        tree = yaml_loader.parse(yaml_loader.read_text(file))
        check_version(tree, "configuration", FORMAT)
        return bind(tree, UserConfig)


def chosen_cloud(given: str | None) -> str | None:
    """The option, then the environment, then the file."""
    if given or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL"):
        return given or os.environ.get("OS_CLOUD")
    return read_config().openstack.cloud
