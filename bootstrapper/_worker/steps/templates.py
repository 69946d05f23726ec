"""Questions about a step's templates. Among names, None stands for one that is computed: `secrets[item]`."""

from collections.abc import Collection
from typing import Any

from bootstrapper._shared.job.model import Step
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.template_text import uses_in


def names_read(root: str, templates: Any) -> set[str | None]:
    """The names that the templates read under `root`, such as "captured"."""
    return {use.key for use in uses_in(templates) if use.root == root}


def reads_secret(templates: Any, names: Collection[str]) -> bool:
    return not names_read("secrets", templates).isdisjoint({None, *names})


def when_is_false(step: Step, scope: Scope) -> bool:
    return step.when is not None and not scope.condition(step.when)
