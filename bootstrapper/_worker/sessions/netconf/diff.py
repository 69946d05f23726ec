"""Compares an edit with a datastore, without the schema that would say which leaves are keys."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from xml.etree.ElementTree import Element

from bootstrapper._shared.drivers.netconf.markup import BASE, name_of

# What tells the entries of a list apart, where no schema does.
USUAL_KEYS = ("name", "id", "key", "index", "ip")
_REMOVALS = ("delete", "remove")
# iana-crypt-hash: a server stores the hash of such a value.
_CLEAR_TEXT = "$0$"


def difference(wanted: Iterable[Element], have: Iterable[Element], default: str, path: str = "") -> list[str]:
    """What the edit would add (+) or remove (-). What `replace` would drop unnamed is not looked for."""
    index: defaultdict[tuple[str, str | None], list[Element]] = defaultdict(list)
    for element in have:
        index[name_of(element), None].append(element)
        for key in (child for child in element if name_of(child) in USUAL_KEYS):
            index[name_of(element), _value(key)].append(element)
    lines = []
    for element in wanted:
        key_of = _key(element)
        found = index[name_of(element), None if key_of is None else _value(key_of)]
        same = [each for each in found if element.tag in (each.tag, f"{{{BASE}}}{name_of(each)}")]
        here = f"{path}/{name_of(element)}" + ("" if key_of is None else f"[{_text(key_of)}]")
        lines += _of_one(element, same, _operation(element) or default, here)
    return lines


def _of_one(wanted: Element, same: Sequence[Element], operation: str, path: str) -> list[str]:
    if operation in _REMOVALS:
        present = any(_has_value(each, wanted) and not difference(wanted, each, "merge") for each in same)
        return [f"- {path}"] if present else []
    if len(wanted):
        if operation == "none":
            leaves = [child for child in wanted if not (len(child) or _operation(child))]
            same = [each for each in same if not difference(leaves, each, "merge")]
        return min((difference(wanted, each, operation, path) for each in same or [Element("_")]), key=len)
    if operation == "replace" and not _text(wanted):
        return [f"- {path}/{name_of(child)}" for each in same for child in each]
    if operation == "none" or any(_has_value(each, wanted) for each in same):
        return []
    return [f"+ {path} {_text(wanted)}".rstrip()]


def replaces(wanted: Iterable[Element]) -> bool:
    return any(_operation(each) == "replace" for top in wanted for each in top.iter())


def outline(actual: Iterable[Element], depth: int = 0) -> list[str]:
    """The content alone. Attributes are left out, since Junos puts the time of the commit in them."""
    lines = []
    for each in actual:
        lines += [f"{' ' * depth}{name_of(each)} {_text(each)}".rstrip(), *outline(each, depth + 1)]
    return lines


def _operation(element: Element) -> str | None:
    return element.get(f"{{{BASE}}}operation") or element.get("operation")


def _key(element: Element) -> Element | None:
    """A list entry's keys come first."""
    is_key = len(element) and name_of(element[0]) in USUAL_KEYS and not len(element[0])
    return element[0] if is_key and not _operation(element[0]) else None


def _has_value(actual: Element, wanted: Element) -> bool:
    return not _text(wanted) or _text(wanted).startswith(_CLEAR_TEXT) or _value(actual) == _value(wanted)


def _text(element: Element) -> str:
    return " ".join((element.text or "").split())


def _value(element: Element) -> str:
    """A server may give a number, an address or an identity's prefix in a form of its own."""
    text = _text(element)
    if re.fullmatch(r"[-+]?[0-9]{1,20}(\.[0-9]{1,18})?", text):
        return str(Decimal(text).normalize())
    if text.count(":") > 1:
        with suppress(ValueError):
            return str(ipaddress.ip_interface(text))
        return text.lower()
    return re.sub(r"^[A-Za-z_][\w.-]*:(?=[A-Za-z_][\w.-]*$)", "", text)
