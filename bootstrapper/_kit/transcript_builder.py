"""Turns what a recorder has kept into the entries of a transcript."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, TypeVar

from bootstrapper._kit.masking import Masking
from bootstrapper._kit.placeholders import TRANSACTION, TRANSACTION_NAME, Placeholders, decoded
from bootstrapper._kit.player import Player
from bootstrapper._kit.recorder import Recorded, RecordedConnection, RecordedRequest, Recorder
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.redaction.redactor import MASK, Redactor

T = TypeVar("T", bound=Recorded)
Entry = dict[str, Any]

_LONGEST_TEXT = 4000
# They differ with the release or the address, and say nothing about the driver.
_UNCHECKED = ("host", "user-agent", "accept")
# A shorter value may be an ordinary word of the dialog.
_SHORTEST_SECRET = 6
_SECRET_HEADER = re.compile(r"token|secret|password|session|api.?key")


def likely_secrets(recorder: Recorder, redactor: Redactor, job: str) -> Iterator[str]:
    """What an API hands out, or a configuration holds, that the job has not named."""
    dialogs = [connection.dialog for connection in recorder.connections]
    texts = [b"".join(each.received for each in dialog).decode(errors="replace") for dialog in dialogs]
    for response in (each.response for each in recorder.requests if each.response):
        texts.append(response.text)
        yield from re.findall(r'(?i)"[\w-]*session[\w-]*"\s*:\s*"([^"\\\s/][^"\\\s]{11,})"', response.text)
        for name, value in response.headers:
            if name == "set-cookie":
                yield from re.findall(r"^[^=]*= *([^;]{8,})", value)
            elif _SECRET_HEADER.search(name) and len(value) >= 8:
                yield value
    sent = b"".join(each.sent for dialog in dialogs for each in dialog).decode(errors="replace")
    for text in texts:
        for value in (text[start:end] for start, end in redactor.printed_spans(text)):
            is_named = value in sent or value in job or redactor.known_spans(value)
            if len(value) >= _SHORTEST_SECRET and not is_named:
                yield value


def draft(recorder: Recorder, masking: Masking) -> Entry:
    """What the worker sent is masked, or left out, until `complete` has it from a replay."""
    names = _TransactionNames()
    connections = list(_entries(recorder.connections, lambda each: _connection(each, masking, names)))
    requests = list(_entries(recorder.requests, lambda each: _request(each, masking)))
    uploads = [
        _entry(path=masking.text(file.path), mode=f"{file.mode:04o}", fails=fails)
        for file, fails in recorder.uploads
    ]
    return _entry(connections=connections, requests=requests, uploads=uploads)


def complete(entries: Entry, player: Player) -> None:
    """Put in what the worker sends when its secrets are placeholders, however it quotes or encodes them."""
    placeholders = player.state.placeholders
    dialogs = [each["dialog"] for each in entries.get("connections", ()) if "dialog" in each]
    for dialog, playback in zip(dialogs, player.opened, strict=False):
        masked = [each for each in dialog if MASK in each.get("write", "")]
        for exchange, sent in zip(masked, playback.learned, strict=False):
            exchange["write"] = sent
    for upload, file in zip(entries.get("uploads", ()), player.uploaded, strict=False):
        if file.source.data is None:
            upload["sha256"] = file.source.sha256
        else:
            upload |= _content("text", file.source.data, placeholders)
    requests = [each for each in entries.get("requests", ()) if "request" in each]
    for entry, request in zip(requests, player.api.seen, strict=False):
        # The keys of the reply are put back after those of the request.
        reply = {key: entry.pop(key) for key in list(entry) if key != "request"}
        entry["request"] = placeholders.marked(f"{request.method} {request.target}".encode())
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _UNCHECKED}
        entry |= _entry(headers={name: placeholders.marked(headers[name].encode()) for name in headers})
        if request.body:
            entry |= _content("body", request.body, placeholders)
        entry |= reply


class _TransactionNames:
    def __init__(self) -> None:
        self._last = TRANSACTION

    def marked(self, sent: str, received: str) -> tuple[str, str]:
        if found := TRANSACTION_NAME.search(sent.encode()):
            self._last = found[0].decode()
        return sent.replace(self._last, TRANSACTION), received.replace(self._last, TRANSACTION)


def _entries(tries: Sequence[T], entry: Callable[[T], Entry]) -> Iterator[Entry]:
    """Tries that found nobody there become one entry, which lasts as long as they did."""
    for is_down, group in groupby(tries, lambda each: each.fails == "unreachable"):
        members = list(group)
        if not is_down:
            yield from map(entry, members)
        else:
            seconds = round(members[-1].began - members[0].began)
            yield {"fails": "unreachable", "for": f"{seconds}s"} if seconds else {"fails": "unreachable"}


def _connection(connection: RecordedConnection, masking: Masking, names: _TransactionNames) -> Entry:
    text = masking.text
    challenges = [{"ask": text(ask), "send": text(send)} for ask, send in connection.challenges]
    entry = _entry(password=connection.password and text(connection.password), challenges=challenges)
    if connection.fails:
        return entry | {"fails": connection.fails}
    return entry | {"dialog": _dialog(connection, masking, names)}


def _dialog(connection: RecordedConnection, masking: Masking, names: _TransactionNames) -> list[Entry]:
    spec = connection.terminal if isinstance(connection.terminal, Spec) else None
    replies = [bytes(each.received) for each in connection.dialog]
    for before, after in pairwise(range(len(replies))):
        if spec and connection.dialog[after].sent == b" ":
            replies[before], replies[after] = masking.across_pager(replies[before], replies[after], spec)
    dialog = []
    for exchange, reply in zip(connection.dialog, replies, strict=True):
        sent = masking.sent(bytes(exchange.sent))
        echo = False
        if spec and MASK in sent:
            echo, reply = masking.after_echo(bytes(exchange.sent), reply, spec)
        read = masking.screen(reply) if spec else masking.text(decoded(reply))
        sent, read = names.marked(sent, read)
        dialog.append(_entry(write=sent, echo=echo) | {"read": _unwrapped(re.findall(r".*\n|.+", read))})
    if connection.hung_up:
        dialog[-1]["then"] = "hang_up"
    return dialog[1:] if dialog[0] == {"read": ""} and dialog[1:] else dialog


def _request(recorded: RecordedRequest, masking: Masking) -> Entry:
    assert recorded.request
    entry = {"request": f"{recorded.request.method} {masking.sent(recorded.request.target.encode())}"}
    if not recorded.response:
        return entry | _entry(fails=recorded.fails)
    headers: dict[str, list[str]] = {}
    for name, value in recorded.response.headers:
        headers.setdefault(masking.text(name), []).append(masking.text(value))
    reply_headers = {name: _unwrapped(values) for name, values in headers.items()}
    reply = masking.text(decoded(recorded.response.body))
    return entry | _entry(status=recorded.response.status, reply_headers=reply_headers, reply=reply)


def _content(key: str, data: bytes, placeholders: Placeholders) -> Entry:
    if len(data) > _LONGEST_TEXT:
        return {"sha256": hashlib.sha256(data).hexdigest()}
    return {key: placeholders.marked(data)}


def _unwrapped(texts: list[str]) -> list[str] | str:
    """A list of one is written as its only member."""
    return texts if len(texts) > 1 else "".join(texts)


def _entry(**keys: Any) -> Entry:
    return {key: value for key, value in keys.items() if value}
