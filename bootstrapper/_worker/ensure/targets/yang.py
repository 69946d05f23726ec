"""Reads from a server's YANG modules what XML does not tell: lists' keys, leaf-lists, order and choices.

It goes by names, and expands no grouping, since a full compiler takes many seconds on a vendor's modules.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from xml.sax.saxutils import escape

from bootstrapper._shared.drivers.netconf.markup import elements
from bootstrapper._shared.errors import Mistake
from bootstrapper._worker.sessions.netconf.client import RpcError

_MONITORING = 'xmlns="urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring"'
_SCHEMAS = (
    f'<get><filter type="subtree"><netconf-state {_MONITORING}><schemas/></netconf-state></filter></get>'
)
_TOKEN = re.compile(r"""(?s)//[^\n]*|/\*.*?\*/|"((?:[^"\\]|\\.)*)"|'([^']*)'|([{};])|([^\s{};"']+)""")
_NODES = ("container", "list", "leaf", "leaf-list")


@dataclass(frozen=True)
class Shape:
    kind: str = "leaf"
    keys: tuple[str, ...] = ()
    is_ordered: bool = False
    is_mandatory: bool = False
    # The name of the choice that it is in, and of its case.
    choice: tuple[str, str] | None = None
    # The node that it is in. None where a grouping or an augment leaves that open.
    parent: str | None = None


@dataclass
class _Statement:
    keyword: str
    argument: str
    inner: list["_Statement"] = field(default_factory=list)

    def value_of(self, keyword: str) -> str:
        return next((each.argument for each in self.inner if each.keyword == keyword), "")


class Schema:
    """It asks for a module when its namespace is first met."""

    def __init__(self, ask: Callable[[str], str]) -> None:
        self._ask = ask
        self._shapes_in = cache(self._read_namespace)
        self._module = cache(self._read_module)

    def shape(self, namespace: str, parent: str, name: str, leaves: Collection[str]) -> Shape | None:
        """`leaves` are the names of the element's own. None if the server does not tell."""
        shapes = self._shapes_in(namespace).get(name, [])
        fitting = [each for each in shapes if each.parent == parent] or [
            each for each in shapes if each.parent is None
        ]
        if leaves:
            fitting = [each for each in fitting if each.kind in ("container", "list")]
        keyed = [each for each in fitting if each.keys and set(each.keys) <= set(leaves)]
        return next(iter(keyed or sorted(fitting, key=lambda each: bool(each.keys))), None)

    @cached_property
    def _modules(self) -> dict[str, list[tuple[str, str]]]:
        """By namespace, the name and the revision of each module and submodule."""
        found = defaultdict(list)
        for top in elements(self._answer(_SCHEMAS)):
            for schema in top.iterfind(".//{*}schema"):
                namespace, name, revision, language = (
                    schema.findtext(f"{{*}}{leaf}", "").strip()
                    for leaf in ("namespace", "identifier", "version", "format")
                )
                if language.endswith("yang"):
                    found[namespace].append((name, revision))
        return found

    def _read_namespace(self, namespace: str) -> dict[str, list[Shape]]:
        shapes = defaultdict(list)
        waiting = [name for name, _ in self._modules.get(namespace, ())]
        seen = set(waiting)
        while waiting:
            module = self._module(waiting.pop())
            for name, shape in _shapes_under(module, "", None):
                shapes[name].append(shape)
            needed = set(_needed_by(module)) - seen
            seen |= needed
            waiting += sorted(needed)
        return shapes

    def _read_module(self, name: str) -> _Statement:
        revisions = [revision for each in self._modules.values() for known, revision in each if known == name]
        version = f"<version>{escape(max(revisions))}</version>" if any(revisions) else ""
        text = self._answer(
            f"<get-schema {_MONITORING}><identifier>{escape(name)}</identifier>{version}</get-schema>"
        )
        return _parse(text)

    def _answer(self, request: str) -> str:
        try:
            return self._ask(request)
        except (RpcError, Mistake):  # Not every server offers its modules, or offers them to every user.
            return ""


def _parse(text: str) -> _Statement:
    opened = [_Statement("", "")]
    words: list[str] = []
    for token in _TOKEN.finditer(text):
        if not token.lastindex or token[0] == "+":
            continue
        if not token[3]:
            words.append(token[token.lastindex])
        elif token[3] == "}":
            del opened[max(len(opened) - 1, 1) :]
        elif words:
            opened[-1].inner.append(_Statement(words[0], "".join(words[1:])))
            opened += opened[-1].inner[-1:] if token[3] == "{" else []
            words = []
    return next(iter(opened[0].inner), opened[0])


def _shapes_under(
    statement: _Statement, parent: str | None, choice: tuple[str, str] | None
) -> Iterator[tuple[str, Shape]]:
    for inner in statement.inner:
        if statement.keyword == "choice":
            choice = statement.argument, inner.argument
        if inner.keyword in _NODES and inner.value_of("config") != "false":
            keys = tuple(key.rpartition(":")[2] for key in inner.value_of("key").split())
            is_ordered = inner.value_of("ordered-by") == "user"
            is_mandatory = inner.value_of("mandatory") == "true"
            yield inner.argument, Shape(inner.keyword, keys, is_ordered, is_mandatory, choice, parent)
            yield from _shapes_under(inner, inner.argument, None)
        elif inner.keyword in ("choice", "case"):
            yield from _shapes_under(inner, parent, choice)
        elif inner.keyword in ("grouping", "augment"):
            yield from _shapes_under(inner, None, None)


def _needed_by(module: _Statement) -> Iterator[str]:
    """Its submodules, and the modules whose groupings it uses."""
    used = {name.partition(":")[0] for name in _uses_in(module) if ":" in name}
    for each in module.inner:
        if each.keyword == "include" or (each.keyword == "import" and each.value_of("prefix") in used):
            yield each.argument


def _uses_in(statement: _Statement) -> Iterator[str]:
    for inner in statement.inner:
        yield from [inner.argument] if inner.keyword == "uses" else _uses_in(inner)
