"""Runs a command, and keeps starving a random few of its threads, so that races show. It needs root.

More load alone seldom shows a race, since it slows both sides alike.
"""

import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

STARVED_SHARE = 0.3
SECONDS = 0.25
LOWEST_PRIORITY = 19


def threads_under(pid: int) -> Iterator[int]:
    with suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            yield int(task.name)
            for child in (task / "children").read_text().split():
                yield from threads_under(int(child))


def main(command: list[str]) -> int:
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            for thread in threads_under(process.pid):
                priority = LOWEST_PRIORITY if random.random() < STARVED_SHARE else 0
                with suppress(ProcessLookupError):
                    os.setpriority(os.PRIO_PROCESS, thread, priority)
            time.sleep(SECONDS)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
