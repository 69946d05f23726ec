"""Launches a worker as a child process."""

import json
from pathlib import Path

from msgspec.structs import replace

from bootstrapper._control.launchers.host import standby
from bootstrapper._control.launchers.host.process import ProcessLauncher
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Order, encode_order


class LocalLauncher(ProcessLauncher):
    def launch(self, attempt: Attempt, order: Order) -> None:
        directory = Path(attempt.settings["directory"])
        if not directory.is_dir():  # A rerun needs the folder only if the job has relative paths.
            directory = self._make_folder(attempt)
        stdin = encode_order(replace(order, clock=attempt.clock))
        command = standby.worker_command()
        # A rerun takes only the steps that are left, so it is no run to record.
        if (recording := attempt.settings.get("record")) and attempt.number == 1:
            command[3:] = ["bootstrapper._kit", "record", *json.loads(recording)]
        elif waiting := standby.take():
            self._adopt(attempt, waiting, stdin, directory)
            return
        self._spawn(attempt, command, standby.worker_environment(), stdin, directory)

    def _adopt(self, attempt: Attempt, waiting: standby.Standby, stdin: bytes, directory: Path) -> None:
        self._children[attempt.worker] = waiting.process
        with self._launching(attempt, stdin) as (console, alive):
            (self._folder(attempt) / "pid").write_text(f"{waiting.process.pid}\n")
            waiting.hand_over(console, alive, directory)
