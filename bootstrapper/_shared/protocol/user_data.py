"""The script that gives a virtual machine its order."""

from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS, Order, encode_order

_USER_DATA = """\
#!/bin/sh
# A bootstrapper worker for run {run}. The order holds no secret of the job.
timeout -s KILL {seconds} bootstrapper worker <<'ORDER'
{order}ORDER
case "$0" in /var/lib/cloud/*) poweroff -f ;; esac
"""


def user_data(order: Order) -> bytes:
    """A script that the worker image's init and stock cloud-init both run."""
    seconds = int(order.seconds) + WATCHDOG_SECONDS
    return _USER_DATA.format(run=order.run, seconds=seconds, order=encode_order(order).decode()).encode()
