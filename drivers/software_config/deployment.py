"""A software config with its values, in the form that heat-agents' hooks read, and what comes of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from bootstrapper.driver import Appliance, Failure, Kind, Mistake

# All of them go to Heat in one signal, beside the two streams.
OUTPUT_BYTES = 2**17


class ConfigInput(Struct, frozen=True):
    name: str
    type: str = "String"
    default: Any = None
    value: Any = msgspec.UNSET

    @property
    def given(self) -> Any:
        """An agent makes Python's text of whatever is given for a String."""
        value = self.default if self.value is msgspec.UNSET else self.value
        if value is None:
            return ""
        return str(value) if self.type == "String" else value


class ConfigOutput(Struct, frozen=True):
    name: str
    error_output: bool = False


class SoftwareConfig(Struct, frozen=True):
    group: str
    # A StructuredConfig has a map.
    config: Any
    id: str = "config"
    inputs: list[ConfigInput] | None = None
    outputs: list[ConfigOutput] | None = None
    options: dict[str, Any] | None = None


def read_config(text: str) -> SoftwareConfig:
    try:
        return msgspec.json.decode(text.encode(), type=SoftwareConfig)
    except msgspec.DecodeError as error:
        raise Mistake(f"'config' is a software config in JSON: {error}") from None


@dataclass(frozen=True)
class Deployment:
    id: str
    text: str
    inputs: dict[str, Any]
    secrets: dict[str, str] = field(repr=False)
    outputs: list[str]
    options: dict[str, Any]
    # As root, by sudo.
    become: bool


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str
    # Those that it has made.
    outputs: dict[str, Any] = field(default_factory=dict)
    # Where its cause is, if it has failed and that is not the end of its standard error.
    complaint: str = ""


@dataclass(frozen=True)
class Hook:
    """How a group is applied."""

    apply: Callable[[Deployment, Appliance], Outcome]
    # Raises Mistake for a deployment that cannot work.
    check: Callable[[Deployment], None] = lambda deployment: None
    # Those that the worker needs.
    programs: tuple[str, ...] = ()


def decode_outputs(files: dict[str, bytes]) -> dict[str, str]:
    if sum(map(len, files.values())) > OUTPUT_BYTES:
        raise Failure(
            Kind.REJECTED, f"it has run, but its outputs are over the limit of {OUTPUT_BYTES >> 10} KiB"
        )
    outputs = {}
    for name, data in files.items():
        try:
            outputs[name] = data.decode()
        except UnicodeDecodeError:
            raise Failure(
                Kind.REJECTED, f"it has run, but its output '{name}' is not text in UTF-8"
            ) from None
    return outputs
