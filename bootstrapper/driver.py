"""For a driver's driver.py. docs/reference/python-drivers.md is the reference."""

from bootstrapper._shared.drivers.api import (
    Appliance,
    BadStatus,
    Completed,
    NotSent,
    OpenSsh,
    Operation,
    Reply,
    Style,
    Switch,
    log_streams,
)
from bootstrapper._shared.drivers.meter import Meter
from bootstrapper._shared.drivers.output import Output
from bootstrapper._shared.drivers.verbs import command_acts, script_acts
from bootstrapper._shared.drivers.workspace import Workspace, require_program
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Mistake, Passing, WrongType
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.values import Duration, decode_base64

__all__ = [
    "Appliance",
    "BadStatus",
    "Completed",
    "Duration",
    "Failure",
    "Kind",
    "LoginRefused",
    "Meter",
    "Mistake",
    "Model",
    "NotSent",
    "OpenSsh",
    "Operation",
    "Output",
    "Passing",
    "Reply",
    "Style",
    "Switch",
    "Workspace",
    "WrongType",
    "command_acts",
    "decode_base64",
    "log_streams",
    "require_program",
    "script_acts",
]
