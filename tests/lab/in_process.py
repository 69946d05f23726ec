"""The `bootstrapper` command in the test's own process, with its real ledger, and a thread for a worker."""

import signal
import threading
from contextlib import suppress

from bootstrapper._control.cli.commands import invoke
from bootstrapper._control.launchers.base import WorkerStatus
from bootstrapper._control.launchers.host import local
from bootstrapper._shared.protocol.order import encode_order
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._worker import main
from bootstrapper._worker.reporting.outbox import RunClosed
from bootstrapper._worker.reporting.reporter import Reporter
from tests.lab.command import Command, Outcome


class FakeLauncher:
    poll_seconds = 0.05
    grace_seconds = 3

    def launch(self, attempt, order):
        def work():
            with suppress(RunClosed):
                main._follow_order(encode_order(order), Redactor(), main.execute_work)

        threading.Thread(target=work, daemon=True).start()

    def status(self, attempt):
        return WorkerStatus()

    def console(self, attempt):
        return ""

    def remove(self, attempt):
        return True


class InProcess(Command):
    """A call takes a tenth of the time, since no interpreter has to start."""

    def __init__(self, folder, monkeypatch, capsys):
        super().__init__(folder)
        self._monkeypatch, self._capsys = monkeypatch, capsys
        monkeypatch.chdir(folder)
        monkeypatch.setattr(local, "LocalLauncher", FakeLauncher)
        monkeypatch.setattr("bootstrapper._control.launchers.host.qemu.QemuLauncher", FakeLauncher)
        monkeypatch.setattr(signal, "alarm", lambda seconds: 0)
        monkeypatch.setattr(Reporter, "console", lambda self, text: None)

    def __call__(self, *arguments):
        with self._monkeypatch.context() as patch:
            for name, value in self.environment.items():
                patch.setenv(name, value)
            self._capsys.readouterr()
            code = invoke(list(map(str, arguments)))
        out, err = self._capsys.readouterr()
        self.printed += out + err
        return Outcome(code, out, err)
