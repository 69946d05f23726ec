"""Gathers all that decides what a step sends, and makes the step's fingerprint of it."""

import ast
import json
from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.drivers.command_line.put import Put, declared_file
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.protocol import fingerprints
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.template_text import files_in, is_template, uses_in
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.run_context import RunContext


def step_fingerprint(
    step: Step, operation: Operation, appliance: ApplianceConnection, scope: Scope, run: RunContext
) -> str:
    entry = appliance.as_written
    is_idempotent = appliance.spec.is_idempotent(operation)
    # A host that is corrected in the job's text is the same appliance by another name.
    host = entry.host if is_template(entry.host) else entry.server
    options = entry.options if is_idempotent or _has_code(operation) else entry.options.get("headers")
    templates: list[Any] = [step.arguments, host, entry.port, entry.command, options]
    parts = [scope.value(templates), _driver_part(operation, appliance.driver, run.work.drivers)]
    if is_idempotent:
        conditions = [step.expect, step.until, step.capture]
        parts.append(conditions)
        if digests := files_in(conditions):
            parts.append(digests)
        if step.textfsm is not None:
            parts.append(run.work.files[step.textfsm].sha256)
    if isinstance(operation, Put) and operation.file is not None:
        parts.append(declared_file(operation.file, run.work.files).sha256)
    if implied := appliance.implied_by(operation):
        parts.append(implied)
        templates.append(appliance.templates)
    data = json.dumps(parts).encode()
    templates.append(step.for_each)
    if any(map(scope.is_secret, uses_in(templates))) or run.captures.with_secret(templates):
        return fingerprints.of_secret(data, run.secrets.fingerprint_key)
    return fingerprints.of_public(data)


def _driver_part(operation: Operation, driver: Driver, brought: Mapping[str, str]) -> Any:
    """Only drivers that came with the job count. An upgrade of another is no reason to repeat a step."""
    if driver.name not in brought:
        return None
    code = "\n".join(text for key, text in sorted(brought.items()) if key.startswith(f"{driver.name}/"))
    if driver.spec.is_idempotent(operation):
        return [brought[driver.name], code]
    # A driver is corrected for the step that failed, which must not repeat another that is unsafe.
    if _has_code(operation):
        return _code_of(type(operation).__name__, code)
    return [driver.spec.describe(operation), getattr(driver.spec, "headers", None)]


def _has_code(operation: Operation) -> bool:
    return type(operation).perform is not Operation.perform


def _code_of(name: str, source: str) -> list[str]:
    """The statements that define `name` and all that it refers to, without their comments."""
    statements = ast.parse(source).body
    names = {name}
    while True:
        reached = [each for each in statements if _defined_by(each) & names]
        used = {node.id for each in reached for node in ast.walk(each) if isinstance(node, ast.Name)}
        if used <= names:
            return [ast.unparse(each) for each in reached]
        names |= used


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}
