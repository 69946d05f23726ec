"""ncclient, over an SSH session whose host key we have checked."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from html import escape
from typing import Any
from xml.etree.ElementTree import Element

import paramiko
from lxml import etree
from ncclient import NCClientError
from ncclient.devices.default import DefaultDeviceHandler
from ncclient.operations import RPC, OperationError
from ncclient.transport import SSHSession
from ncclient.transport.session import NetconfBase

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.netconf import markup
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing
from bootstrapper._worker.sessions.commit import CLEANUP_SECONDS
from bootstrapper._worker.sessions.link import LoginAttempt
from bootstrapper._worker.sessions.netconf.framing import Framing
from bootstrapper._worker.sessions.netconf.message import read_message, unreadable
from bootstrapper._worker.transports.base import on_failure, ready
from bootstrapper._worker.transports.ssh import logged_in
from bootstrapper._worker.transports.ssh_session import SSH_ERRORS, watchdog

_CONNECTION_ERRORS = (NCClientError, *SSH_ERRORS)
_LOCKED = ("lock-denied", "in-use")
# An empty filter selects nothing.
_PROBE = '<get-config><source><running/></source><filter type="subtree"/></get-config>'
_PROBE_SECONDS = (0.2, 2, None)
# How long the server has to say hello first. A tenth of the try's time, if that is more.
_HELLO_SECONDS = 1.5
_WAITS_FOR_HELLO = "netconf waits for our hello"
WITH_DEFAULTS = (
    '<with-defaults xmlns="urn:ietf:params:xml:ns:yang:ietf-netconf-with-defaults">report-all</with-defaults>'
)

# Without a handler, its errors would be printed, and pass the redactor by.
logging.getLogger("ncclient").addHandler(logging.NullHandler())


class RpcError(Failure):
    """An rpc-error."""

    def __init__(self, request: str, errors: list[Any]) -> None:
        self.tags = tags = {_field(error, "error-tag") for error in errors}
        # A candidate with someone's uncommitted changes cannot be locked, and servers differ on the tag.
        self.is_busy = busy = bool(tags & {*_LOCKED}) or (request == "lock" and "resource-denied" in tags)
        # The session that holds the lock.
        session = _field(errors[0], "session-id")
        words = "; ".join(dict.fromkeys(map(_describe, errors[:3])))
        holder = f" (session {session} has it)" if session.strip("0") else ""
        reason = f'<{request}> was {"put off" if busy else "rejected"}: "{words}"{holder}'
        super().__init__(Kind.BUSY if busy else Kind.REJECTED, reason)


def _field(error: Any, name: str) -> str:
    return " ".join(error.findtext(f".//{{*}}{name}", "").split())


def _describe(error: Any) -> str:
    path = re.sub(r"(?<=[/\[])[\w.-]+:", "", _field(error, "error-path"))
    about = _field(error, "bad-value") or _field(error, "bad-element")
    words = _field(error, "error-message") or _field(error, "error-tag")
    if about:
        words += f" ({about})"
    return f"{words} at {path}" if path else words


class _NcclientSession(SSHSession):  # type: ignore[misc]
    def __init__(self, transport: paramiko.Transport, channel: paramiko.Channel) -> None:
        super().__init__(DefaultDeviceHandler())
        self._transport, self._channel, self._connected = transport, channel, True
        self._framing = Framing(lambda: bool(self._base == NetconfBase.BASE_11))
        self.parser = self
        # The requests that await a reply, the oldest first.
        self.awaited: list[str] = []

    def parse(self, data: bytes) -> None:
        """ncclient would read each message again, and silently drop one that it cannot."""
        for message in self._framing.feed(data):
            is_hello = self._server_capabilities is None
            root = read_message(message, is_hello=is_hello)
            name = etree.QName(root).localname
            if name == "notification":
                continue
            if name != ("hello" if is_hello else "rpc-reply"):
                raise unreadable(f"it is a <{name[:80]}>")
            for capability in root.iter("{*}capability") if is_hello else ():
                capability.text = (capability.text or "").strip()
            # A server that could not read a request does not know its id.
            attributes = {"message-id": root.get("message-id", self.awaited.pop(0) if self.awaited else "")}
            for listener in list(self._listeners):
                listener.callback((f"{{{markup.BASE}}}{name}", attributes), root)

    def send(self, message: str) -> None:
        """ncclient would queue it for a thread that looks ten times a second."""
        if not (channel := self._channel):
            raise EOFError
        data = message.encode()
        chunked = self._base == NetconfBase.BASE_11
        channel.sendall(b"\n#%d\n%s\n##\n" % (len(data), data) if chunked else data + b"]]>]]>")

    def _transport_read(self) -> bytes:
        return self._channel.recv(2**16)


class _RawRpc(RPC):  # type: ignore[misc]
    def _wrap(self, body: str) -> str:
        self._session.awaited.append(self._id)
        rpc = f'<rpc {markup.NAMESPACES} message-id="{self._id}">{body}</rpc>'
        return f'<?xml version="1.0" encoding="UTF-8"?>{rpc}'


class NetconfClient:
    def __init__(self, link: LoginAttempt, deadline: Deadline) -> None:
        self._transcript = link.appliance.session_log
        # Someone else will close it, so the worker's hang-up does not.
        self.is_kept_open = False
        cache = link.appliance.cache
        self._ssh = logged_in(link.endpoint(), deadline)
        with on_failure(self._ssh.close), watchdog(self._ssh, deadline):
            try:
                channel = self._ssh.open_session()
                channel.invoke_subsystem("netconf")
                # netconfd loses a hello that comes before its own. Other servers wait for ours.
                patience = min(max(_HELLO_SECONDS, deadline.remaining / 10), deadline.remaining / 2)
                is_silent = cache.pop(_WAITS_FOR_HELLO, False) or not ready(channel, patience)
                self._session = _NcclientSession(self._ssh, channel)
                self._session._post_connect(deadline.remaining)
                self._probe(deadline)
                cache[_WAITS_FOR_HELLO] = is_silent
            except _CONNECTION_ERRORS:
                # SSH is often up before the NETCONF server is.
                reason = "it takes the SSH login, but its 'netconf' subsystem does not answer"
                raise Passing(Kind.UNREACHABLE, reason) from None
            except Passing:
                raise
            except Failure as failure:
                raise Failure(Kind.INCOMPATIBLE, failure.reason) from None
        self.id = str(self._session.id).strip()
        self._capabilities = list(self._session.server_capabilities)
        # Whether a confirmed commit can outlive its session. netconfd offers that where it cannot.
        self.can_persist = self.has("confirmed-commit:1.1") and self._session._base == NetconfBase.BASE_11

    def _probe(self, deadline: Deadline) -> None:
        """netconfd sits on a request that came in one piece with the hello, until another follows."""
        probes = []
        for seconds in _PROBE_SECONDS:
            probes.append(_RawRpc(self._session, DefaultDeviceHandler(), async_mode=True)._request(_PROBE))
            if probes[0].event.wait(deadline.within(seconds).remaining):
                break
        if probes[0].error:
            raise probes[0].error
        if not probes[0].event.is_set():
            raise Passing(Kind.UNREACHABLE, "it says hello, but answers no request")

    def has(self, capability: str) -> bool:
        """`capability` is a pattern for the start of its name, such as "candidate:"."""
        return self.announces(f":netconf:capability:{capability}")

    def announces(self, pattern: str) -> bool:
        return any(re.search(pattern, each) for each in self._capabilities)

    @property
    def is_lost(self) -> bool:
        return not (self._session.connected and self._ssh.is_active())

    def ask(self, body: str, deadline: Deadline, *, logged: bool = True) -> str:
        """The XML inside the reply, or inside its <data>. It is empty for <ok/>."""
        name = next(iter(re.findall(r"<([\w:.-]+)", body)), "rpc")
        if logged:
            self._transcript.extend(body.split("\n"))
        reply = self._exchange(body, name, deadline)
        errors = [e for e in reply.iter("{*}rpc-error") if _field(e, "error-severity") != "warning"]
        if logged or errors:
            self._transcript.extend(_text(reply).split("\n"))
        if errors:
            raise RpcError(name, errors)
        parts = [part for part in reply if etree.QName(part).localname not in ("ok", "rpc-error")]
        if len(parts) == 1 and etree.QName(parts[0]).localname == "data":
            return _text(parts[0]) or (parts[0].text or "").strip()
        return _text(parts)

    def _exchange(self, body: str, name: str, deadline: Deadline) -> Any:
        late = Failure(Kind.TIMEOUT, f"no reply to <{name}> came in time")
        request = _RawRpc(self._session, DefaultDeviceHandler(), async_mode=True, huge_tree=True)
        try:
            with watchdog(self._ssh, deadline):
                request._request(body)
            while not request.event.wait(deadline.remaining):
                if not deadline.remaining:  # A row's clock may stand still.
                    self.close()  # Otherwise each request that cleans up would wait as well.
                    raise late
            if request.error:
                raise request.error
        except OperationError:
            raise unreadable("it has another request's message-id") from None
        except _CONNECTION_ERRORS:
            lost = ConnectionLost(f"the appliance closed the connection after <{name}>")
            raise lost if deadline.remaining else late from None
        return request.reply.xml

    def read(self, source: str, tops: Sequence[Element] | None, deadline: Deadline) -> list[Element]:
        """All under the top elements that an edit names. It may hold passwords, so it is not logged."""
        names = dict.fromkeys(map(_selection, tops or ()))
        subtree = f'<filter type="subtree">{"".join(names)}</filter>' if names else ""
        # Otherwise a value that was set to its default may seem not to be there.
        defaults = WITH_DEFAULTS if names and self.has(r"with-defaults:.*report-all(?!-)") else ""
        request = f"<get-config><source><{source}/></source>{subtree}{defaults}</get-config>"
        return markup.elements(self.ask(request, deadline, logged=False))

    @contextmanager
    def locked(self, datastore: str, deadline: Deadline, *, needed: bool = True) -> Iterator[None]:
        """A lock that is not `needed` is skipped, if the server does not offer it."""
        target = f"<target><{datastore}/></target>"
        try:
            self.ask(f"<lock>{target}</lock>", deadline)
        except RpcError as refusal:
            if needed or refusal.is_busy:
                raise
            target = ""
        try:
            yield
        finally:
            if target:
                self.clean_up(f"<unlock>{target}</unlock>", deadline)

    def clean_up(self, request: str, deadline: Deadline) -> None:
        """If the request fails, hang up: a server then drops the session's locks and uncommitted changes."""
        with suppress(Failure):
            if not self.is_lost:
                self.ask(request, Deadline.after(max(deadline.remaining, CLEANUP_SECONDS)))
                return
        self.close()

    def wait_for_hang_up(self, deadline: Deadline) -> None:
        self._session.join(deadline.remaining)
        if self._session.is_alive():
            raise Failure(Kind.TIMEOUT, "the connection was never cut, though the step waits for that")

    def close(self) -> None:
        self._ssh.close()


def _text(parts: Any) -> str:
    return "".join(etree.tostring(part, encoding="unicode", pretty_print=True) for part in parts).strip()


def _selection(top: Element) -> str:
    namespace = top.tag[1:].partition("}")[0] if "}" in top.tag else markup.BASE
    return f'<{markup.name_of(top)} xmlns="{escape(namespace)}"/>'
