"""The operations that a NETCONF driver offers, and their arguments."""

from typing import Annotated, Literal
from xml.etree.ElementTree import Element

from msgspec import field

from bootstrapper._shared.drivers import verbs
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.command_line.operations import Confirm, Repeatable
from bootstrapper._shared.drivers.netconf.markup import elements, inside, is_inside, name_of
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import doc
from bootstrapper._shared.job.values import Pattern


def _check(xml: str) -> None:
    if "]]>]]>" in xml:
        raise Mistake("the XML holds ']]>]]>', which would end the message")
    elements(xml)


class EditConfig(Operation, frozen=True, kw_only=True):
    """Edit the configuration under a lock, commit it, and read it back."""

    shorthand = "xml"
    idempotent = True
    styles = {"xml": "xml"}

    xml: str = ""
    default_operation: Literal["merge", "replace", "none"] = "merge"
    transaction: Annotated[bool | None, doc("true insists on all or nothing; false goes without.")] = None
    confirm: Confirm | None = None
    read_back: Annotated[bool, doc("false for values that the appliance hides or rewrites.")] = True

    def check(self) -> None:
        _check(self.xml)
        if self.confirm and self.transaction is False:
            raise Mistake("'confirm' needs a transaction")

    def is_empty(self) -> bool:
        return not self.wanted()

    def wanted(self) -> list[Element]:
        return list(elements(inside(self.xml, "config"))[0])


class EnsureXml(Operation, frozen=True, kw_only=True):
    """Declare XML that must be there. It is withdrawn when it leaves the job, and by DELETE."""

    shorthand = "xml"
    idempotent = True
    styles = {"xml": "xml"}

    xml: str = ""
    keys: Annotated[
        dict[str, tuple[str, ...]], doc("Each list's keys, if the server does not offer its modules.")
    ] = {}
    unseen: Annotated[
        tuple[Pattern, ...], doc("Leaves, as NAME VALUE, that the server hides or rewrites.")
    ] = ()
    transaction: Annotated[bool | None, doc("true insists on all or nothing; false goes without.")] = None
    confirm: Confirm | None = None

    def check(self) -> None:
        edit = EditConfig(xml=self.xml, transaction=self.transaction, confirm=self.confirm)
        edit.check()
        for element in (each for top in edit.wanted() for each in top.iter()):
            if element.attrib:
                attribute = next(iter(element.attrib)).rpartition("}")[2]
                advice = "to remove something, leave it out, or use 'config'"
                raise Mistake(
                    f"<{name_of(element)}> has '{attribute}', and 'ensure' takes no attributes; {advice}"
                )
            if len(element) and "".join([element.text or "", *(each.tail or "" for each in element)]).strip():
                raise Mistake(f"<{name_of(element)}> has both text and elements")


class Get(Operation, frozen=True, kw_only=True):
    """Read configuration or state."""

    shorthand = "filter"
    idempotent = True
    can_read = True
    styles = {"filter": "xml"}

    filter: Annotated[str | None, doc("A subtree filter. Without one, everything is read.")] = None
    source: Literal["state", "running", "candidate", "startup"] = "state"

    def check(self) -> None:
        _check(self.filter or "")


class Rpc(Operation, frozen=True, kw_only=True):
    """Send any other request."""

    shorthand = "xml"
    can_read = True
    styles = {"xml": "xml"}

    xml: str
    repeatable: Repeatable = field(default=None, name="idempotent")

    def can_poll(self) -> bool:
        words = self.name().split("-")
        if words == ["command"]:  # Junos takes a command line so.
            words = "".join(elements(self.xml)[0].itertext()).split()[:1]
        return self.repeatable is None and verbs.only_reads(words)

    def check(self) -> None:
        _check(self.xml)
        if len(elements(self.xml)) != 1 or is_inside(self.xml, "rpc"):
            raise Mistake("'rpc' takes one element, without <rpc> around it", self.xml)

    def name(self) -> str:
        return name_of(elements(self.xml)[0])
