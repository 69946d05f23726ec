"""What the engine needs of a kind of driver."""

from collections.abc import Callable, Collection, Sequence
from importlib import import_module
from typing import Any

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.spec import Spec
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.ensure.shown import Edit, Item, Shown
from bootstrapper._worker.sessions.base import OperationContext, Session


class BaseTarget:
    """In each method, `ensure` is the kind's own `ensure` operation. That of a withdrawal is empty."""

    # A reading has all that any step can declare, so the next step can use it too.
    reads_all = True

    def __init__(self, spec: Any) -> None:
        self.spec = spec

    def read(self, session: Session, context: OperationContext, ensure: Any, roots: Collection[str]) -> Shown:
        """`roots` are the top lines under which the job has, or had, anything."""
        raise NotImplementedError

    def forget(self) -> None:
        """Something else may have changed the appliance since the last reading."""

    def declared(self, ensure: Any, shown: Shown) -> list[Edit]:
        """The lines that a step wants, in its order. Raises Mistake for a text that cannot be read."""
        raise NotImplementedError

    def sent_by(self, operation: Operation, shown: Shown) -> list[Edit]:
        """The lines that a step of another kind puts there, as far as its text tells."""
        return []

    def operations(self, edits: Sequence[Edit], shown: Shown, ensure: Any) -> list[Operation]:
        """What makes the edits. It may be sent twice."""
        raise NotImplementedError

    def confirm_reading(self, session: Session, context: OperationContext) -> None:
        """Before a step's first edit: fail if the last reading may have lacked a part."""

    def recover(self, session: Session, context: OperationContext, ensure: Any) -> None:
        """After `context.change` was cut off: let no timer take back what the next reading shows."""

    def blame(self, failure: Failure, edits: Sequence[Edit]) -> Failure:
        """An EditRefused, if a refusal names one of the edits and another way may be tried."""
        return failure

    def without_pipeline(self, ensure: Any, failure: Failure) -> Operation | None:
        """The same step, if the failure comes of sending lines ahead, which its author did not ask for."""
        return None

    def unseen(self, ensure: Any, wanted: Sequence[Edit], shown: Shown) -> set[Item]:
        """The wanted lines that the appliance takes, and does not show as they are."""
        return set()

    def exclusive(self, ensure: Any, shown: Shown) -> Callable[[Item], bool] | None:
        """Whether nobody but the job may have a line. None if the step claims nothing."""
        return None

    def withdrawal(self, empty: Any, written: Sequence[Any]) -> Any:
        """`empty`, with those options of the job's `ensure` steps that a withdrawal needs too."""
        return empty


def target_for(spec: Spec) -> BaseTarget:
    target: BaseTarget = import_module(f"bootstrapper._worker.ensure.targets.{spec.kind}").Target(spec)
    return target
