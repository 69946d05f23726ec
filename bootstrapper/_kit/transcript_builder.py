"""Turns what a recorder has kept into the entries of a transcript."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, TypeVar

from bootstrapper._kit.masking import Masking
from bootstrapper._kit.placeholders import TRANSACTION, TRANSACTION_NAME, Placeholders
from bootstrapper._kit.player import Player
from bootstrapper._kit.recorder import Asked, RecordedCall, Recorder, Try
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.redaction.redactor import MASK, Redactor

T = TypeVar("T", bound=Try)
Entry = dict[str, Any]

_LONGEST_TEXT = 4000
# They differ with the release or the address, and say nothing about the driver.
_UNCHECKED = ("host", "user-agent", "accept")
# A shorter value may be an ordinary word of the dialog.
_SHORTEST_SECRET = 6
_SECRET_HEADER = re.compile(r"token|secret|password|session|api.?key")


def likely_secrets(recorder: Recorder, redactor: Redactor, job: str) -> Iterator[str]:
    """What an API hands out, or a configuration holds, that the job has not named."""
    texts = [b"".join(each.came for each in call.dialog).decode(errors="replace") for call in recorder.calls]
    for response in (each.response for each in recorder.requests if each.response):
        texts.append(response.text)
        yield from re.findall(r'(?i)"[\w-]*session[\w-]*"\s*:\s*"([^"\\\s/][^"\\\s]{11,})"', response.text)
        for name, value in response.headers:
            if name == "set-cookie":
                yield from re.findall(r"^[^=]*= *([^;]{8,})", value)
            elif _SECRET_HEADER.search(name) and len(value) >= 8:
                yield value
    sent = b"".join(each.sent for call in recorder.calls for each in call.dialog).decode(errors="replace")
    for text in texts:
        for value in (text[start:end] for start, end in redactor.printed_spans(text)):
            is_named = value in sent or value in job or redactor.known_spans(value)
            if len(value) >= _SHORTEST_SECRET and not is_named:
                yield value


def draft(recorder: Recorder, masking: Masking) -> Entry:
    """What the worker sent is masked, or left out, until `complete` has it from a replay."""
    names = _TransactionNames()
    entries = {
        "connections": list(_tries(recorder.calls, lambda call: _connection(call, masking, names))),
        "requests": list(_tries(recorder.requests, lambda asked: _request(asked, masking))),
        "uploads": [
            _given(path=masking.text(file.path), mode=f"{file.mode:04o}", fails=fails)
            for file, fails in recorder.uploads
        ],
    }
    return {key: value for key, value in entries.items() if value}


def complete(entries: Entry, player: Player, stand_ins: Placeholders) -> None:
    """Put in what the worker sends when its secrets are stand-ins, however it quotes or encodes them."""
    dialogs = [each["dialog"] for each in entries.get("connections", ()) if "dialog" in each]
    for dialog, playback in zip(dialogs, player.opened, strict=False):
        masked = [each for each in dialog if MASK in each.get("write", "")]
        for exchange, sent in zip(masked, playback.learned, strict=False):
            exchange["write"] = sent
    for upload, file in zip(entries.get("uploads", ()), player.uploaded, strict=False):
        upload |= _content("text", file.data, stand_ins)
    requests = [each for each in entries.get("requests", ()) if "request" in each]
    for entry, request in zip(requests, player.api.seen, strict=False):
        headers = {
            k: stand_ins.marked(v.encode()) for k, v in request.headers.items() if k.lower() not in _UNCHECKED
        }
        sent_part = _given(
            request=stand_ins.marked(f"{request.method} {request.target}".encode()), headers=headers
        )
        sent_part |= _content("body", request.body, stand_ins) if request.body else {}
        rest = {key: entry.pop(key) for key in list(entry) if key != "request"}
        entry |= sent_part | rest


class _TransactionNames:
    def __init__(self) -> None:
        self._last = ""

    def marked(self, sent: str, came: str) -> tuple[str, str]:
        if found := TRANSACTION_NAME.search(sent.encode()):
            self._last = found[0].decode()
        if not self._last:
            return sent, came
        return sent.replace(self._last, TRANSACTION), came.replace(self._last, TRANSACTION)


def _tries(tries: Sequence[T], entry: Callable[[T], Entry]) -> Iterator[Entry]:
    """Tries that found nobody there become one entry, which lasts as long as they did."""
    for is_down, group in groupby(tries, lambda each: each.fails == "unreachable"):
        members = list(group)
        if not is_down:
            yield from map(entry, members)
        else:
            seconds = round(members[-1].began - members[0].began)
            yield {"fails": "unreachable"} | ({"for": f"{seconds}s"} if seconds else {})


def _connection(call: RecordedCall, masking: Masking, names: _TransactionNames) -> Entry:
    return _given(
        password=call.password and masking.text(call.password),
        challenges=[{"ask": masking.text(ask), "send": masking.text(send)} for ask, send in call.challenges],
        fails=call.fails,
        dialog=None if call.fails else _dialog(call, masking, names),
    )


def _dialog(call: RecordedCall, masking: Masking, names: _TransactionNames) -> list[Entry]:
    spec = call.terminal if isinstance(call.terminal, Spec) else None
    came = [bytes(each.came) for each in call.dialog]
    for before, after in pairwise(range(len(came))):
        if spec and call.dialog[after].sent == b" ":
            came[before], came[after] = masking.across_pager(came[before], came[after], spec)
    dialog = []
    for spoken, reply in zip(call.dialog, came, strict=True):
        sent, echo = masking.sent(bytes(spoken.sent)), False
        if spec and MASK in sent:
            echo, reply = masking.after_echo(bytes(spoken.sent), reply, spec)
        sent, read = names.marked(sent, masking.screen(reply) if spec else masking.data(reply))
        dialog.append(_given(write=sent, echo=echo) | {"read": _lines(read)})
    dialog[-1] |= {"then": "hang_up"} if call.hung_up else {}
    return dialog[1:] if dialog[0] == {"read": ""} and dialog[1:] else dialog


def _request(asked: Asked, masking: Masking) -> Entry:
    assert asked.request
    entry = {"request": f"{asked.request.method} {masking.sent(asked.request.target.encode())}"}
    if not asked.response:
        return entry | _given(fails=asked.fails)
    headers: dict[str, list[str]] = {}
    for name, value in asked.response.headers:
        headers.setdefault(masking.text(name), []).append(masking.text(value))
    return entry | _given(
        status=asked.response.status,
        reply_headers={name: values if values[1:] else values[0] for name, values in headers.items()},
        reply=masking.data(asked.response.body),
    )


def _content(key: str, data: bytes, stand_ins: Placeholders) -> Entry:
    if len(data) > _LONGEST_TEXT:
        return {"sha256": hashlib.sha256(data).hexdigest()}
    return {key: stand_ins.marked(data)}


def _lines(text: str) -> list[str] | str:
    lines = re.findall(r".*\n|.+", text)
    return lines if lines[1:] else text


def _given(**keys: Any) -> Entry:
    return {key: value for key, value in keys.items() if value}
