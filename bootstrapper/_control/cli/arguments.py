"""Takes the inputs' values out of this process's arguments, which any user of the machine can read."""

import re
from contextlib import suppress
from pathlib import Path

_ASSIGNMENT = re.compile(rb"(\0(?:-i\0?|--input[\0=])[^\0=]+=)([^\0]+)")
# In /proc/self/stat, counted from the field after the program's name.
_ARG_START = 45


def hide_input_values() -> None:
    """All of them, since it takes too long to read the job and learn which are secret."""
    with suppress(OSError, IndexError):
        shown = Path("/proc/self/cmdline").read_bytes()
        hidden = _ASSIGNMENT.sub(lambda found: found[1] + b"*" * len(found[2]), shown)
        if hidden == shown:
            return
        start = int(Path("/proc/self/stat").read_bytes().rpartition(b") ")[2].split()[_ARG_START])
        with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
            memory.seek(start)
            if memory.read(len(shown)) == shown:
                memory.seek(start)
                memory.write(hidden)
