"""The entry point. It picks a side, so that neither pays for the other's imports."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    # Imports make many objects and no garbage. Looking for some takes a tenth of a short run.
    gc.set_threshold(100_000)
    code = _run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def _run(arguments: list[str]) -> int:
    if arguments == ["worker"]:
        from bootstrapper._worker.main import work

        return work()

    from bootstrapper._control.cli.arguments import hide_input_values

    hide_input_values()

    from bootstrapper._control.cli.commands import invoke

    return invoke(arguments)


if __name__ == "__main__":
    main()
