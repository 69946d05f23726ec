"""The launchers that `--on` can name. Each is imported only when it is needed."""

from importlib import import_module

from bootstrapper._control.launchers.base import LauncherKind
from bootstrapper._shared.errors import unknown

LAUNCHERS = {
    "local": "host.kind:Local",
    "qemu": "host.kind:Qemu",
    "openstack": "openstack.kind:OpenStack",
    "ec2": "ec2.kind:Ec2",
}


def launcher_kind(launcher: str) -> type[LauncherKind]:
    if launcher not in LAUNCHERS:
        raise unknown("launcher", launcher, LAUNCHERS)
    module, _, name = LAUNCHERS[launcher].partition(":")
    kind: type[LauncherKind] = getattr(import_module(f"{__package__}.{module}"), name)
    return kind


def takes(launcher: str | None, option: str) -> bool:
    return launcher is not None and option in launcher_kind(launcher).__struct_fields__


def launchers_taking(option: str, conjunction: str = "and") -> str:
    """For a message, such as "'--on openstack' and '--on ec2'"."""
    *others, last = [f"'--on {launcher}'" for launcher in LAUNCHERS if takes(launcher, option)]
    return f"{', '.join(others)} {conjunction} {last}" if others else last
