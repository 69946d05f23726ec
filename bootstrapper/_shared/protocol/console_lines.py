"""How signals travel on a console, among the kernel's and the init's own lines."""

import re

# The lines that the launcher reads at a time. A worker never has more than these unacknowledged.
WINDOW = 600

# Printed by a machine that has nothing more to do, and stays only so that its console can be read.
# The worker image's init prints it too.
END_MARK = "@worker ended @"

_WIDTH = 120
_PIECE = re.compile(r"@signal (\d+) (\d+)/(\d+) ([A-Za-z0-9+/=]+) @")
_NOISE = re.compile(
    r"@signal|@worker|\[ *\d+\.\d+\] (reboot: |ACPI: )|^init: (user-data exited|powering off)"
)


def lines_for(number: int, signal: str) -> list[str]:
    pieces = [signal[start : start + _WIDTH] for start in range(0, len(signal), _WIDTH)]
    return [f"@signal {number} {index}/{len(pieces)} {piece} @" for index, piece in enumerate(pieces, 1)]


def signals_in(console: str) -> tuple[str, ...]:
    """Those that are whole, in order. One that another line has broken into is printed again."""
    pieces: dict[tuple[int, int], dict[int, str]] = {}
    for number, index, count, piece in _PIECE.findall(console):
        pieces.setdefault((int(number), int(count)), {})[int(index)] = piece
    return tuple(
        "".join(found[index] for index in sorted(found))
        for (_, count), found in sorted(pieces.items())
        if len(found) == count
    )


def has_ended(console: str) -> bool:
    return any(line.rstrip().endswith(END_MARK) for line in console.splitlines())


def words_in(console: str) -> str:
    """What was printed for a person, without the lines that every ending has."""
    return "\n".join(line for line in console.splitlines() if not _NOISE.search(line))
