"""Renders a step's operation, each argument in its own style, and checks all of it before any is sent."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from bootstrapper._shared.drivers import quoting
from bootstrapper._shared.drivers.api import Operation, Style
from bootstrapper._shared.drivers.blanks import BlankGuard
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.drivers.command_line.put import PrivatePut, Put, declared_name
from bootstrapper._shared.drivers.http import bodies
from bootstrapper._shared.job import binding, unquoted
from bootstrapper._shared.job.model import Call
from bootstrapper._shared.rendering.filters import printed, typed
from bootstrapper._shared.rendering.render import Quote, Scope
from bootstrapper._shared.rendering.template_text import is_composed, strings_in, uses_in, written_out

if TYPE_CHECKING:
    from bootstrapper._shared.drivers.tables.parser import TableParser


def prepare(call: Call, scope: Scope, driver: Driver, transport: str) -> Operation:
    with binding.under(call.operation, call.arguments):
        given = render_arguments(call, scope, driver)
        kind = driver.operations[call.operation]
        if kind is Put and _holds_secret(call.arguments, scope):
            kind = PrivatePut
        operation = checked(binding.bind(given, kind), driver, transport)
        if isinstance(operation, Put) and operation.file is not None and scope.job:
            declared_name(operation.file, scope.job.files)
        return operation


def reads_table(conditions: str | tuple[str, ...]) -> bool:
    return any((use.root, use.key) == ("reply", "table") for use in uses_in(conditions))


def table_parser(call: Call, operation: Operation, driver: Driver) -> "TableParser | None":
    """None unless the call reads `reply.table`. Raises Mistake if there is no template."""
    if not reads_table(call.conditions):
        return None
    from bootstrapper._shared.drivers.tables.choice import parser_for

    return parser_for(call, operation, driver)


def render_arguments(call: Call, scope: Scope, driver: Driver) -> Any:
    kind = driver.operations[call.operation]
    given = _Renderer(call, scope, driver).arguments(kind)
    is_shell = any(hasattr(text, "pieces") for text in strings_in(given))
    if is_shell or kind is Put or "public" in kind.styles.values():
        # Imported only then, since it would slow the start of every other run.
        from bootstrapper._shared.drivers.shell.steps import check_step

        check_step(call, given, kind, scope)
    return given


def checked(operation: Operation, driver: Driver, transport: str) -> Operation:
    operation.check()
    driver.spec.check_operation(operation, transport)
    return operation


@dataclass(frozen=True)
class _Renderer:
    call: Call
    scope: Scope
    driver: Driver

    def arguments(self, kind: type[Operation]) -> Any:
        written = self.scope.without_omitted(self.call.arguments)
        if isinstance(written, dict):
            given = _apply_styles(written, kind.styles, self._render)
            is_request = kind.styles.get("body") == "body"
            if is_request and written.get("json") and given["json"] is None:
                given["json"] = unquoted.NULL  # None is a request with no body.
            return given
        if isinstance(written, str) and (whole := self.scope.lone_map(written)):
            if "public" in map(kind.styles.get, whole):
                _refuse_secrets(written, self.scope)
            return _apply_styles(whole, kind.styles, self._as_data)
        return self._render(written, kind.styles.get(kind.shorthand or "", "text"))

    def _render(self, written: Any, style: Style) -> Any:
        if isinstance(style, dict):
            if isinstance(written, str):
                return self._as_data(self.scope.value(written), style)
            return _apply_styles(written, style, self._render)
        if style == "data":
            return self.scope.value(written)
        if style == "json":
            for text in bodies.commands_in(written):
                self.scope.commands(text, quoting.for_inner_command)
            return self.scope.plain(as_json(written))
        if style in ("field", "header"):
            return self._render_field(written, style)
        if style == "public":
            _refuse_secrets(written, self.scope)
        return self.scope.commands(written, self._quoter(style))

    def _render_field(self, written: Any, style: str) -> Any:
        """For a form, a query or the headers. It is plain data, unless its author gave it a structure."""
        if isinstance(written, dict):
            return {printed(self.scope.value(k)): self._render_field(v, style) for k, v in written.items()}
        if isinstance(written, list):
            return [self._render_field(member, style) for member in written]
        if style == "header" and isinstance(self.scope.value(written), str):
            return self.scope.commands(written, bodies.for_header)
        if isinstance(written, str) and self._is_document(written):
            return self.scope.commands(written, bodies.for_body)
        return self.scope.value(written)

    def _is_document(self, written: str) -> bool:
        return bodies.is_document(self.scope.without_values(written) if is_composed(written) else written)

    def _as_data(self, value: Any, style: Style) -> Any:
        """An argument of a map that one template gave whole."""
        if isinstance(style, dict):
            return _apply_styles(value, style, self._as_data)
        if style == "json":
            return typed(value)
        if style in ("data", "field", "header"):
            return value
        return self.scope.quote(value, self._quoter(style))

    def _quoter(self, style: str) -> Quote:
        if style == "body":
            encodes = any("urlencode" in text for text in written_out(self.call.arguments))
            return partial(bodies.for_body, content_type=self._content_type(), is_encoded=encodes)
        if style == "xml":
            return quoting.for_xml
        quoters = {"command": self.driver.spec.quote, "url": quoting.for_url}
        return partial(BlankGuard(self.call, self.scope).quote, quoters.get(style, quoting.as_written))

    def _content_type(self) -> str:
        appliances = self.scope.job.appliances.values() if self.scope.job else ()
        layers = [each.options.get("headers") for each in appliances if each.driver == self.driver.name]
        if isinstance(self.call.arguments, dict):
            layers.insert(0, self.call.arguments.get("headers"))
        for written in [*layers, getattr(self.driver.spec, "headers", None)]:
            headers = self.scope.value(written) if isinstance(written, str) else written
            if not isinstance(headers, dict):
                continue
            for name, value in headers.items():
                if name.lower() == "content-type":
                    return printed(self.scope.value(value))
        return ""


def _holds_secret(written: Any, scope: Scope) -> bool:
    if isinstance(written, dict):
        written = [written.get("content"), written.get("base64")]
    uses = list(uses_in(written))
    if any(scope.is_secret(use) or (use.root == "item" and scope.secret_item) for use in uses):
        return True
    if not any(use.root in ("captured", "item") for use in uses):
        return False
    # A capture may hold one.
    secrets = ["PRIVATE KEY-----", *scope.names["secrets"].values()]
    secrets += map(scope.names["inputs"].get, scope.secret_inputs)
    return any(secret in text for text in strings_in(scope.value(written)) for secret in secrets if secret)


def _refuse_secrets(written: Any, scope: Scope) -> None:
    for use in uses_in(written):
        if scope.is_secret(use) or (use.root == "item" and scope.secret_item):
            raise use.mistake("a secret cannot stand here, where other programs could see it")


def _apply_styles(tree: Any, styles: dict[str, Style], render: Callable[[Any, Style], Any]) -> Any:
    if isinstance(tree, dict):
        return {key: render(value, styles.get(key, "text")) for key, value in tree.items()}
    if isinstance(tree, list):
        return [render(member, styles) for member in tree]
    return tree


def as_json(tree: Any) -> Any:
    """Apply JSON's own rules to the scalars that were written without quotes."""
    return typed(tree, _json_scalar)


def _json_scalar(text: Any) -> Any:
    is_plain = getattr(text, "plain", False)
    if is_plain and (text in ("", "true", "false", "null") or unquoted.JSON_NUMBER.fullmatch(text)):
        return json.loads(text or "null")
    return text
