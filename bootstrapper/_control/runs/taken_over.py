"""Finds the steps of a member's DELETE that would undo the join of another, who has its name or address."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from bootstrapper._control.ledger.subject import LastRun
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.rendering.template_text import uses_of_step, written_out
from bootstrapper._shared.rendering.uses import Use

# Such as ("inputs", "address").
_Name = tuple[str, str]


def steps_taken_over(
    job: Job,
    inputs: Mapping[str, Any],
    own: LastRun | None,
    others: Iterable[LastRun],
    naming: Collection[str],
) -> dict[int, str]:
    """By the step's index, the member to whom it now belongs. `naming` are the inputs that name a member."""
    ours = _values(inputs, own.captured if own else {})
    found: dict[int, str] = {}
    for other in others:
        shared = {name for name in naming if inputs.get(name) and inputs[name] == other.inputs.get(name)}
        if shared and _has_better_claim(other, own):
            theirs = _values(other.inputs, other.captured)
            found |= dict.fromkeys(_same_steps(job, ours, theirs, shared), other.member.partition(":")[2])
    return found


def _has_better_claim(other: LastRun, own: LastRun | None) -> bool:
    """The later join has it, unless it is ours and has failed."""
    if own is None or other.created > own.created:
        return True
    return bool(other.previous) and not own.previous


def _values(inputs: Mapping[str, Any], captured: Mapping[str, Any]) -> dict[_Name, Any]:
    roots = {"inputs": inputs, "previous": inputs, "captured": captured}
    return {(root, key): value for root, values in roots.items() for key, value in values.items()}


def _same_steps(job: Job, ours: dict[_Name, Any], theirs: dict[_Name, Any], shared: set[str]) -> list[int]:
    """Those that read a shared name, and nothing that tells the two members apart."""
    known = {*ours, *theirs}
    different = {name for name in known if ours.get(name) != theirs.get(name)}
    naming = {(root, key) for root, key in known if key in shared or root == "captured"}
    same = []
    for index, step in enumerate(job.steps_for(Action.DELETE)):
        read = _names(uses_of_step(step), known)
        if any("BOOTSTRAPPER_INPUT" in text for text in written_out(step.arguments)):
            read |= {("inputs", name) for name in job.inputs}
        appliance = job.appliances[job.appliance_of(step)]
        made = {("captured", str(name)) for name in step.capture}
        known |= made
        if different & (read | _names(uses_of_step(step, appliance), known)):
            different |= made
        elif read & naming:
            naming |= made
            same.append(index)
    return same


def _names(uses: Iterable[Use], known: set[_Name]) -> set[_Name]:
    """A use of a whole root, such as `inputs[item]`, may read any name under it."""
    return {(root, key) for use in uses for root, key in known if use.root == root and use.key in (None, key)}
