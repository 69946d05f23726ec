import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from bootstrapper._secrets.redactor import Redactor

SECRET = "t0p s3cr&t/\"Pa$$'é?>w0rd"


@pytest.fixture
def redactor():
    made = Redactor()
    made.conceal(SECRET)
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
        redactor.conceal(secret)
    assert redactor.text("1 abcdefghi 2 abcabc") == "1 [redacted] 2 [redacted]"


def test_one_line_of_a_key_is_found():
    body = base64.encodebytes(random.Random(1).randbytes(900)).decode()
    redactor = Redactor()
    redactor.conceal(body)
    assert redactor.text(f"bad line: {body.splitlines()[5]}") == "bad line: [redacted]"


def test_other_text_is_left_alone_and_values_keep_their_shape(redactor):
    redactor.conceal("4711")
    value = {"a": ["top secret password\n  w0rd", 1, None], SECRET: 4711}
    assert redactor.value(value) == {"a": value["a"], "[redacted]": "[redacted]"}
