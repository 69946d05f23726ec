"""How a stream is split never changes what the telnet parser, the screen or the redactor make of it."""

import base64
import itertools
import json
import re
import string
from urllib.parse import quote

from hypothesis import assume, given
from hypothesis import strategies as st

from bootstrapper._shared.redaction.redactor import MASK, Redactor
from bootstrapper._worker.sessions.command_line.screen import Screen
from bootstrapper._worker.sessions.session_log import SessionLog
from bootstrapper._worker.transports.telnet import Negotiator
from tests.shared.properties.cases import CUTS, cases, jumbles, splits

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
ENCODERS = [
    str,
    str.upper,
    quote,
    lambda text: json.dumps(text)[1:-1],
    lambda text: text.encode().hex(),
    lambda text: base64.b64encode(text.encode()).decode(),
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


@cases(300)
@given(jumbles(TELNET_BYTES * 2 + COMMANDS, 40), CUTS)
def test_any_telnet_stream_gives_the_same_data_and_answers_however_it_is_split(stream, cuts):
    assert len({negotiated(pieces) for pieces in splits(stream, cuts)}) == 1


@cases(100)
@given(st.lists(st.tuples(jumbles(TELNET_BYTES, 6), st.sampled_from(COMMANDS)), max_size=8), CUTS)
def test_telnet_commands_leave_the_data_between_them_whole(parts, cuts):
    stream = b"".join(data.replace(b"\xff", b"\xff\xff") + command for data, command in parts)
    whole = b"".join(data for data, _ in parts)
    assert {negotiated(pieces)[0] for pieces in splits(stream, cuts)} == {whole}


@cases(300)
@given(jumbles(TERMINAL_BYTES, 40), CUTS)
def test_any_terminal_stream_gives_the_same_screen_however_it_is_split(stream, cuts):
    assert len({shown(pieces) for pieces in splits(stream, cuts)}) == 1


@cases(150)
@given(st.lists(jumbles([*"ab#[]m;é語😀", *DECORATIONS], 16), min_size=3, max_size=3), CUTS)
def test_escape_sequences_leave_the_text_between_them_whole(lines, cuts):
    decoration = "|".join(map(re.escape, DECORATIONS))
    plain = tuple(re.sub(decoration, "", line) for line in lines)
    assert {shown(pieces) for pieces in splits("\r\n".join(lines).encode(), cuts)} == {plain}


@cases(150)
@given(
    middle=st.text(string.ascii_letters + string.digits + "\"'\\&%/+=é語 ", min_size=6, max_size=30),
    encode=st.sampled_from(ENCODERS),
    breaks=st.lists(st.sampled_from(["", "", "", "", "\r\n", *DECORATIONS]), min_size=1, max_size=12),
    cuts=CUTS,
)
def test_a_secret_is_masked_however_it_is_encoded_wrapped_decorated_and_split(middle, encode, breaks, cuts):
    secret = f"s{middle}t"
    redactor = Redactor()
    redactor.add_secret(secret)
    *most, last = encode(secret)
    written = "".join(character + after for character, after in zip(most, itertools.cycle(breaks))) + last
    for pieces in splits(f"before <{written}> after\r\n".encode(), cuts):
        log = SessionLog()
        log.extend(list(shown(pieces)[:-1]))
        assert redactor.text(log.take()) == f"before <{MASK}> after"


@cases(100)
@given(
    st.text(string.ascii_letters, min_size=8, max_size=40), jumbles([*string.printable, *DECORATIONS], 200)
)
def test_text_without_the_secret_passes_the_redactor_unchanged(secret, text):
    # Hypothesis repeats itself, so the text may well hold a part of the secret.
    letters = re.sub("[^a-z]", "", text.lower())
    assume(not any(secret[at : at + 8].lower() in letters for at in range(len(secret) - 7)))
    redactor = Redactor()
    redactor.add_secret(secret)
    assert redactor.text(text) == text
