"""Passes what real devices printed through the shipped drivers, whole and a byte at a time.

The recordings are Oxidized's (Apache-2.0) and are not part of this project. They are read from
../shared/recordings, beside the checkout. They hold read-only commands only.
"""

import json
import re

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.operations import Run
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.command_line.channel import PromptChannel
from bootstrapper._worker.sessions.command_line.modes import ModeHandler
from bootstrapper._worker.sessions.link import ApplianceContext, LoginAttempt
from tests.lab.parts import CHECKOUT

RECORDINGS = CHECKOUT.parent / "shared/recordings"
# For each driver: a command, and a line of its reply.
SAMPLES = {
    "arista_eos": ("show inventory | no-more", "System Information"),
    "cisco_asa": ("show mode", "Security context mode: single"),
    "cisco_ios": ("show version", "Configuration register is 0x102"),
    "cisco_nxos": ("show version", "Active Package(s):"),
    "fortinet_fortios": ("get system status", "System Part-Number: P28792-06"),
    "vyos": ("show version", "Version:          VyOS 1.4.3"),
}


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
            self.prompt = re.split("[\r\n]", exchange["reply"])[-1]


def replies(driver, size):
    """Each reply, once the driver has found its prompt and no error in it."""
    if not RECORDINGS.is_dir():
        pytest.skip("reads recordings of real devices from ../shared/recordings, which is absent")
    recording = json.loads((RECORDINGS / f"{driver}.json").read_text())
    setting, deadline = ApplianceContext(find_driver(driver, {})), Deadline.after(60)
    spec = setting.driver.spec
    channel = PromptChannel(Replay(recording, size), spec, setting.session_log)
    modes = ModeHandler(channel, spec, LoginAttempt(setting, Target(driver=driver), None))
    channel.read_login(lambda *_: None, lambda: False, deadline)
    modes.enter(spec.mode, deadline)
    said = {}
    for command in (each["send"].strip() for each in recording["exchanges"]):
        if command not in ("", "enable", "exit"):
            said[command] = modes.send(command, command, deadline)
            modes.check(command, said[command])
            assert channel.prompt.mode == spec.mode
    return said


@pytest.mark.parametrize("driver", SAMPLES)
def test_replies_are_clean_and_the_same_however_they_are_split(driver):
    whole, (command, line) = replies(driver, 2**20), SAMPLES[driver]
    assert line in whole[command]
    assert command not in whole[command]
    assert not re.search("[\x1b\r\b]|--More--", "".join(text for reply in whole.values() for text in reply))
    assert replies(driver, 1) == whole


# The recording of EOS has no `show version`.
@pytest.mark.parametrize("driver", sorted(set(SAMPLES) - {"arista_eos"}))
def test_a_real_device_counts_as_ready(driver):
    spec = find_driver(driver, {}).spec
    assert re.search(spec.ready.expect, "\n".join(replies(driver, 2**20)[spec.ready.command]), re.MULTILINE)
    assert spec.only_reads(Run(command=spec.ready.command))


@pytest.mark.parametrize(
    ("driver", "setting", "passing"),
    [
        ("cisco_ios", "hostname LAB-SW123_9200L", "Last configuration change|20546 bytes"),
        ("cisco_nxos", "hostname TEST-12345", "!Time:|last done at"),
        ("fortinet_fortios", "end", "conf_file_ver| ENC |XXENCRYPTEDPRIVATEKEY"),
    ],
)
def test_the_configuration_is_read_without_what_changes_by_itself(driver, setting, passing):
    config = find_driver(driver, {}).spec.config
    shown = replies(driver, 2**20)[config.show.command]
    kept = [line for line in shown if not any(re.search(each, line) for each in config.ignore)]
    assert setting in kept
    assert not re.search(passing, "\n".join(kept))
