"""Takes the secrets out of what was recorded, and puts placeholders in."""

import hashlib
import re
from collections.abc import Mapping

from bootstrapper._kit.placeholders import as_text, decoded, encoded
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
        """`names` has each secret's placeholder, such as `secret:admin`, or nothing for a session's token."""
        # For a secret of several lines, which may be sent and shown a line at a time.
        self.made_up: dict[str, str] = {}
        lines: dict[str, str] = {}
        wholes: dict[str, str] = {}
        for number, secret in enumerate(sorted(filter(str.strip, names), key=len, reverse=True)):
            name = names[secret]
            if "\n" in secret.strip():
                made_up = [line.strip() for line in secret.split("\n")]
                for index, line in enumerate(made_up):
                    if line and not _ARMOUR.fullmatch(line):
                        made_up[index] = _made_up(f"{number}.{index}")
                        if len(line) >= _FRAGMENT:
                            lines[line] = made_up[index]
                if name.startswith("secret:"):
                    self.made_up[name.removeprefix("secret:")] = "\n".join(made_up)
            wholes[_ARMOUR.sub("", secret)] = f"<{name}>" if name else _made_up(str(number))
        self._secrets = [*sorted(lines, key=len, reverse=True), *wholes]
        self._placeholders = wholes | lines
        self._redactors = {secret: Redactor() for secret in self._secrets}
        for secret, redactor in self._redactors.items():
            redactor.add_secret(secret)

    def text(self, text: str) -> str:
        return self._with_placeholders(self._marked(text))

    def sent(self, data: bytes) -> str:
        """With a plain mask, since a placeholder would be quoted or encoded in another way."""
        return as_text(encoded(_MARKS.sub(MASK, self._marked(decoded(data)))))

    def screen(self, received: bytes) -> str:
        """A terminal may spell a secret with backspaces, so each line is also read as it is drawn."""
        lines = self._marked(decoded(received)).split("\n")
        for number, line in enumerate(lines):
            drawn = draw(line)
            if drawn != line.rstrip() and (marked := self._marked(drawn, again=True)) != drawn:
                lines[number] = marked + _carriage_return(line)
        return self._with_placeholders("\n".join(lines))

    def after_echo(self, sent: bytes, received: bytes, spec: Spec) -> tuple[bool, bytes]:
        """Whether a line with a secret was echoed, and the rest of its reply.

        A scrolled or wrapped echo has pieces of the secret that are too short to be recognised.
        """
        command = decoded(sent).rstrip("\r\n")
        lines = decoded(received).split("\n")
        echo = _echo_length(command, lines, spec)
        secrets = [secret for secret, each in self._redactors.items() if each.text(command) != command]
        # A reply that was cut off may end in the middle of the echo.
        is_cut = not echo and len(lines) == 1
        rest = lines[echo:]
        for index, line in enumerate(rest):
            if (is_cut or _REDRAWN.search(line)) and self._has_fragment(line, secrets):
                rest[index] = "[a line with part of a secret]" + _carriage_return(line)
        return bool(echo), encoded("\n".join(rest))

    def across_pager(self, before: bytes, after: bytes, spec: Spec) -> tuple[bytes, bytes]:
        """A secret that is wrapped may have one piece on each page."""
        *page, marker = decoded(before).split("\n")
        first, *rest = decoded(after).split("\n")
        kept = Prompts(spec).before_pager(draw(marker)) or ""
        if not page or "\n" in self._marked(draw(page[-1]) + kept + "\n" + draw(first)):
            return before, after
        # The mark has taken the place of the line break, so the secret spans it. It is put together again.
        joined = draw(page[-1]) + kept + draw(first) + "\r"
        marker = draw(marker)[len(kept) :]
        return encoded("\n".join([*page[:-1], joined, marker])), encoded("\r\x1b[K" + "\n".join(rest))

    def _has_fragment(self, line: str, secrets: list[str]) -> bool:
        pieces = {each[at : at + _FRAGMENT] for each in secrets for at in range(len(each) - _FRAGMENT + 1)}
        return any(piece in form for form in map(self._marked, (line, draw(line))) for piece in pieces)

    def _marked(self, text: str, *, again: bool = False) -> str:
        """With a mark in place of each secret. `again` is for a text that has its marks already."""
        if not again:
            text = _MARKS.sub("\ufffd", text)
        parts = text.split(MASK)
        for mark, secret in enumerate(self._secrets, _FIRST_MARK):
            parts = [self._redactors[secret].text(part).replace(MASK, chr(mark)) for part in parts]
        return MASK.join(parts)

    def _with_placeholders(self, marked: str) -> str:
        table = {mark: self._placeholders[secret] for mark, secret in enumerate(self._secrets, _FIRST_MARK)}
        return as_text(encoded(marked)).translate(table)


def _echo_length(command: str, lines: list[str], spec: Spec) -> int:
    """How many of the first lines are the command's echo."""
    if "\n" in command:
        return 0
    parser = ReplyParser(command, Prompts(spec), compile_all(spec.errors))
    length = 0
    for number, line in enumerate(lines[:-1], 1):
        parser.add(draw(line))
        if parser.echoed and parser.lines:
            break
        length = number if parser.echoed else 0
    return length


def _carriage_return(line: str) -> str:
    return "\r" if line.endswith("\r") else ""


def _made_up(key: str) -> str:
    return f"made-up-{hashlib.sha256(key.encode()).hexdigest()[:24]}"
