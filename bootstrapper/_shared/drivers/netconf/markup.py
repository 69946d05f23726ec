"""Reads XML. It is always read as the inside of an element, where no entity can be declared."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers.expat import ErrorString

from bootstrapper._shared.errors import Mistake

BASE = "urn:ietf:params:xml:ns:netconf:base:1.0"
NAMESPACES = f'xmlns="{BASE}" xmlns:nc="{BASE}"'

_DECLARATION = re.compile(r"\A\ufeff?\s*<\?xml\s[^>]*\?>")
_DEEPEST = 200


def without_declaration(text: str) -> str:
    return _DECLARATION.sub("", text)


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def elements(text: str) -> list[Element]:
    """Parse the text into its top elements, of which there may be several."""
    try:
        root = fromstring(f"<_ {NAMESPACES}>{without_declaration(text)}</_>")
    except ParseError as error:
        if "<!DOCTYPE" in text:
            raise Mistake("NETCONF allows no DOCTYPE, and so no entities") from None
        raise Mistake(f"line {error.position[0]} of the XML: {ErrorString(error.code)}") from None
    if any((loose or "").strip() for loose in (root.text, *(each.tail for each in root))):
        raise Mistake("there is text outside the XML's elements; an input that is XML needs 'type: text'")
    level = list(root)
    for _ in range(_DEEPEST):
        level = [child for parent in level for child in parent]
        if not level:
            return list(root)
    raise Mistake(f"the XML is nested more than {_DEEPEST} deep")


def is_inside(text: str, name: str) -> bool:
    """Whether the author has written NETCONF's own element around it."""
    return [each.tag for each in elements(text)] == [f"{{{BASE}}}{name}"]


def inside(text: str, name: str) -> str:
    """The text in an element `name`, otherwise as written: a serialiser drops prefixes that values use."""
    text = without_declaration(text).strip()
    return text if is_inside(text, name) else f"<{name}>{text}</{name}>"
