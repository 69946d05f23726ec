"""`ensure` on an HTTP API. An object is a section, named by its path, and each of its fields is a line."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from msgspec.structs import replace

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.http.operations import EnsureObject, HttpRequest, Methods
from bootstrapper._shared.drivers.http.spec import Spec
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.state import Path
from bootstrapper._worker.ensure.shown import Edit, Item, Sections, Shown
from bootstrapper._worker.ensure.targets.base import BaseTarget
from bootstrapper._worker.sessions.base import OperationContext, Session

Object = dict[str, Any]

# An API takes these, and shows a mask, a hash or nothing.
_SECRET_FIELD = re.compile(r"(?i)(pass(word|wd|phrase)|secret|token|private.?key|psk)$")
_PLAIN_NAME = re.compile(r"[\w@.#$-]+")
_DECODER = json.JSONDecoder()


class ShownObjects(Shown):
    """A field that is null counts as absent."""

    def holds(self, item: Item) -> bool:
        return item.text.endswith(": null") and not self.displaced_by(item)

    def key_of(self, item: Item) -> str | None:
        return _field_in(item.text)[0] if item.path else None

    def displaced_by(self, item: Item) -> list[Item]:
        if not item.path:
            return []
        start = f"{_spelled(_field_in(item.text)[0])}:"
        lines = self.sections.get(item.path, ())
        return [Item(item.path, text) for text in lines if text.startswith(start) and text != item.text]

    def goes_whole(self, item: Item) -> bool:
        return not item.path


class Target(BaseTarget):
    reads_all = False

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self._methods = spec.ensure
        # By path: as it was last read, and as the engine sees it. None if there is none.
        self._read: dict[str, Object | None] = {}
        self._seen: dict[str, Object | None] = {}
        # By path, what a reading that follows a request is expected to show.
        self._expected: dict[str, Object] = {}
        # Fields by their names, from the object's path down.
        self._declared: set[Path] = set()
        self._sent: set[Path] = set()
        # By path, the fields that the last request has named.
        self._named: dict[str, set[Path]] = {}
        # The objects whose API replaces an inner object whole, where a request names it.
        self._shallow: set[str] = set()

    def forget(self) -> None:
        self._read.clear()

    def read(
        self, session: Session, context: OperationContext, ensure: EnsureObject, roots: Collection[str]
    ) -> Shown:
        self._methods = getattr(session.link.options, "ensure", None) or self.spec.ensure
        sections: Sections = {}
        for path in dict.fromkeys([*sorted(roots), *([_root_of(ensure)] if ensure.path else [])]):
            if path not in self._read:
                found = self._read[path] = _get(session, context, path, ensure)
                expected = self._expected.pop(path, None)
                self._seen[path] = (
                    found if found is None or expected is None else self._steadied(found, expected, (path,))
                )
            if (seen := self._seen[path]) is not None:
                for item in (Item((), path), *_items(seen, (path,), with_nulls=False)):
                    sections.setdefault(item.path, {})[item.text] = item.text
        return ShownObjects(sections)

    def declared(self, ensure: EnsureObject, shown: Shown) -> list[Edit]:
        if not ensure.path:
            return []
        root = Item((), _root_of(ensure))
        fields = list(_items(ensure.json, root.inside, with_nulls=True))
        self._declared.update(map(_names_of, fields))
        return [Edit(item, item.inside) for item in (root, *fields)]

    def operations(self, edits: Sequence[Edit], shown: Shown, ensure: EnsureObject) -> list[Operation]:
        by_path: dict[str, list[Edit]] = {}
        for edit in edits:
            by_path.setdefault(edit.item.inside[0], []).append(edit)
        requests = [self._request(path, own, shown) for path, own in by_path.items()]
        # What is new may take over from what goes.
        requests.sort(key=lambda request: request.json is None)
        return [replace(request, headers=ensure.headers) for request in requests]

    def unseen(self, ensure: EnsureObject, wanted: Sequence[Edit], shown: Shown) -> set[Item]:
        def is_unseen(item: Item) -> bool:
            name, value = _field_in(item.text)
            if isinstance(value, str) and _SECRET_FIELD.search(name):
                return True
            dotted = ".".join(_names_of(item)[1:])
            return value != {} and any(re.search(pattern, dotted) for pattern in ensure.unseen)

        return {edit.item for edit in wanted if edit.item.path and is_unseen(edit.item)}

    def withdrawal(self, empty: EnsureObject, written: Sequence[EnsureObject]) -> EnsureObject:
        return replace(
            empty, headers={name: value for each in written for name, value in each.headers.items()}
        )

    def _request(self, path: str, edits: list[Edit], shown: Shown) -> HttpRequest:
        present = self._read.pop(path, None)
        if any(edit.is_removal and not edit.item.path for edit in edits):
            return HttpRequest(path=path, method=self._methods.delete)
        changes: Object = {}
        for item, _, is_removal in edits:
            if item.path:
                _set(changes, _names_of(item)[1:], None if is_removal else _field_in(item.text)[1])
        if Item((), path) not in shown:
            self._expected[path] = changes
            return _creation(path, changes, self._methods)
        self._named[path] = {_names_of(item) for edit in edits for item in (*edit.item.parents(), edit.item)}
        self._sent |= self._named[path]
        self._expected[path] = self._seen.get(path) or {}
        whole = _merged(present or {}, changes)
        if self._methods.update.upper() == "PUT":
            return HttpRequest(path=path, method="PUT", json=whole)
        if path in self._shallow:
            changes = {name: whole.get(name) for name in changes}
        return HttpRequest(path=path, method=self._methods.update, json=changes, repeatable=True)

    def _steadied(self, found: Object, expected: Object, names: Path) -> Object:
        """A field that is not the job's keeps its value, since counters and times always change."""
        steady: Object = {}
        for name, value in found.items():
            own = (*names, name)
            if isinstance(value, dict) and isinstance(expected.get(name), dict):
                steady[name] = self._steadied(value, expected[name], own)
                lost = {(*own, each) for each in expected[name].keys() - value.keys()}
                if lost - self._named.get(names[0], set()):
                    self._shallow.add(names[0])
            elif own in self._declared or own in self._sent:
                steady[name] = value
            elif name in expected:
                steady[name] = expected[name]
        return steady


def _get(session: Session, context: OperationContext, path: str, ensure: EnsureObject) -> Object | None:
    """An object may hold passwords, so it is not logged."""
    request = HttpRequest(path=path, headers=ensure.headers, accept=(404,), follow=False)
    with session.link.appliance.session_log.paused():
        reply = session.perform(request, OperationContext(context.deadline, context.sessions))
    if reply.status == 404:
        return None
    try:
        found = json.loads(reply.text)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise Failure(
            Kind.REJECTED, f"GET {path} gives no JSON object, so 'ensure' cannot read it; use 'request'"
        )
    return found


def _creation(path: str, body: Object, methods: Methods) -> HttpRequest:
    """A POST goes to the collection."""
    if methods.create.upper() == "POST":
        target, mark, query = path.partition("?")
        path = target.rstrip("/").rpartition("/")[0] + mark + query
    return HttpRequest(path=path, method=methods.create, json=body)


def _root_of(ensure: EnsureObject) -> str:
    query = urlencode(ensure.query, doseq=True)
    return f"{ensure.path}{'&' if '?' in ensure.path else '?'}{query}" if query else str(ensure.path)


def _items(fields: Object, path: Path, *, with_nulls: bool) -> Iterator[Item]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield (section := Item(path, f"{_spelled(name)}:"))
            yield from _items(value, section.inside, with_nulls=with_nulls)
        elif value is not None or with_nulls:
            text = json.dumps(
                json.loads(json.dumps(value), parse_float=_number), ensure_ascii=False, sort_keys=True
            )
            yield Item(path, f"{_spelled(name)}: {text}")


def _number(text: str) -> float:
    """To JSON, 1.0 is 1."""
    return int(float(text)) if float(text).is_integer() else float(text)


def _spelled(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def _field_in(text: str) -> tuple[str, Any]:
    """Its name and its value. That of a section is an empty object."""
    name, end = (
        _DECODER.raw_decode(text) if text.startswith('"') else (text.partition(":")[0], text.find(":"))
    )
    try:
        return name, json.loads(text[end + 1 :] or "{}")
    except ValueError:  # It has the mark of a secret that is no longer known.
        return name, None


def _names_of(item: Item) -> Path:
    return (item.inside[0], *(_field_in(text)[0] for text in item.inside[1:]))


def _set(fields: Object, names: Path, value: Any) -> None:
    for name in names[:-1]:
        if not isinstance(fields.get(name), dict):
            fields[name] = {}
        fields = fields[name]
    fields[names[-1]] = value


def _merged(present: Object, changes: Object) -> Object:
    """As RFC 7396 applies a patch."""
    merged = dict(present)
    for name, value in changes.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict):
            merged[name] = _merged(merged[name] if isinstance(merged.get(name), dict) else {}, value)
        else:
            merged[name] = value
    return merged
