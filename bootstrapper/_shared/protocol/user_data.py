"""The script that gives a virtual machine its order."""

from bootstrapper._shared.protocol.console_lines import END_MARK
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS, Order, encode_order

_HEAD = """\
#!/bin/sh
# A bootstrapper worker for run {run}. The order holds no secret of the job.
"""
_WORK = """\
timeout -s KILL {seconds} bootstrapper worker <<'ORDER'
{order}ORDER
"""
_WORK_AND_STAY = f"""\
sleep {{seconds}} &
{_WORK}status=$?
echo
[ $status -le 128 ] || echo "the worker was killed by signal $((status - 128))"
echo '{END_MARK}'
wait
"""
_POWER_OFF = """\
case "$0" in /var/lib/cloud/*) poweroff -f ;; esac
"""


def user_data(order: Order, *, stays: bool = False) -> bytes:
    """A script that the worker image's init and stock cloud-init both run.

    With `stays`, a machine whose worker has ended says so, and is on until the worker's time is up.
    """
    script = _HEAD + (_WORK_AND_STAY if stays else _WORK) + _POWER_OFF
    seconds = int(order.seconds) + WATCHDOG_SECONDS
    return script.format(run=order.run, seconds=seconds, order=encode_order(order).decode()).encode()
