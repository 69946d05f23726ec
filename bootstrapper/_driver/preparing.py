"""Renders a step's operation, each argument in its own style, and checks all of it before any is sent."""

import json
from collections.abc import Callable
from typing import Any

from bootstrapper._driver import quoting
from bootstrapper._driver.catalog import Driver
from bootstrapper._driver.contract import Operation, Style
from bootstrapper._errors import Mistake
from bootstrapper._job.binding import bind, under
from bootstrapper._job.filters import typed
from bootstrapper._job.model import Call
from bootstrapper._job.templates import Piece, Scope, uses_in
from bootstrapper._job.unquoted import JSON_NUMBER


def prepare(call: Call, scope: Scope, driver: Driver, transport: str) -> Operation:
    with under(call.operation, call.arguments):
        given = render_arguments(call, scope, driver)
        return checked(bind(given, driver.operations[call.operation]), driver, transport)


def render_arguments(call: Call, scope: Scope, driver: Driver) -> Any:
    kind, written = driver.operations[call.operation], call.arguments

    def style_of(key: str | None) -> Style:
        return kind.styles.get(key or "", "text")

    if isinstance(written, dict):
        return {key: _render(value, style_of(key), scope, driver) for key, value in written.items()}
    if isinstance(written, str) and (whole := scope.lone_map(written)):
        if "public" in map(style_of, whole):
            _refuse_secrets(written, scope)
        return {key: _as_data(value, style_of(key), scope, driver) for key, value in whole.items()}
    return _render(written, style_of(kind.shorthand), scope, driver)


def checked(operation: Operation, driver: Driver, transport: str) -> Operation:
    operation.check()
    driver.spec.check_operation(operation, transport)
    return operation


def _quoter(style: str, driver: Driver) -> Callable[[list[Piece]], str]:
    quoters = {"command": driver.spec.quote, "url": quoting.for_url, "xml": quoting.for_xml}
    return quoters.get(style, quoting.as_written)


def _render(written: Any, style: Style, scope: Scope, driver: Driver) -> Any:
    if isinstance(style, dict):
        if isinstance(written, str):
            return _as_data(scope.value(written), style, scope, driver)
        return _each(written, style, lambda value, its: _render(value, its, scope, driver))
    if style == "data":
        return scope.value(written)
    if style == "json":
        return scope.plain(as_json(written))
    if style == "public":
        _refuse_secrets(written, scope)
    return scope.commands(written, _quoter(style, driver))


def _refuse_secrets(written: Any, scope: Scope) -> None:
    for use in uses_in(written):
        if scope.is_secret(use) or (use.root == "item" and scope.secret_item):
            raise Mistake("a secret cannot stand here, where other programs could see it", line=use.line)


def _as_data(value: Any, style: Style, scope: Scope, driver: Driver) -> Any:
    """An argument of a map that one template gave whole."""
    if isinstance(style, dict):
        return _each(value, style, lambda member, its: _as_data(member, its, scope, driver))
    if style == "json":
        return typed(value)
    return value if style == "data" else scope.quote(value, _quoter(style, driver))


def _each(tree: Any, styles: dict[str, Style], render: Callable[[Any, Style], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: render(value, styles.get(key, "text")) for key, value in tree.items()}
    return [render(member, styles) for member in tree] if isinstance(tree, list) else tree


def as_json(tree: Any) -> Any:
    """JSON's own rules, for scalars that were written without quotes."""
    if isinstance(tree, dict):
        return {key: as_json(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [as_json(member) for member in tree]
    if getattr(tree, "plain", False) and (
        tree in ("", "true", "false", "null") or JSON_NUMBER.fullmatch(tree)
    ):
        return json.loads(tree or "null")
    return tree
