"""Runs a DELETE's steps. It goes on past an appliance that is down, and comes back to it."""

from collections.abc import Iterator
from dataclasses import dataclass

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.rendering.template_text import uses_of_step
from bootstrapper._worker.steps.appliance import ApplianceConnection, NoAnswer
from bootstrapper._worker.steps.step import StepRun

# While other appliances have steps to come: how long to wait for a login, and how much time to keep
# back from a step that is safe to cut off. Neither is more than a quarter of the time that is left.
_PATIENCE_SECONDS = 30
_KEPT_BACK_SECONDS = 10
# With less time than this, another round would give no appliance a fair try.
_LAST_ROUND_SECONDS = 2


@dataclass
class QueuedStep:
    step: Step
    appliance: ApplianceConnection
    items: Iterator[StepRun]
    _current: StepRun | None = None

    def must_follow(self, earlier: "QueuedStep") -> bool:
        if earlier.appliance is self.appliance:
            return True
        uses = uses_of_step(self.step, self.appliance.as_written)
        # `captured.get(NAME)` has no key here. It says that the step can do without.
        read = {use.key for use in uses if use.root in ("captured", "secrets")}
        return not read.isdisjoint(earlier.step.capture)

    def run(self, share: float) -> None:
        """`share` is the most time that it may cost the others, or 0 if there are none."""
        self._current = self._current or next(self.items, None)
        while self._current:
            with self.appliance.impatient(min(share, _PATIENCE_SECONDS)):
                self._current.execute(keep_back=min(share, _KEPT_BACK_SECONDS))
            self._current = next(self.items, None)


def run_deletion(queue: list[QueuedStep], deadline: Deadline, failures: dict[str, Failure]) -> None:
    """Raises the first failure, once every other appliance has had its steps. It adds each to `failures`."""
    while queue:
        queue = _run_round(queue, failures, deadline)
    if failures:
        raise next(iter(failures.values()))


def _run_round(queue: list[QueuedStep], failures: dict[str, Failure], deadline: Deadline) -> list[QueuedStep]:
    """Returns the steps that are put off."""
    postponed: list[QueuedStep] = []
    for position, queued in enumerate(queue):
        name = queued.appliance.name
        if name in failures:
            continue
        if any(map(queued.must_follow, postponed)):
            postponed.append(queued)
            continue
        others = {each.appliance.name for each in (*postponed, *queue[position:])} - {name, *failures}
        share = 0.0
        if others and deadline.remaining > _LAST_ROUND_SECONDS:
            share = deadline.remaining / 4
        try:
            queued.run(share)
        except NoAnswer:
            postponed.append(queued)
        except Failure as failure:
            failures[name] = failure
    return postponed
