"""`ensure` on a NETCONF server."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from xml.sax.saxutils import quoteattr

from msgspec.structs import replace

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.netconf.markup import without_declaration
from bootstrapper._shared.drivers.netconf.operations import EditConfig, EnsureXml
from bootstrapper._shared.drivers.netconf.spec import Spec
from bootstrapper._shared.protocol.state import Path
from bootstrapper._worker.ensure.shown import Edit, Item, Sections, Shown
from bootstrapper._worker.ensure.targets.base import BaseTarget
from bootstrapper._worker.ensure.targets.xml_tree import Node, ShownXml, XmlReader, head_of
from bootstrapper._worker.ensure.targets.yang import Schema
from bootstrapper._worker.sessions.base import OperationContext, Session
from bootstrapper._worker.sessions.netconf.client import WITH_DEFAULTS, NetconfClient
from bootstrapper._worker.sessions.netconf.confirmed_commit import cancel_unconfirmed
from bootstrapper._worker.sessions.netconf.session import NetconfSession

_OPERATION = ' nc:operation="{}"'
_NETCONFD = r"netconfcentral\.org/ns/yuma"
# iana-crypt-hash: a server stores the hash of such a value.
_CLEAR_TEXT = " $0$"


class Target(BaseTarget):
    reads_all = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._reader = XmlReader(Schema(self._ask))
        # Of the last reading.
        self._client: NetconfClient
        self._context: OperationContext
        # By their heads: elements that have stood twice in one place, and those that then differed.
        self._twice: set[Path] = set()
        self._repeated: set[Path] = set()

    def read(
        self, session: Session, context: OperationContext, ensure: EnsureXml, roots: Collection[str]
    ) -> Shown:
        assert isinstance(session, NetconfSession)
        self._client, self._context = session.client, context
        self._reader.keys = {**self._reader.keys, **ensure.keys}
        own = (node.item.text for node in self._nodes_of(ensure) if not node.item.path)
        tops = "".join(map(_selection, sorted({head_of(text) for text in (*roots, *own)})))
        which = f'<source><running/></source><filter type="subtree">{tops}</filter>'
        sections = self._sections(self._get(which) if tops else ())
        defaults: frozenset[Item] = frozenset()
        if tops and self._client.has(r"with-defaults:.*also-supported=[^&]*report-all(?!-)"):
            everything = (node.item for node in self._get(which + WITH_DEFAULTS))
            defaults = frozenset(item for item in everything if item.text not in sections.get(item.path, ()))
        return ShownXml(sections, self._reader.shapes, defaults)

    def declared(self, ensure: EnsureXml, shown: Shown) -> list[Edit]:
        assert isinstance(shown, ShownXml)
        self._reader.keys = {**self._reader.keys, **ensure.keys}
        tree = shown.with_sections(self._sections(self._nodes_of(ensure)))
        wanted = list(map(tree.addition, tree))
        shown.require_distinct(wanted, self._repeated)
        return wanted

    def operations(self, edits: Sequence[Edit], shown: Shown, ensure: EnsureXml) -> list[Operation]:
        """An entry is moved by one edit that removes it and one that makes it: `insert` breaks netconfd."""
        added = {edit.item for edit in edits if not edit.is_removal}
        moved = [edit.item for edit in edits if edit.is_removal and edit.item in added]
        if not moved:
            return self._commits(edits, shown, ensure)
        gone = set(shown.with_inner(moved))
        changed = [edit.item for edit in edits if edit.is_removal and edit.item not in added]
        changed += [line for edit in edits if not edit.is_removal for line in shown.displaced_by(edit.item)]
        kept = gone - {*moved, *shown.with_inner(changed)}
        again = [edit for edit in edits if not (edit.is_removal and edit.item in gone)]
        again += [shown.addition(item) for item in shown.with_inner(moved) if item in kept]
        return [self._edit(shown.removals(moved, ()), shown, ensure), *self._commits(again, shown, ensure)]

    def recover(self, session: Session, context: OperationContext, ensure: EnsureXml) -> None:
        assert isinstance(session, NetconfSession)
        cancel_unconfirmed(session.client, context)

    def _commits(self, edits: Sequence[Edit], shown: Shown, ensure: EnsureXml) -> list[Operation]:
        """After one commit that both removes and adds to a leaf-list, netconfd can refuse all later ones."""
        assert isinstance(shown, ShownXml)
        additions = [edit for edit in edits if not edit.is_removal]
        removals = [edit for edit in edits if edit.is_removal]
        has_leaf_list = any(shown.shape(edit.item).kind == "leaf-list" for edit in additions)
        is_split = removals and has_leaf_list and self._client.announces(_NETCONFD)
        return [self._edit(part, shown, ensure) for part in ((additions, removals) if is_split else (edits,))]

    def _edit(self, edits: Sequence[Edit], shown: Shown, ensure: EnsureXml) -> EditConfig:
        top = _Element("")
        removal = "remove" if self._client.announces(r":base:1\.1") else "delete"
        for edit in edits:
            element = top
            for text, markup in zip(edit.item.inside, edit.spelling, strict=True):
                element = element.inner.setdefault(text, _Element(markup))
            if edit.is_removal:
                element.attribute = _OPERATION.format(removal)
            elif shown.is_doubtful(edit.item):  # netconfd does not store a default that is merged.
                element.attribute = _OPERATION.format("replace")
        # That check would take a leaf's default for the leaf. The engine reads back in any case.
        reads_back = not (ensure.unseen or any(edit.is_removal for edit in edits))
        xml = "\n".join(line for element in top.inner.values() for line in element.lines(0))
        return EditConfig(
            xml=xml, transaction=ensure.transaction, confirm=ensure.confirm, read_back=reads_back
        )

    def unseen(self, ensure: EnsureXml, wanted: Sequence[Edit], shown: Shown) -> set[Item]:
        items = (edit.item for edit in wanted)
        return {
            item
            for item in items
            if _CLEAR_TEXT in item.text or any(re.search(each, item.text) for each in ensure.unseen)
        }

    def withdrawal(self, empty: EnsureXml, written: Sequence[EnsureXml]) -> EnsureXml:
        first = next(iter(written), empty)
        keys = {name: leaves for each in written for name, leaves in each.keys.items()}
        return replace(empty, keys=keys, transaction=first.transaction, confirm=first.confirm)

    def _nodes_of(self, ensure: EnsureXml) -> Iterable[Node]:
        return self._reader.nodes(without_declaration(ensure.xml))

    def _sections(self, nodes: Iterable[Node]) -> Sections:
        sections: Sections = {}
        leaves: dict[Item, str] = {}
        for (path, text), markup in nodes:
            heads = tuple(map(head_of, (*path, text)))
            is_leaf = self._reader.shapes[heads].kind == "leaf"
            if is_leaf and leaves.setdefault(Item(path, heads[-1]), text) != text:
                # If what it is in stands twice, that is the list.
                self._repeated.add(heads[:-1] if heads[:-1] in self._twice else heads)
            elif text in sections.get(path, ()):
                self._twice.add(heads)
            sections.setdefault(path, {})[text] = markup
        return sections

    def _get(self, arguments: str) -> Iterable[Node]:
        return self._reader.nodes(self._ask(f"<get-config>{arguments}</get-config>"))

    def _ask(self, request: str) -> str:
        """A configuration may hold passwords, so it is not logged."""
        return self._client.ask(request, self._context.deadline, logged=False)


@dataclass
class _Element:
    markup: str
    attribute: str = ""
    inner: dict[str, "_Element"] = field(default_factory=dict)

    def lines(self, depth: int) -> list[str]:
        name = re.split("[ >]", self.markup[1:], maxsplit=1)[0]
        start = " " * depth + f"<{name}{self.attribute}{self.markup[len(name) + 1 :]}"
        # A leaf has its end tag already.
        if self.markup.count("<") == 2 * self.markup.count("</"):
            return [start]
        inner = [line for element in self.inner.values() for line in element.lines(depth + 1)]
        return [start, *inner, f"{' ' * depth}</{name}>"]


def _selection(head: str) -> str:
    name, _, namespace = head.removesuffix("}").partition("{")
    return f"<{name} xmlns={quoteattr(namespace)}/>" if namespace else f"<{name}/>"
