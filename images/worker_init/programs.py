"""Starting other programs."""

import os

# Python ignores SIGPIPE and SIGXFSZ, and a child would inherit that.
_IGNORED_SIGNALS = (13, 25)


def run(*command: str) -> int:
    """Return its exit code, or minus the signal that killed it."""
    child = os.posix_spawnp(command[0], command, os.environ, setsigdef=_IGNORED_SIGNALS)
    _, status = os.waitpid(child, 0)
    return os.waitstatus_to_exitcode(status)


def start(*command: str, variables: dict[str, str]) -> None:
    """Leave it running, with its standard error discarded."""
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    environment = {**os.environ, **variables}
    os.posix_spawnp(command[0], command, environment, file_actions=quiet, setsigdef=_IGNORED_SIGNALS)
