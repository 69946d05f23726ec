"""Serves a watch's /healthz, and Prometheus's /metrics."""

import socket
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.status import STATES, WatchStatus, read_status
from bootstrapper._shared.errors import Failure, Kind

_PREFIX = "bootstrapper_watch"
_TEXT = "text/plain; charset=utf-8"


@contextmanager
def serve_metrics(watch: Watch, host: str, port: int) -> Iterator[None]:
    try:
        server = _MetricsServer(watch, host, port)
    except OSError as error:
        raise Failure(
            Kind.LAUNCH_FAILED, f"cannot listen on port {port} of {host}: {error.strerror}"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _MetricsServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, watch: Watch, host: str, port: int) -> None:
        self.watch = watch
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _MetricsHandler)

    def handle_error(self, *_: Any) -> None:
        """A client that hangs up is nothing for the watch's log."""


class _MetricsHandler(BaseHTTPRequestHandler):
    server: _MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            body = prometheus_client.generate_latest(_StatusCollector(read_status(self.server.watch)))
            self._reply(HTTPStatus.OK, body, "text/plain; version=0.0.4; charset=utf-8")
        elif path != "/healthz":
            self._reply(HTTPStatus.NOT_FOUND, b"try /healthz or /metrics\n")
        elif read_status(self.server.watch).healthy:
            self._reply(HTTPStatus.OK, b"ok\n")
        else:
            # Anyone who reaches the port can read this, and a reason may quote an appliance.
            self._reply(
                HTTPStatus.SERVICE_UNAVAILABLE, b"not healthy; see 'bootstrapper watch FILE --status'\n"
            )

    def do_HEAD(self) -> None:
        self.do_GET()

    def _reply(self, status: HTTPStatus, body: bytes, content_type: str = _TEXT) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


class _StatusCollector(Collector):
    def __init__(self, status: WatchStatus) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        yield GaugeMetricFamily(f"{_PREFIX}_healthy", "1 if the watch is healthy.", status.healthy)
        moments = {
            "heard": ("When the cloud last answered.", status.last_heard),
            "reconcile": ("When reconciling last ended.", status.reconcile and status.reconcile.time),
        }
        for name, (text, moment) in moments.items():
            seconds = moment.timestamp() if moment else 0
            yield GaugeMetricFamily(f"{_PREFIX}_last_{name}_timestamp_seconds", text, seconds)

        counts = Counter(member.state for member in status.members)
        members = GaugeMetricFamily(f"{_PREFIX}_members", "The members in each state.", labels=["state"])
        for state in STATES:
            members.add_metric([state], counts[state])
        yield members

        runs = CounterMetricFamily(f"{_PREFIX}_runs", "The members' runs.", labels=["action", "result"])
        for action in ("CREATE", "DELETE"):
            for result in ("success", "failure"):
                runs.add_metric([action, result], status.runs.get(action, {}).get(result, 0))
        yield runs
