"""Takes the secrets out of what was recorded, and puts stand-ins in."""

import hashlib
import re
from collections.abc import Mapping

from bootstrapper._kit.placeholders import as_text
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.redaction.redactor import MASK, Redactor
from bootstrapper._worker.sessions.command_line.prompts import Prompts, compile_all
from bootstrapper._worker.sessions.command_line.reply_parser import ReplyParser
from bootstrapper._worker.sessions.command_line.screen import draw

# While it is masked, a text has one private character for each secret, which no redactor takes for another.
_FIRST_MARK = 0x10F000
_MARKS = re.compile("[\U0010f000-\U0010fffd]")
_FRAGMENT = 4
# The first and last lines of a key are no secret, and may open and end a block.
_ARMOUR = re.compile("-----(?:BEGIN|END) [A-Z0-9 ]+-----")
# What shows that a line was scrolled or drawn again.
_REDRAWN = re.compile(r"[\x08$]|\r[^\r]|\x1b\[\d*[CDGP]")


class Masking:
    def __init__(self, names: Mapping[str, str]) -> None:
        """`names` has each secret's stand-in, such as `secret:admin`, or nothing for a session's token."""
        # For a secret of several lines, which may be sent and shown a line at a time.
        self.made_up: dict[str, str] = {}
        lines: dict[str, str] = {}
        wholes: dict[str, str] = {}
        for number, secret in enumerate(sorted(filter(str.strip, names), key=len, reverse=True)):
            name, own = names[secret], [line.strip() for line in secret.split("\n")]
            if len([line for line in own if line]) > 1:
                shape = [
                    _made_up(f"{number}.{at}") if _is_private(line) else line for at, line in enumerate(own)
                ]
                lines |= {a: b for a, b in zip(own, shape, strict=True) if a != b and len(a) >= _FRAGMENT}
                if name.startswith("secret:"):
                    self.made_up[name.removeprefix("secret:")] = "\n".join(shape)
            wholes[_ARMOUR.sub("", secret)] = f"<{name}>" if name else _made_up(str(number))
        self._secrets = [*sorted(lines, key=len, reverse=True), *wholes]
        self._stand_ins = [(wholes | lines)[secret] for secret in self._secrets]
        self._redactors = [_redactor_of(secret) for secret in self._secrets]

    def text(self, text: str) -> str:
        return self._finished(self._marked(text))

    def data(self, data: bytes) -> str:
        return self.text(_decoded(data))

    def sent(self, data: bytes) -> str:
        """With a plain mask, since a stand-in would be quoted or encoded in another way."""
        return as_text(_encoded(_MARKS.sub(MASK, self._marked(_decoded(data)))))

    def screen(self, came: bytes) -> str:
        """A terminal may spell a secret with backspaces, so each line is also read as it is drawn."""
        lines = self._marked(_decoded(came)).split("\n")
        for number, line in enumerate(lines):
            if (drawn := draw(line)) != line.rstrip() and (
                marked := self._marked(drawn, again=True)
            ) != drawn:
                lines[number] = marked + ("\r" if line.endswith("\r") else "")
        return self._finished("\n".join(lines))

    def after_echo(self, sent: bytes, came: bytes, spec: Spec) -> tuple[bool, bytes]:
        """Whether a line with a secret was echoed, and the rest of its reply.

        A scrolled or wrapped echo has pieces of the secret that are too short to be recognised.
        """
        command, lines = _decoded(sent).rstrip("\r\n"), _decoded(came).split("\n")
        reading, echo = ReplyParser(command, Prompts(spec), compile_all(spec.errors)), 0
        for number, line in enumerate(lines[:-1] if "\n" not in command else [], 1):
            reading.add(draw(line))
            if reading.echoed and reading.lines:
                break
            echo = number if reading.echoed else 0
        own = [
            secret
            for secret, each in zip(self._secrets, self._redactors, strict=True)
            if each.text(command) != command
        ]
        # A reply that was cut off may end in the middle of the echo.
        is_cut = not echo and len(lines) == 1
        rest = [
            self._without_fragments(line, own) if is_cut or _REDRAWN.search(line) else line
            for line in lines[echo:]
        ]
        return bool(echo), _encoded("\n".join(rest))

    def across_pager(self, before: bytes, after: bytes, spec: Spec) -> tuple[bytes, bytes]:
        """A secret that is wrapped may have one piece on each page."""
        *page, marker = _decoded(before).split("\n")
        first, *rest = _decoded(after).split("\n")
        kept = Prompts(spec).before_pager(draw(marker)) or ""
        whole = self._marked((draw(page[-1]) if page else "") + kept + "\n" + draw(first))
        if "\n" in whole or not page:
            return before, after
        # The mark has taken the place of the line break, so the secret spans it. It is put together again.
        joined = draw(page[-1]) + kept + draw(first) + "\r"
        marker = draw(marker)[len(kept) :]
        return _encoded("\n".join([*page[:-1], joined, marker])), _encoded("\r\x1b[K" + "\n".join(rest))

    def _without_fragments(self, line: str, secrets: list[str]) -> str:
        pieces = {each[at : at + _FRAGMENT] for each in secrets for at in range(len(each) - _FRAGMENT + 1)}
        if not any(piece in form for form in map(self._marked, (line, draw(line))) for piece in pieces):
            return line
        return "[a line with part of a secret]" + ("\r" if line.endswith("\r") else "")

    def _marked(self, text: str, *, again: bool = False) -> str:
        parts = (text if again else _MARKS.sub("\ufffd", text)).split(MASK)
        for number, redactor in enumerate(self._redactors):
            parts = [redactor.text(part).replace(MASK, chr(_FIRST_MARK + number)) for part in parts]
        return MASK.join(parts)

    def _finished(self, marked: str) -> str:
        return _MARKS.sub(
            lambda found: self._stand_ins[ord(found[0]) - _FIRST_MARK], as_text(_encoded(marked))
        )


def _redactor_of(secret: str) -> Redactor:
    (redactor := Redactor()).add_secret(secret)
    return redactor


def _is_private(line: str) -> bool:
    return bool(line) and not _ARMOUR.fullmatch(line)


def _made_up(key: str) -> str:
    return f"made-up-{hashlib.sha256(key.encode()).hexdigest()[:24]}"


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
