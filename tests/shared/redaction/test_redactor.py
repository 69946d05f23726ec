import base64
import html
import json
import random
import re
import shlex
from urllib.parse import quote, quote_plus

import pytest

from bootstrapper._shared.redaction.redactor import Redactor

SECRET = "t0p s3cr&t/\"Pa$$'é?>w0rd"


@pytest.fixture
def redactor():
    made = Redactor()
    made.add_secret(SECRET)
    return made


@pytest.mark.parametrize(
    "form",
    [
        SECRET,
        SECRET.upper(),
        SECRET.encode().hex(),
        base64.b64encode(SECRET.encode()).decode(),
        base64.urlsafe_b64encode(SECRET.encode()).decode(),
        quote(SECRET),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
        html.escape(SECRET),
        repr(SECRET)[1:-1],
        SECRET[:-5],
        SECRET[7:],
    ],
)
def test_a_secret_is_found_encoded_or_cut(redactor, form):
    assert redactor.text(f"( {form} )") == "( [redacted] )"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_found_inside_a_basic_header(redactor, user):
    header = base64.b64encode(f"{user}:{SECRET}".encode()).decode()
    assert len(redactor.text(header).replace("[redacted]", "")) <= 10


@pytest.mark.parametrize("filler", ["\r\n", " \r", "\x1b[0m", "\n    "])
def test_a_secret_is_found_wherever_it_is_split(redactor, filler):
    for at in range(1, len(SECRET)):
        assert redactor.text(f"<{SECRET[:at]}{filler}{SECRET[at:]}>") == "<[redacted]>"


def test_secrets_that_overlap_leave_nothing_of_either():
    redactor = Redactor()
    for secret in ("abcdef", "defghi", "abc", ""):
        redactor.add_secret(secret)
    assert redactor.text("1 abcdefghi 2 abcabc") == "1 [redacted] 2 [redacted]"


def test_one_line_of_a_key_is_found():
    body = base64.encodebytes(random.Random(1).randbytes(900)).decode()
    redactor = Redactor()
    redactor.add_secret(body)
    assert redactor.text(f"bad line: {body.splitlines()[5]}") == "bad line: [redacted]"


def test_other_text_is_left_alone_and_values_keep_their_shape(redactor):
    redactor.add_secret("4711")
    value = {"a": ["top secret password\n  w0rd", 1, None], SECRET: 4711}
    assert redactor.value(value) == {"a": value["a"], "[redacted]": "[redacted]"}


def each_byte(form):
    return lambda character: "".join(form % byte for byte in character.encode())


def as_cat_shows(character):
    low = [byte & 0x7F for byte in character.encode()]
    shown = [f"^{chr(byte ^ 0x40)}" if byte < 32 or byte == 127 else chr(byte) for byte in low]
    return character if character.isascii() else "".join(f"M-{each}" for each in shown)


def as_utf16(character):
    digits = character.encode("utf-16-be").hex()
    return "".join(f"\\u{digits[at : at + 4]}" for at in range(0, len(digits), 4))


SPELLINGS = [
    *map(each_byte, ("\\x%02x", "\\%03o", "%%%02x", "%%%02X", "'$'\\%03o''", "\\0%03o")),
    *(as_utf16, as_cat_shows, html.escape, shlex.quote, str),
    lambda character: f"&#{ord(character)};",
    lambda character: f"&#x{ord(character):X};",
    lambda character: f"\\U{ord(character):08x}",
]


@pytest.mark.parametrize("secret", [SECRET, "Grüezi-2024", "a&ü", "🔑 à €5", "it's$1"])
@pytest.mark.parametrize("again", [str, json.dumps, quote_plus, html.escape])
def test_a_secret_is_found_in_any_mixture_of_escapes(secret, again):
    (redactor := Redactor()).add_secret(secret)
    chance = random.Random(secret)
    # `M-%3C` could be read in two ways.
    spellings = [each for each in SPELLINGS if (each, again) != (as_cat_shows, quote_plus)]
    for _ in range(40):
        spelled = "".join(chance.choice(spellings)(character) for character in secret)
        before, mask, after = redactor.text(f"( {again(spelled)} )").partition("[redacted]")
        left = re.sub(r"%2[247]|&#x27;|&quot;|\W", "", before + after)
        assert (mask, left) == ("[redacted]", ""), spelled


def test_a_secret_is_found_composed_or_decomposed_and_with_a_break_inside_an_escape():
    (redactor := Redactor()).add_secret("Grüezi")
    assert redactor.text("1 Gru\u0308ezi 2 Gru%CC%88ezi 3 Gr\\u00\r\nfcezi 4 Gr&uuml;ezi 5 %41") == (
        "1 [redacted] 2 [redacted] 3 [redacted] 4 [redacted] 5 %41"
    )


@pytest.mark.parametrize("spell", [str, json.dumps, quote_plus, html.escape, shlex.quote])
def test_a_secret_that_looks_escaped_itself_is_found(spell):
    (redactor := Redactor()).add_secret(secret := "x%41&amp;\\né")
    assert redactor.text(spell(secret)).strip("'\"") == "[redacted]"


def test_a_field_of_a_secret_is_found_if_it_looks_like_a_password():
    (redactor := Redactor()).add_secret('{"user": "operator", "pin": "Zq7xK2m9", "site": "lab"}', "secret:k")
    assert redactor.text("operator Zq7xK2m9 lab") == "operator [redacted] lab"


def test_lines_stay_as_many_as_they_were():
    (redactor := Redactor()).add_secret("first-line\nsecond-line")
    assert redactor.lines(["a first-line", "second-line b", "c"]) == ["a [redacted]", "[redacted] b", "c"]
