"""What a step is called in the result, and what a later attempt knows it by."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.job.inputs import for_templates
from bootstrapper._shared.job.model import Job, Step
from bootstrapper._shared.protocol.events import StepName, one_sentence
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.template_text import is_template, strings_in, uses_in


class StepKeys:
    def __init__(self, job: Job, public_inputs: Mapping[str, Any], redactor: Redactor) -> None:
        self._job = job
        self._inputs = for_templates(job, public_inputs)
        self._redactor = redactor
        self._occurrences: Counter[str] = Counter()

    def planned(self, index: int, step: Step) -> StepName:
        first_line = next(strings_in(step.arguments), "").strip().partition("\n")[0]
        shown = first_line if isinstance(step.arguments, str | list) and first_line != "true" else ""
        if step.operation == "set_password" and not is_template(first_line):
            shown = ""
        if len(shown) > 50:
            shown = shown[:47] + "..."
        name = step.name or f"{step.operation} {shown}".strip()
        return StepName(index, str(name), str(self._job.appliance_of(step)))

    def taken(self, index: int, step: Step, names: Mapping[str, Any]) -> StepName:
        """The key is IDENTITY/TEXT: which step it is, and how it is written, with the inputs it names."""
        planned = self.planned(index, step)
        name = planned.name
        item = self._redactor.value(names.get("item"))
        if "item" in names:
            label = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
            name = f"{name} [{one_sentence(self._redactor.text(label))[:60]}]"
        appliance = self._job.appliances[planned.appliance]
        written = [step.operations, appliance.host, appliance.server]
        read = {use.key for use in uses_in(written) if use.root == "inputs"}
        read |= {name for name, declared in self._job.inputs.items() if declared.identity}
        inputs = {key: value for key, value in self._inputs.items() if key in read or None in read}
        identity = _digest([planned.appliance, step.name or step.operations, item])
        self._occurrences[identity] += 1
        key = f"{identity}.{self._occurrences[identity]}/{_digest([step.operations, inputs])}"
        return StepName(index, name, planned.appliance, key)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
