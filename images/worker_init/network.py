"""Carry out a network plan. A step that fails is reported and the rest go on: the job may not need it."""

import os
import time
from collections.abc import Callable

from . import files, programs
from .console import say
from .network_data import Link, Plan

INTERFACES = "/sys/class/net"
TIMEOUT_SECONDS = 30
# udhcpc6 exits while its link has no link-local address, which comes some time after the carrier.
DHCP6_CLIENT = ("sh", "-c", 'while :; do udhcpc6 "$@"; sleep 1; done', "sh")


def interfaces() -> dict[str, str]:
    """The names of the network cards by MAC address, in the order in which they were found."""
    cards = [name for name in os.listdir(INTERFACES) if os.path.exists(f"{INTERFACES}/{name}/device")]
    cards.sort(key=lambda card: int(files.read(f"{INTERFACES}/{card}/ifindex")))
    return {files.read(f"{INTERFACES}/{card}/address").decode().strip(): card for card in cards}


def bring_up(plan: Plan) -> None:
    _ip("link", "set", "lo", "up")
    resolver = "".join(f"nameserver {server}\n" for server in plan.name_servers)
    files.write("/run/resolv.conf", resolver.encode())
    if not plan.links:
        say("no network interface")
    for position, link in enumerate(plan.links):
        # With a metric each, several interfaces can have a default route, and the first one's wins.
        _configure(link, metric=str(100 + position))

    deadline = time.monotonic() + TIMEOUT_SECONDS
    for link in plan.links:
        if link.dhcp4 and not _wait(_has_lease, link, deadline):
            say(f"no answer yet from DHCP on {link.name}")
        if link.needs_ipv6 and not _wait(_has_ipv6, link, deadline):
            say(f"no IPv6 address yet on {link.name}")


def _configure(link: Link, metric: str) -> None:
    settings = f"/proc/sys/net/ipv6/conf/{link.name}"
    # The cloud has made addresses unique, and checking would keep them unusable for a second or two.
    files.write(f"{settings}/accept_dad", b"0")
    files.write(f"{settings}/accept_ra", b"%d" % link.advertisements)
    if link.mtu:
        _ip("link", "set", link.name, "mtu", str(link.mtu))
    _ip("link", "set", link.name, "up")
    for address in link.addresses:
        if _ip("address", "add", address, "dev", link.name):
            say(f"{link.name} has {address}")
    for destination, gateway in link.routes:
        family = "-6" if ":" in destination else "-4"
        via = ["via", gateway] if gateway else []
        if gateway and family == "-4":
            via.append("onlink")  # It admits a gateway outside the subnet, as with a /32 address.
        _ip(family, "route", "replace", destination, "dev", link.name, "metric", metric, *via)
    if link.dhcp4:
        _start_client(link, metric, "udhcpc", "-O", "staticroutes", "-O", "mtu", "-O", "search")
    if link.dhcp6:
        mode = ["-l"] if link.dhcp6 == "stateless" else []
        _start_client(link, metric, *DHCP6_CLIENT, "-O", "dns", *mode)


def _start_client(link: Link, metric: str, *command: str) -> None:
    """The client stays, to ask until it is answered and to renew. It has no socket while it has a lease."""
    options = ["-f", "-i", link.name, "-t", "30", "-T", "1", "-A", "5", "-s", "/worker/dhcp-event"]
    programs.start(*command, *options, variables={"METRIC": metric})


def _has_lease(link: Link) -> bool:
    return os.path.exists(f"/run/bound.{link.name}")


def _has_ipv6(link: Link) -> bool:
    rows = (line.split() for line in files.read("/proc/net/if_inet6").decode().splitlines())
    return any(scope == "00" and name == link.name for _, _, _, scope, _, name in rows)


def _wait(ready: Callable[[Link], bool], link: Link, deadline: float) -> bool:
    while not ready(link):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _ip(*arguments: str) -> bool:
    if failed := programs.run("busybox", "ip", *arguments):
        say(f"failed: ip {' '.join(arguments)}")
    return not failed
