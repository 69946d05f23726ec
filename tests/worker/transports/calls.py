"""What a driver would do with a transport."""

import subprocess

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._worker.transports.base import Endpoint, HostKey


def soon():
    return Deadline.after(30)


def endpoint(port=0, user=None, answers=None, **changes):
    """`answers` has an answer for the end of each question. By default, the password's alone."""
    fields = {"username": user and user.name, "password": user and user.password} | changes
    answers = {"Password:": fields["password"]} if answers is None else answers

    def challenge(text):
        for question, answer in answers.items():
            if text.strip().endswith(question):
                return answer
        raise Failure(Kind.UNEXPECTED_PROMPT, f'it asked "{text.strip().splitlines()[-1]}"')

    host_key = HostKey(fields.pop("host_key", None), fields.pop("host_key_seen", lambda _: None))
    usual = {"host": "127.0.0.1", "private_key": None}
    return Endpoint(port=port, challenge=challenge, host_key=host_key, **usual | fields)


def failure(kind, call, *arguments, passing=False):
    with pytest.raises(Failure) as raised:
        call(*arguments)
    assert (raised.value.kind, isinstance(raised.value, Passing)) == (kind, passing), raised.value.reason
    return raised.value


def read_until(transport, end):
    said, deadline = b"", soon()
    while end not in said:
        assert deadline.remaining, said
        said += transport.read(1)
    return said


def fingerprint_of(key):
    return subprocess.check_output(["ssh-keygen", "-l", "-f", key], text=True).split()[1]
