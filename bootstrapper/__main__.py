"""The entry point. It picks a side, so that neither pays for the other's imports."""

import gc
import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    if sys.version_info < (3, 11):
        print("bootstrapper needs Python 3.11 or later; only its Heat plugin runs on 3.10", file=sys.stderr)
        sys.exit(2)
    # Imports make many objects and no garbage. Looking for some takes a tenth of a short run.
    gc.set_threshold(100_000)
    _open_closed_streams()
    code = _run(sys.argv[1:])
    _drop_unwritable_output()
    gc.freeze()
    sys.exit(code)


def _open_closed_streams() -> None:
    """As after `2>&-`. The next file to be opened, such as a lock, would take the stream's place."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode))


def _drop_unwritable_output() -> None:
    """Python would try again on its way out, and replace the exit code with 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _run(arguments: list[str]) -> int:
    if arguments in (["worker"], ["worker", "--standby"]):
        return _work(is_standby=len(arguments) > 1)

    from bootstrapper._control.cli.arguments import hide_input_values
    from bootstrapper._control.launchers.host import standby

    hide_input_values()
    if {"run", "rerun"} & set(arguments[:2]):
        standby.start()
    try:
        from bootstrapper._control.cli.commands import invoke

        return invoke(arguments)
    finally:
        standby.dismiss()


def _work(*, is_standby: bool) -> int:
    from bootstrapper._worker import standby

    try:
        from bootstrapper._worker.main import work

        if is_standby:
            standby.warm_up()
    finally:  # An import that fails is reported on the console too.
        if is_standby:
            standby.await_launch()
    gc.freeze()
    return work()


if __name__ == "__main__":
    main()
