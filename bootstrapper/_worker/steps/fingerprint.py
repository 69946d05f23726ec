"""Gathers all that decides what a step sends, and makes the step's fingerprint of it."""

import ast
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.protocol import fingerprints
from bootstrapper._shared.rendering.render import Scope, is_template, uses_in
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.captures import Captures


@dataclass(frozen=True)
class Fingerprinter:
    key: bytes
    # The texts of the drivers that came with the job. An upgrade of another is no reason to repeat a step.
    drivers: Mapping[str, str]
    captures: Captures

    def of(self, step: Step, operation: Operation, appliance: ApplianceConnection, scope: Scope) -> str:
        driver, written = appliance.setting.driver, appliance.as_written
        is_repeatable = driver.spec.is_idempotent(operation)
        has_code = type(operation).perform is not Operation.perform
        # A host that is corrected in the job's text is the same appliance by another name.
        templates: list[Any] = [step.arguments, written.host if is_template(written.host) else None]
        templates += [written.port, written.command]
        templates.append(written.options if is_repeatable or has_code else written.options.get("headers"))
        parts = [scope.value(templates), self._of_driver(operation, appliance, is_repeatable, has_code)]
        if is_repeatable:
            parts.append([step.expect, step.until, step.capture])
        if implied := appliance.implied_by(operation):
            parts.append(implied)
            templates.append(appliance.keys)
        data = json.dumps(parts).encode()
        if self._reads_secret([templates, step.for_each], scope):
            return fingerprints.of_secret(data, self.key)
        return fingerprints.of_public(data)

    def _reads_secret(self, templates: Any, scope: Scope) -> bool:
        return any(map(scope.is_secret, uses_in(templates))) or bool(self.captures.with_secret(templates))

    def _of_driver(
        self, operation: Operation, appliance: ApplianceConnection, is_repeatable: bool, has_code: bool
    ) -> Any:
        """A driver is corrected for the step that failed, which must not repeat another that is unsafe."""
        driver = appliance.setting.driver
        if driver.name not in self.drivers:
            return None
        code = self.drivers.get(f"{driver.name}/driver.py", "")
        if is_repeatable:
            return [self.drivers[driver.name], code]
        if has_code:
            return _code_of(type(operation).__name__, code)
        return [driver.spec.describe(operation), getattr(driver.spec, "headers", None)]


def _code_of(name: str, source: str) -> list[str]:
    """The statements that define `name` and all that it refers to, without their comments."""
    statements = ast.parse(source).body
    reached: set[int] = set()
    names = {name}
    while found := {at for at, each in enumerate(statements) if _defined_by(each) & names} - reached:
        reached |= found
        for at in found:
            names |= {node.id for node in ast.walk(statements[at]) if isinstance(node, ast.Name)}
    return [ast.unparse(statements[at]) for at in sorted(reached)]


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}
