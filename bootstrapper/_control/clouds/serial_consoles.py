"""Asks Nova for the URLs of servers' serial consoles."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol.order import Consoles

_RETRY_SECONDS = 10
_REQUEST = {"remote_console": {"protocol": "serial", "type": "serial"}}
_RUNNING = ("ACTIVE", "PASSWORD", "RESCUE", "VERIFY_RESIZE")
# Nova is about to start the server's process anew, which ends any connection to its console.
_STARTING = ("BUILD", "HARD_REBOOT", "MIGRATING", "REBOOT", "REBUILD", "RESIZE", "REVERT_RESIZE")
_STARTING_TASKS = ("powering-on", "resuming", "spawning", "unpausing", "unshelving")


def ask_for_consoles(cloud: Cloud, servers: Iterable[str]) -> Consoles:
    urls, refusals = {}, {}
    for server in servers:
        try:
            urls[server] = Deadline.after(_RETRY_SECONDS).retry(partial(_url_of, cloud, server))
        except Failure as failure:
            refusals[server] = failure.kind, failure.reason
    proxies = {url.partition("?")[0] for url in urls.values() if url.startswith("wss:")}
    return Consoles(urls, refusals, cloud.trust(*proxies) if proxies else {})


def is_starting(cloud: Cloud, server: str) -> bool:
    """Whatever else is wrong is reported when its console is asked for."""
    try:
        return _is_starting(_show(cloud, server))
    except Failure as failure:
        return isinstance(failure, Passing)


def _is_starting(shown: dict[str, Any]) -> bool:
    return shown["status"] in _STARTING or shown.get("OS-EXT-STS:task_state") in _STARTING_TASKS


def _show(cloud: Cloud, server: str) -> dict[str, Any]:
    response = cloud.call(COMPUTE, "GET", f"/servers/{server}", f"find server {server}", allow=(404,))
    if response.status_code == 404:
        raise _missing(server)
    return dict(response.json()["server"])


def _url_of(cloud: Cloud, server: str) -> str:
    # Nova gives a URL for a server that is off too, and only its proxy would fail.
    shown = _show(cloud, server)
    if _is_starting(shown):
        raise Failure(Kind.UNREACHABLE, f"server {server} has not finished starting; it is {shown['status']}")
    if shown["status"] not in _RUNNING:
        raise Failure(Kind.UNREACHABLE, f"server {server} is {shown['status']}; a console needs it to run")
    path, purpose = f"/servers/{server}/remote-consoles", f"ask for the console of server {server}"
    response = cloud.call(
        COMPUTE, "POST", path, purpose, allow=(400, 404, 409, 501), repeatable=True, json=_REQUEST
    )
    if response.status_code == 404:
        raise _missing(server)
    if response.status_code == 409:
        raise Passing(Kind.UNREACHABLE, f"cannot {purpose}: Nova says that the server is not ready")
    if response.status_code in (400, 501):
        advice = "[serial_console] must be enabled in nova.conf before a server starts"
        raise Failure(Kind.INCOMPATIBLE, f"the cloud has no serial console for server {server}; {advice}")
    return str(response.json()["remote_console"]["url"])


def _missing(server: str) -> Failure:
    return Failure(Kind.UNREACHABLE, f"there is no server {server}; it is deleted, or in another project")
