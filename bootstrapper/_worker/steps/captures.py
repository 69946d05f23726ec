"""A run's captures. In a rerun, each step sees them as they were when it had its first turn."""

from collections.abc import Callable, Mapping
from typing import Any

from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.render import uses_in


class Captures:
    def __init__(self, memory: Checkpoint, redactor: Redactor) -> None:
        self.redactor = redactor
        # Called once a capture is made, and before it is reported.
        self.on_capture: Callable[[], None] = lambda: None
        # With those that later steps made in an earlier attempt, such as the appliance's new address.
        self.latest = dict(memory.captured)
        made = {name for values in memory.captured_by.values() for name in values}
        self.so_far = {name: value for name, value in memory.captured.items() if name not in made}
        self.so_far |= memory.inherited
        # Those to which this attempt has given another value.
        self.renewed: set[str] = set()

    def add(self, name: str, value: Any) -> None:
        if self.latest.get(name) != value:
            self.renewed.add(name)
        self.so_far[name] = self.latest[name] = value
        self.on_capture()

    def restore(self, values: Mapping[str, Any]) -> None:
        self.so_far.update(values)
        self.latest.update(values)

    def fall_back_on(self, values: Mapping[str, Any]) -> None:
        """For a step that is skipped now, since another may have made the same capture in its place."""
        for name, value in values.items():
            self.so_far.setdefault(name, value)

    def read_by(self, templates: Any) -> set[str]:
        names = {use.key for use in uses_in(templates) if use.root == "captured"}
        return {name for name in self.latest if name in names or None in names}

    def with_secret(self, templates: Any) -> list[str]:
        """Those that the templates read, and that hold a secret."""
        return sorted(
            name for name in self.read_by(templates) if self.redactor.holds_secret(self.latest[name])
        )
