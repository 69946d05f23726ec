"""The entry point. It picks a side, so that neither pays for the other's imports."""

import sys
from typing import NoReturn


def main() -> NoReturn:
    if sys.argv[1:] == ["worker"]:
        from bootstrapper._worker.main import work

        sys.exit(work())

    from bootstrapper._cli.commands import invoke

    sys.exit(invoke(sys.argv[1:]))
