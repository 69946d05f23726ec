"""Works out the job's outputs, as far as the run has come. Each is exact, or else withheld."""

from typing import Any

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.binding import under
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.template_text import uses_in
from bootstrapper._worker.reporting.reporter import Withheld
from bootstrapper._worker.steps.captures import Captures
from bootstrapper._worker.steps.templates import names_read


class Outputs:
    def __init__(self, written: dict[str, Any], scope: Scope, captures: Captures) -> None:
        self._written = written
        self._scope = scope
        self._captures = captures
        self._reported: dict[str, Any] = {}

    def render(self, *, has_succeeded: bool = False) -> dict[str, Any]:
        """One that cannot be rendered is null. After a success, only if it needs a capture never made."""
        outputs = {}
        for name, written in self._written.items():
            try:
                with under(name):
                    outputs[str(name)] = self._exact(written)
            except Failure as failure:
                if has_succeeded and names_read("captured", written) <= {None, *self._captures.latest}:
                    raise failure.within(f"output '{name}'") from None
                outputs[str(name)] = None
        return outputs

    def updates(self, *, has_captured: bool) -> dict[str, Any]:
        """Those that have changed since the last call. They are all that a worker leaves if it is killed."""
        if self._reported and not has_captured:
            return {}
        before = self._reported
        now = self._reported = self.render()
        return {name: value for name, value in now.items() if name not in before or before[name] != value}

    def _exact(self, written: Any) -> Any:
        """Only a capture can make it withheld: all else that an output can read is stored anyway."""
        value = self._scope.plain(written)
        hidden = self._captures.with_secret(written)
        if not hidden or self._is_independent_of_secrets(written, value):
            return value
        return Withheld(f"withheld, because capture '{hidden[0]}' holds a secret")

    def _is_independent_of_secrets(self, written: Any, value: Any) -> bool:
        """Whether it would be the same with other secrets."""
        redactor = self._captures.redactor
        try:
            is_same = self._scope.with_decoys(uses_in(written), redactor).plain(written) == value
        except Failure:
            return False
        return is_same and not redactor.holds_secret(value)
