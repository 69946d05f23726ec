"""Run user-data that is a script, once."""

import os
import zlib

from . import files, programs
from .console import say

# PID 1 takes this file to mean that user-data has run.
SCRIPT = "/run/user-data"
# The second sector, unused between the partition table and the first partition.
MARK_OFFSET = 512


def run_once(data: bytes, disk: str) -> None:
    try:
        script = unpack(data)
    except ValueError as error:
        say(str(error))
        return
    if not first_time(script, disk):
        say("this user-data was started before a restart, and is not run twice")
        return
    files.write(SCRIPT, script)
    os.chmod(SCRIPT, 0o700)
    os.chdir("/root")
    say("running user-data")
    try:
        status = programs.run(SCRIPT)
    except OSError as error:
        os.unlink(SCRIPT)
        first_line = script.partition(b"\n")[0][:80].decode(errors="replace")
        say(f"cannot run user-data that starts with {first_line!r}: {error.strerror}")
    else:
        say(f"user-data was killed by signal {-status}" if status < 0 else f"user-data exited with {status}")


def unpack(data: bytes) -> bytes:
    if data.startswith(b"\x1f\x8b"):
        try:
            data = zlib.decompress(data, wbits=31)
        except zlib.error as error:
            raise ValueError(f"user-data is damaged gzip: {error}") from None
    if not data.startswith(b"#!"):
        raise ValueError("user-data does not start with #!, and this image runs only scripts")
    return data


def first_time(script: bytes, disk: str) -> bool:
    """Mark the disk, so that a panic or a hard reboot cannot send an appliance the same commands again."""
    mark = b"started %08x %d\n" % (zlib.crc32(script), len(script))
    try:
        with open(disk, "r+b", buffering=0) as device:
            if os.pread(device.fileno(), len(mark), MARK_OFFSET) == mark:
                return False
            os.pwrite(device.fileno(), mark, MARK_OFFSET)
            os.fsync(device.fileno())
    except OSError as error:
        say(f"cannot mark {disk}, so a restart would run the user-data again: {error.strerror}")
    return True
