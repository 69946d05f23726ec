"""Launches a worker as a Nova server, for `--on openstack` and for the Heat plugin."""

import base64
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._control.launchers.base import Settings, WorkerStatus, seconds_left
from bootstrapper._control.launchers.openstack import ports, servers
from bootstrapper._control.launchers.openstack.placement import ServerPlacement, server_fields
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol import console_lines
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import MACHINE_GRACE_SECONDS, Order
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
    """libvirt has no console log for a server that is off, so a worker that has ended stays, and says so."""

    poll_seconds = 0.5
    grace_seconds: float = MACHINE_GRACE_SECONDS

    def __init__(self, cloud: Callable[[], Cloud], *, reads_signals: bool) -> None:
        self._cloud = cloud
        self._reads_signals = reads_signals
        self._next_status = 0.0
        self._server_id = ""
        self._last_console = ""

    def launch(self, attempt: Attempt, order: Order) -> str:
        script = user_data(order, stays=True)
        if len(script) > _MAX_USER_DATA:
            raise Failure(Kind.LAUNCH_FAILED, "the cloud's CA certificates leave no room in user-data")
        fields = server_fields(self._cloud(), placement_in(attempt.settings))
        server = {
            **ports.create(self._cloud(), attempt.worker, fields),
            "name": attempt.worker,
            "user_data": base64.b64encode(script).decode(),
            "tags": [servers.TAG],
            "metadata": {servers.LIFETIME: str(seconds_left(attempt))},
        }

        def find() -> object:
            found = servers.search(self._cloud(), attempt.worker, attempt.now() - attempt.started)
            return {"server": {"id": found.id}} if found else None

        self._server_id, body = "", {"server": server}
        made = self._cloud().call(COMPUTE, "POST", "/servers", "create the worker", find=find, json=body)
        self._server_id = str(made.json()["server"]["id"])
        return self._server_id

    def status(self, attempt: Attempt) -> WorkerStatus:
        if not self._reads_signals and time.monotonic() < self._next_status:
            return WorkerStatus()
        began = time.monotonic()
        try:
            server = self._find(attempt)
            # The status comes first, so that a worker which has ended has printed all that it will.
            self._read_console(server)
        except Passing:
            return WorkerStatus()  # It counts as no change. The deadline still holds.
        finally:
            pause = min((time.monotonic() - began) * _PAUSE_FOR_EACH_SECOND, _LONGEST_PAUSE_SECONDS)
            self._next_status = began + max(pause, _STATUS_SECONDS)
        signals = console_lines.signals_in(self._last_console) if self._reads_signals else ()
        has_failed_to_start = server is not None and server.status == "ERROR" and not server.has_booted
        return WorkerStatus(_why_ended(server, self._last_console), signals, has_failed_to_start)

    def console(self, attempt: Attempt) -> str:
        with suppress(Failure):
            self._read_console(self._find(attempt))
        return console_lines.words_in(self._last_console)

    def remove(self, attempt: Attempt) -> bool:
        server = self._find(attempt)
        if server is None:
            if any(network.subnet for network in placement_in(attempt.settings).networks):
                ports.delete_all(self._cloud(), attempt.worker)
            return True
        if server.is_deleting:
            return False
        is_forced = servers.delete(self._cloud(), server)
        # Where the cloud forbids more, it is for Nova to reclaim the server.
        return server.status == "SOFT_DELETED" and not is_forced

    def _find(self, attempt: Attempt) -> servers.Server | None:
        if server_id := attempt.worker_id or self._server_id:
            return servers.get(self._cloud(), server_id)
        server = servers.search(self._cloud(), attempt.worker, attempt.now() - attempt.started)
        if server:
            self._server_id = server.id
        return server

    def _read_console(self, server: servers.Server | None) -> None:
        if server is None or server.status in ("BUILD", "ERROR", "UNKNOWN"):
            return
        path = f"/servers/{server.id}/action"
        body = {"os-getConsoleOutput": {"length": console_lines.WINDOW}}
        purpose = "read the worker's console"
        try:
            response = self._cloud().call(
                COMPUTE, "POST", path, purpose, allow=(404, 409, 501), repeatable=True, json=body
            )
        except Failure:
            if self._reads_signals:
                raise
            return  # Heat can do without a console.
        if response.status_code == 501 and self._reads_signals:
            raise Failure(Kind.LAUNCH_FAILED, "the cloud keeps no console log, on which the worker reports")
        if response.ok and response.json()["output"]:
            self._last_console = response.json()["output"]


def _why_ended(server: servers.Server | None, console: str) -> Failure | None:
    if server is None or server.status == "SOFT_DELETED":
        return Failure(Kind.WORKER_LOST, "the worker's server is gone, and left no result")
    if server.status == "ERROR":
        fault = server.fault or "no reason given"
        return Failure(Kind.LAUNCH_FAILED, f"Nova could not run the worker: {fault}")
    if server.status == "SHUTOFF":
        return Failure(Kind.WORKER_LOST, "the worker powered off without a result")
    if console_lines.has_ended(console):
        return Failure(Kind.WORKER_LOST, "the worker ended without a result")
    return None
