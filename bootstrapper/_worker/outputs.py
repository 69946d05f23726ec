"""Works out the job's outputs, as far as the run has come."""

from typing import Any

from bootstrapper._errors import Failure
from bootstrapper._job.binding import under
from bootstrapper._job.templates import Scope, uses_in
from bootstrapper._worker.captures import Captures


class Outputs:
    def __init__(self, written: dict[str, Any], scope: Scope, captures: Captures) -> None:
        self._written = written
        self._scope = scope
        self._captures = captures
        self._told: dict[str, Any] = {}

    def complete(self) -> dict[str, Any]:
        """An output is null if it needs a capture that no step of this action, or an earlier one, made."""
        outputs = {}
        for name, written in self._written.items():
            needs = {use.key for use in uses_in(written) if use.root == "captured" and use.key}
            try:
                with under(name):
                    outputs[str(name)] = self._scope.plain(written)
            except Failure as failure:
                if needs <= set(self._captures.latest):
                    raise failure.within(f"output '{name}'") from None
                outputs[str(name)] = None
        return outputs

    def so_far(self) -> dict[str, Any]:
        """Null for any that cannot be made."""
        return {str(name): self._if_possible(written) for name, written in self._written.items()}

    def news(self, *, has_captured: bool) -> dict[str, Any]:
        """Those that have changed since the last call. They are all that a worker leaves if it is killed."""
        if self._told and not has_captured:
            return {}
        told, self._told = self._told, self.so_far()
        return {name: value for name, value in self._told.items() if name not in told or told[name] != value}

    def _if_possible(self, written: Any) -> Any:
        # A template could cut a secret into pieces that the redactor does not know.
        if self._captures.hold_secret(written):
            return None
        try:
            return self._scope.plain(written)
        except Failure:
            return None
