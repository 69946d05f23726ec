"""Reads and locks a server's datastores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from html import escape
from xml.etree.ElementTree import Element

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.netconf.markup import BASE, elements, name_of
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.sessions.commit import CLEANUP_SECONDS
from bootstrapper._worker.sessions.netconf.client import NetconfClient, RpcError

_DEFAULTS = (
    '<with-defaults xmlns="urn:ietf:params:xml:ns:yang:ietf-netconf-with-defaults">report-all</with-defaults>'
)


def read(
    client: NetconfClient, source: str, tops: Sequence[Element] | None, deadline: Deadline
) -> list[Element]:
    """All under the top elements that an edit names. It may hold passwords, so it is kept out of the log."""
    names = dict.fromkeys(
        f'<{name_of(top)} xmlns="{escape(top.tag[1:].partition("}")[0] if "}" in top.tag else BASE)}"/>'
        for top in tops or ()
    )
    subtree = f'<filter type="subtree">{"".join(names)}</filter>' if names else ""
    # Otherwise a value that was set to its default may seem not to be there.
    defaults = _DEFAULTS if names and client.has(r"with-defaults:.*report-all(?!-)") else ""
    request = f"<get-config><source><{source}/></source>{subtree}{defaults}</get-config>"
    return elements(client.ask(request, deadline, logged=False))


@contextmanager
def locked(
    client: NetconfClient, datastore: str, deadline: Deadline, *, needed: bool = True
) -> Iterator[None]:
    """A lock that is not `needed` is gone without, if the server does not offer it."""
    target = f"<target><{datastore}/></target>"
    try:
        client.ask(f"<lock>{target}</lock>", deadline)
    except RpcError as refusal:
        if needed or refusal.is_busy:
            raise
        target = ""
    try:
        yield
    finally:
        if target:
            clean_up(client, f"<unlock>{target}</unlock>")


def clean_up(client: NetconfClient, request: str) -> None:
    """Failing that, hang up: a server drops the locks of a session that ends, and its uncommitted changes."""
    with suppress(Failure):
        if not client.is_lost:
            client.ask(request, Deadline.after(CLEANUP_SECONDS))
            return
    client.close()
