"""The ways in which a replay delivers what the appliance says."""

import re
from dataclasses import dataclass
from random import Random

# The engine knows this form for every driver but a shell's.
_LOG = b"*Mar  1 00:04:%02d.114: %%LINK-3-UPDOWN: Interface Noise0, changed state to up\r\n"
_ESCAPES = (b"\x1b[0m", b"\x1b[1;32m", b"\x1b[?25h", b"\x1b]0;noise\x07", b"\x00")
# A whole escape sequence or character, so that noise never lands inside one.
_UNIT = re.compile(
    rb"(?s)\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])|.[\x80-\xbf]*"
)


@dataclass(frozen=True)
class Delivery:
    name: str
    bytewise: bool = False
    # It decides the noise, and where the reads end.
    random: Random | None = None

    def pieces(self, data: bytes, *, terminal: bool, logs: bool) -> list[bytes]:
        """Split `data` into reads. A terminal also gets escape sequences, and with `logs` log messages."""
        if self.bytewise:
            return [data[at : at + 1] for at in range(len(data))]
        if self.random is None:
            return [data] if data else []
        if terminal:
            data = b"".join(unit + _noise(unit, logs, self.random) for unit in _UNIT.findall(data))
        pieces, at = [], 0
        while at < len(data):
            pieces.append(data[at : at + self.random.choice((1, 2, 3, 7, 20, 61, 500))])
            at += len(pieces[-1])
        return pieces


def _noise(after: bytes, logs: bool, random: Random) -> bytes:
    if after == b"\n" and logs and random.random() < 0.2:
        return _LOG % random.randrange(60)
    return random.choice(_ESCAPES) if random.random() < 0.03 else b""


def deliveries() -> list[Delivery]:
    """New ones for each transcript, so that its noise is the same every time."""
    noisy = [Delivery(f"with noise, seed {seed}", random=Random(seed)) for seed in (1, 2, 3)]
    return [Delivery("whole"), Delivery("a byte at a time", bytewise=True), *noisy]
