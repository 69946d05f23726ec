"""How a stream is split never changes what the telnet parser, the screen or the redactor make of it."""

import base64
import json
import string
from urllib.parse import quote

from bootstrapper._shared.redaction.redactor import MASK, Redactor
from bootstrapper._worker.sessions.command_line.screen import Screen
from bootstrapper._worker.sessions.session_log import SessionLog
from bootstrapper._worker.transports.telnet import Negotiator
from tests.shared.properties.chance import for_cases, jumble, splits

TELNET_BYTES = [
    bytes([each]) for each in (255, 255, 255, 254, 253, 252, 251, 250, 241, 240, 0, 1, 3, 24, 31, 65)
]
COMMANDS = [
    *(bytes([255, verb, option]) for verb in range(251, 255) for option in (0, 1, 3, 24, 31, 240, 255)),
    *(b"\xff\xf1", b"\xff\xf9", b"\xff\xfa\x18\x01\xff\xf0", b"\xff\xfa\x27\xff\xff\xf0\n\xff\xf0"),
]
# None of these moves the cursor or erases.
DECORATIONS = [
    "\x1b[0m",
    "\x1b[1;31m",
    "\x1b[?2004h",
    "\x1b]0;title\x07",
    "\x1bP1$r\x1b\\",
    "\x1b(B",
    "\x1b=",
    "\a",
]
TERMINAL_BYTES = [
    *(each.encode() for each in (*DECORATIONS, *"\x1b[];?1KDCGP\\\r\n\n\b\t ab#é語😀", "\x1b[2K", "\x1b[3D")),
    *(b"\xff", b"\xc3", b"\xe8\xaa", b"\x9b", b"\0"),
]


def negotiated(pieces):
    negotiator = Negotiator()
    fed = [negotiator.feed(piece) for piece in pieces]
    return b"".join(data for data, _ in fed), b"".join(answers for _, answers in fed)


def shown(pieces):
    screen, lines = Screen(), []
    for piece in pieces:
        lines += screen.feed(piece)
        assert "\x1b" not in screen.tail
    return *lines, screen.tail


def test_any_telnet_stream_gives_the_same_data_and_answers_however_it_is_split():
    def check(chance):
        stream = jumble(chance, TELNET_BYTES * 2 + COMMANDS, 40)
        assert len({negotiated(pieces) for pieces in splits(chance, stream)}) == 1

    for_cases(800, check)


def test_telnet_commands_leave_the_data_between_them_whole():
    def check(chance):
        data = [jumble(chance, TELNET_BYTES, 6) for _ in range(8)]
        stream = b"".join(each.replace(b"\xff", b"\xff\xff") + chance.choice(COMMANDS) for each in data)
        assert {negotiated(pieces)[0] for pieces in splits(chance, stream)} == {b"".join(data)}

    for_cases(400, check)


def test_any_terminal_stream_gives_the_same_screen_however_it_is_split():
    def check(chance):
        stream = jumble(chance, TERMINAL_BYTES, 40)
        assert len({shown(pieces) for pieces in splits(chance, stream)}) == 1

    for_cases(500, check)


def test_escape_sequences_leave_the_text_between_them_whole():
    def check(chance):
        lines = [jumble(chance, "ab#[]m;é語😀", 8) for _ in range(3)]
        stream = "\r\n".join("".join(c + jumble(chance, DECORATIONS, 1) for c in line) for line in lines)
        assert {shown(pieces) for pieces in splits(chance, stream.encode())} == {tuple(lines)}

    for_cases(300, check)


def test_a_secret_is_masked_however_it_is_encoded_wrapped_decorated_and_split():
    forms = [str, str.upper, quote, lambda text: json.dumps(text)[1:-1], lambda text: text.encode().hex()]
    forms.append(lambda text: base64.b64encode(text.encode()).decode())

    def check(chance):
        middle = chance.choices(
            string.ascii_letters + string.digits + "\"'\\&%/+=é語 ", k=chance.randint(6, 30)
        )
        secret = "".join(["s", *middle, "t"])
        redactor = Redactor()
        redactor.add_secret(secret)
        breaks = ["", "", "", "", "\r\n", *DECORATIONS]
        *most, last = chance.choice(forms)(secret)
        written = "".join(character + chance.choice(breaks) for character in most) + last
        for pieces in splits(chance, f"before <{written}> after\r\n".encode()):
            transcript = SessionLog()
            transcript.extend(list(shown(pieces)[:-1]))
            assert redactor.text(transcript.take()) == f"before <{MASK}> after"

    for_cases(200, check)


def test_text_without_the_secret_passes_the_redactor_unchanged():
    def check(chance):
        redactor = Redactor()
        redactor.add_secret("".join(chance.choices(string.ascii_letters, k=chance.randint(8, 40))))
        text = jumble(chance, [*string.printable, *DECORATIONS], 200)
        assert redactor.text(text) == text

    for_cases(200, check)
