"""Launches a worker as a Nova server, for `--on openstack` and for the Heat plugin."""

import base64
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._control.launchers.base import Settings, WorkerStatus, seconds_left
from bootstrapper._control.launchers.openstack import servers
from bootstrapper._control.launchers.openstack.placement import ServerPlacement, server_fields
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol import console_lines
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Order
from bootstrapper._shared.protocol.user_data import user_data

_MAX_USER_DATA = 49_149
# Signals reach Heat without Nova, which need only be asked now and then whether the worker lives.
_STATUS_SECONDS = 4
# And less often when it is slow, or a scaling group's jobs would keep it so.
_PAUSE_FOR_EACH_SECOND, _LONGEST_PAUSE_SECONDS = 25, 60


def placement_setting(placement: ServerPlacement) -> dict[str, str]:
    return {"placement": msgspec.json.encode(placement).decode()}


def placement_in(settings: Settings) -> ServerPlacement:
    return msgspec.json.decode(settings["placement"], type=ServerPlacement)


class NovaLauncher:
    poll_seconds = 0.5

    def __init__(self, cloud: Callable[[], Cloud], *, reads_signals: bool) -> None:
        self._cloud = cloud
        self._reads_signals = reads_signals
        self._next_status = 0.0

    def launch(self, attempt: Attempt, order: Order) -> None:
        script = user_data(order)
        if len(script) > _MAX_USER_DATA:
            raise Failure(Kind.LAUNCH_FAILED, "the cloud's CA certificates leave no room in user-data")
        placement = placement_in(attempt.settings)
        server = {
            **server_fields(self._cloud(), placement),
            "name": attempt.worker,
            "user_data": base64.b64encode(script).decode(),
            "config_drive": True,
            "tags": [servers.TAG],
            "metadata": {servers.LIFETIME: str(seconds_left(attempt))},
        }

        def find() -> object:
            made = self._find(attempt)
            return {"server": {"id": made.id}} if made else None

        self._cloud().call(
            COMPUTE, "POST", "/servers", "create the worker", find=find, json={"server": server}
        )

    def status(self, attempt: Attempt) -> WorkerStatus:
        if not self._reads_signals and time.monotonic() < self._next_status:
            return WorkerStatus()
        began = time.monotonic()
        try:
            server = self._find(attempt)
            # The status comes first, so that a worker which has ended has printed all that it will.
            console = self._console(server) if server and self._reads_signals else ""
        except Passing:
            return WorkerStatus()  # It counts as no change. The deadline still holds.
        finally:
            pause = min((time.monotonic() - began) * _PAUSE_FOR_EACH_SECOND, _LONGEST_PAUSE_SECONDS)
            self._next_status = began + max(pause, _STATUS_SECONDS)
        return WorkerStatus(_why_ended(server), console_lines.signals_in(console))

    def console(self, attempt: Attempt) -> str:
        with suppress(Failure):
            if server := self._find(attempt):
                return console_lines.words_in(self._console(server))
        return ""

    def remove(self, attempt: Attempt) -> bool:
        server = self._find(attempt)
        if server and not server.is_deleting:
            servers.delete(self._cloud(), server)
        return server is None

    def _find(self, attempt: Attempt) -> servers.Server | None:
        return next(servers.workers(self._cloud(), name=attempt.worker), None)

    def _console(self, server: servers.Server) -> str:
        if server.status in ("BUILD", "ERROR"):
            return ""
        path = f"/servers/{server.id}/action"
        body = {"os-getConsoleOutput": {"length": console_lines.WINDOW}}
        purpose = "read the worker's console"
        response = self._cloud().call(
            COMPUTE, "POST", path, purpose, allow=(404, 409), repeatable=True, json=body
        )
        return str(response.json()["output"] or "") if response.ok else ""


def _why_ended(server: servers.Server | None) -> Failure | None:
    if server is None:
        return Failure(Kind.WORKER_LOST, "the worker's server is gone, and left no result")
    if server.status == "ERROR":
        fault = server.fault or "no reason given"
        return Failure(Kind.LAUNCH_FAILED, f"Nova could not run the worker: {fault}")
    if server.status == "SHUTOFF":
        return Failure(Kind.WORKER_LOST, "the worker powered off without a result")
    return None
