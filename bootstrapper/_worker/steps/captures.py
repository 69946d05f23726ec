"""A run's captures. In a rerun, each step sees them as they were when it had its first turn."""

from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._worker.steps.templates import names_read


class Captures:
    def __init__(self, checkpoint: Checkpoint, redactor: Redactor) -> None:
        self.redactor = redactor
        # With those that later steps made in an earlier attempt, such as the appliance's new address.
        self.latest = dict(checkpoint.captured)
        made = {name for values in checkpoint.captured_by.values() for name in values}
        # Only those of earlier actions, and of the steps that have had their turn in this attempt.
        self.so_far = {name: value for name, value in checkpoint.captured.items() if name not in made}
        self.so_far |= checkpoint.inherited
        # Those to which this attempt has given another value.
        self.renewed: set[str] = set()

    def add(self, name: str, value: Any) -> None:
        if self.latest.get(name) != value:
            self.renewed.add(name)
        self.so_far[name] = self.latest[name] = value

    def restore(self, values: Mapping[str, Any]) -> None:
        self.so_far.update(values)
        self.latest.update(values)

    def fall_back_on(self, values: Mapping[str, Any]) -> None:
        """For a step that is skipped now, since another may have made the same capture in its place."""
        for name, value in values.items():
            self.so_far.setdefault(name, value)

    def read_by(self, templates: Any) -> set[str]:
        names = names_read("captured", templates)
        return {name for name in self.latest if name in names or None in names}

    def with_secret(self, templates: Any) -> list[str]:
        """Those that the templates read, and that hold a secret."""
        names = sorted(self.read_by(templates))
        return [name for name in names if self.redactor.holds_secret(self.latest[name])]
