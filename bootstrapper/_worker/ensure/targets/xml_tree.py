"""XML as the engine's tree: a container or a list's entry is a section, and a leaf is a line."""

import ipaddress
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple, Self
from xml.sax.saxutils import escape, quoteattr

from lxml import etree

from bootstrapper._shared.drivers.netconf.markup import BASE, NAMESPACES
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.protocol.state import Path
from bootstrapper._worker.ensure.shown import Edit, Item, Sections, Shown
from bootstrapper._worker.ensure.targets.yang import Schema, Shape
from bootstrapper._worker.sessions.netconf.diff import USUAL_KEYS

_PREFIXED = re.compile(r"([A-Za-z_][\w.-]*):(?=[A-Za-z_])")
_NUMBER = re.compile(r"[-+]?[0-9]{1,20}(\.[0-9]{1,18})?")
_PARSER = etree.XMLParser(
    resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=True, recover=True
)


class Node(NamedTuple):
    item: Item
    # Its start tag and its keys, or all of a leaf.
    markup: str


def head_of(text: str) -> str:
    """The element's name, with its namespace where that is not its parent's."""
    return text.partition(" ")[0]


class XmlReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        # The author's, for a server that does not offer its modules. A leaf-list has none.
        self.keys: Mapping[str, tuple[str, ...]] = {}
        # By the heads of an element and of those around it.
        self.shapes: dict[Path, Shape] = {}

    def nodes(self, xml: str) -> Iterator[Node]:
        """Each before those in it. `xml` has been checked already."""
        root = etree.fromstring(f"<_ {NAMESPACES}>{xml}</_>".encode(), _PARSER)
        if [each.tag for each in root] == [f"{{{BASE}}}config"]:
            root = root[0]
        return self._under(root, (), (), BASE, ())

    def _under(self, parent: Any, path: Path, heads: Path, outer: str, keys: Path) -> Iterator[Node]:
        for element in parent:
            namespace, name = _name_of(element)
            if name in keys:
                continue
            head = name if namespace == outer else f"{name}{{{namespace}}}"
            shape = self._shape_of(element, (*heads, head))
            start = f"<{name}" if namespace == outer else f"<{name} xmlns={quoteattr(namespace)}"
            if shape.kind in ("leaf", "leaf-list"):
                value, markup = _leaf(element, start)
                yield Node(Item(path, f"{head} {value}".rstrip(" ")), markup)
                continue
            leaves = {_name_of(each)[1]: each for each in element}
            if missing := [key for key in shape.keys if key not in leaves]:
                raise Mistake(f"an entry of <{name}> lacks its key <{missing[0]}>")
            values = [_leaf(leaves[key], f"<{key}") for key in shape.keys]
            item = Item(path, " ".join([head, *(f"[{value}]" for value, _ in values)]))
            yield Node(item, "".join([start, ">", *(markup for _, markup in values)]))
            yield from self._under(element, item.inside, (*heads, head), namespace, shape.keys)

    def _shape_of(self, element: Any, heads: Path) -> Shape:
        known = self.shapes.get(heads)
        if known is None or (known.kind == "leaf" and len(element)):
            known = self.shapes[heads] = self._find_shape(element, heads)
        return known

    def _find_shape(self, element: Any, heads: Path) -> Shape:
        namespace, name = _name_of(element)
        leaves = [_name_of(each)[1] for each in element]
        if name in self.keys and bool(self.keys[name]) == bool(leaves):
            return Shape("list" if leaves else "leaf-list", self.keys[name])
        parent = heads[-2].partition("{")[0] if len(heads) > 1 else ""
        if shape := self._schema.shape(namespace, parent, name, leaves):
            return shape
        if leaves and leaves[0] in USUAL_KEYS and not len(element[0]):
            return Shape("list", (leaves[0],))
        return Shape("container" if leaves else "leaf")


class ShownXml(Shown):
    def __init__(
        self, sections: Sections, shapes: Mapping[Path, Shape], defaults: frozenset[Item] = frozenset()
    ) -> None:
        """`defaults` are in force without being shown."""
        super().__init__(sections)
        self._shapes, self._defaults = shapes, defaults
        self._by_head: dict[Path, dict[str, list[str]]] = {}
        self._by_loose_text: dict[Path, dict[str, str]] = {}

    def with_sections(self, sections: Sections) -> Self:
        return type(self)(sections, self._shapes, self._defaults)

    def shape(self, item: Item) -> Shape:
        return self._shapes.get(tuple(map(head_of, item.inside)), Shape())

    def find(self, item: Item) -> Item | None:
        found = Item(self._path_of(item.path), item.text)
        return found if found in self else None

    def guess(self, item: Item) -> Item | None:
        """A server gives a number or an address in a form of its own."""
        if found := self.find(item):
            return found
        path = self._path_of(item.path)
        if path not in self._by_loose_text:
            self._by_loose_text[path] = {_loose(text): text for text in self.sections.get(path, ())}
        text = self._by_loose_text[path].get(_loose(item.text))
        return Item(path, text) if text else None

    def is_doubtful(self, item: Item) -> bool:
        return item in self._defaults

    def key_of(self, item: Item) -> str | None:
        return head_of(item.text) if self.shape(item).kind == "leaf" else None

    def displaced_by(self, item: Item) -> list[Item]:
        """Another value of a leaf, and the other cases of a choice."""
        path, shape, head = self._path_of(item.path), self.shape(item), head_of(item.text)
        if shape.kind != "leaf" and not shape.choice:
            return []
        by_head = self._heads_in(path)
        rivals = [text for text in by_head.get(head, ()) if shape.kind == "leaf" and text != item.text]
        for texts in by_head.values() if shape.choice else ():
            other = self.shape(Item(path, texts[0])).choice
            if other and shape.choice and other[0] == shape.choice[0] and other != shape.choice:
                rivals += texts
        return [Item(path, text) for text in rivals]

    def list_of(self, item: Item) -> str | None:
        return head_of(item.text) if self.shape(item).is_ordered else None

    def required_in(self, section: Item) -> list[Item]:
        lines = (Item(section.inside, text) for text in self.sections.get(section.inside, ()))
        return [line for line in lines if self.shape(line).is_mandatory]

    def require_distinct(self, wanted: list[Edit], repeated: set[Path]) -> None:
        """`repeated` stand several times in one place, though they are not known as lists."""
        for edit in wanted:
            if tuple(map(head_of, edit.item.inside)) in repeated:
                name = head_of(edit.item.text).partition("{")[0]
                advice = (
                    f"if it is a list, name its keys, as in 'keys: {{{name}: [LEAF]}}', or [] for a leaf-list"
                )
                raise Mistake(f"cannot tell one <{name}> from another; {advice}")

    def _heads_in(self, path: Path) -> dict[str, list[str]]:
        if path not in self._by_head:
            by_head = self._by_head[path] = {}
            for text in self.sections.get(path, ()):
                by_head.setdefault(head_of(text), []).append(text)
        return self._by_head[path]

    def _path_of(self, path: Path) -> Path:
        if not path or path in self.sections:
            return path
        found = self.guess(Item(path[:-1], path[-1]))
        return found.inside if found else path


def _name_of(element: Any) -> tuple[str, str]:
    namespace, _, name = element.tag.rpartition("}")
    return namespace[1:], name


def _leaf(element: Any, start: str) -> tuple[str, str]:
    """Its value, and its markup. A prefix in a value, such as an identity's, is each writer's own choice."""
    text = (element.text or "").strip()
    used = sorted({prefix for prefix in _PREFIXED.findall(text) if prefix in element.nsmap})
    declared = "".join(f" xmlns:{prefix}={quoteattr(element.nsmap[prefix])}" for prefix in used)
    value = _PREFIXED.sub(lambda found: "" if found[1] in used else found[0], text)
    return value, f"{start}{declared}>{escape(text)}</{_name_of(element)[1]}>"


def _loose(text: str) -> str:
    return re.sub(r"(?<=[ \[])[-+\w.:/]+(?=\]|$)", lambda value: _canonical(value[0]), text)


def _canonical(value: str) -> str:
    if _NUMBER.fullmatch(value):
        return str(Decimal(value).normalize())
    if value.count(":") > 1:
        with suppress(ValueError):
            return str(ipaddress.ip_interface(value))
        return value.lower()
    return value
