"""What a program prints on one of its streams."""

from bootstrapper._shared.drivers.meter import Meter

_END_BYTES = 2**16
_CUT = "[earlier output is not kept]\n"


class Output:
    """All of it, or only its end once it is over `limit` bytes."""

    def __init__(self, limit: int = _END_BYTES, meter: Meter | None = None) -> None:
        self._limit = limit
        self._meter = meter
        self.data = bytearray()
        self.is_cut = False

    def add(self, data: bytes) -> None:
        if self._meter:
            if self.is_cut:
                self._meter.restart()
            self._meter.add(data)
        self.data += data
        self.is_cut |= len(self.data) > self._limit
        if self.is_cut:
            del self.data[:-_END_BYTES]

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")

    @property
    def end(self) -> str:
        """The last whole lines of 64 KiB. A piece of a secret might be too short to be redacted."""
        if not self.is_cut and len(self.data) <= _END_BYTES:
            return self.text
        return _CUT + self.data[-_END_BYTES:].partition(b"\n")[2].decode(errors="replace")
