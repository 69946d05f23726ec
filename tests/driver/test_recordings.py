"""Replays what real devices printed, a byte at a time.

The recordings are Oxidized's (Apache-2.0) and are not part of this project. They are read from
../shared/recordings, beside the checkout.
"""

import json
import re

import pytest

from bootstrapper._deadline import Deadline
from bootstrapper._driver.command_line.dialog import Dialog
from bootstrapper._driver.spec import load_spec
from bootstrapper._driver.transcript import Transcript
from tests.lab.parts import CHECKOUT

RECORDINGS = CHECKOUT.parent / "shared/recordings"
ANY_PROMPT = r"""
version: 1
transports: {ssh: {}}
modes: {any: {prompt: '(?P<name>\w[\w.@-]*)(:~\$| ?#|>)'}}
mode: any
errors: '^% '
"""


class Replay:
    def __init__(self, recording, size):
        self.pending = recording["greeting"].encode()
        self.prompt = re.split("[\r\n]", recording["greeting"])[-1]
        self.exchanges = list(recording["exchanges"])
        self.size = size

    def read(self, timeout):
        data, self.pending = self.pending[: self.size], self.pending[self.size :]
        return data

    def write(self, data, deadline):
        if data == b"\n":
            self.pending += f"\n{self.prompt}".encode()
        else:
            exchange = self.exchanges.pop(0)
            assert exchange["send"].encode() == data
            self.pending += exchange["reply"].encode()


def replies(recording, size):
    dialog = Dialog(Replay(recording, size), load_spec(ANY_PROMPT), Transcript())
    dialog.greet(lambda *_: None, lambda: False, Deadline.after(30))
    commands = [e["send"].strip() for e in recording["exchanges"] if e["send"] not in (" ", "exit\n")]
    return {command: dialog.send(command, lambda *_: None, Deadline.after(30)) for command in commands}


@pytest.mark.parametrize(
    ("device", "command", "line"),
    [
        ("arista_eos", "show inventory | no-more", "System Information"),
        ("cisco_asa", "show mode", "Security context mode: single"),
        ("cisco_ios", "show version", "Configuration register is 0x102"),
        ("cisco_nxos", "show version", "Active Package(s):"),
        ("fortinet_fortios", "get system status", "System Part-Number: P28792-06"),
        ("vyos", "show version", "Version:          VyOS 1.4.3"),
    ],
)
def test_replies_are_clean_and_the_same_however_they_are_split(device, command, line):
    if not RECORDINGS.is_dir():
        pytest.skip("reads recordings of real devices from ../shared/recordings, which is absent")
    recording = json.loads((RECORDINGS / f"{device}.json").read_text())
    whole = replies(recording, 2**20)
    assert line in whole[command]
    assert command not in whole[command]
    assert not re.search("[\x1b\r\b]|--More--", "".join(text for reply in whole.values() for text in reply))
    assert replies(recording, 1) == whole
