"""Runs a command in new network, PID and mount namespaces. When it ends, so does all that it started."""

import ctypes
import os
import shlex
import signal
import socket
import subprocess
import traceback

from tests.lab.openstack.layout import ADDRESS, CHECKOUT, HOME, SYSTEM_PATH

CLONE_NEWNS = 0x00020000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000
PR_SET_PDEATHSIG = 1
ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
GRACE_SECONDS = 5
libc = ctypes.CDLL(None, use_errno=True)

PREPARE = f"""
mount --make-rprivate /
mount -t proc proc /proc
mount -t sysfs sysfs /sys
cd "$1"
mount -t tmpfs -o mode=755 tmpfs /run
mkdir {HOME} /run/openvswitch /run/ovn
mount --no-canonicalize --bind . {HOME}
ip link set lo up
ip address add {ADDRESS}/32 dev lo
"""

ENTER = """#!/bin/sh
# Runs a command, by default a shell, in this lab.
[ "$(readlink /proc/{pid}/ns/pid)" = {namespace} ] || {{ echo "lab: it has ended" >&2; exit 1; }}
[ $# -gt 0 ] || set -- bash
exec nsenter --target {pid} --net --pid --mount --uts --ipc {home}/bin/as-user "$PWD" "$@"
"""


def run(folder, command):
    """Return the command's exit code. The caller cannot start another process afterwards."""
    signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
    _unshare(CLONE_NEWPID)
    init = os.fork()
    if init == 0:
        try:
            os._exit(_init(folder, command))
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    received = []

    def end(number, _):
        if not received:
            signal.alarm(GRACE_SECONDS)
        received.append(number)
        os.kill(init, number)

    signal.signal(signal.SIGALRM, lambda *_: os.kill(init, signal.SIGKILL))
    _handle_ending_signals(end)
    _write_enter_script(folder, init)
    # Not reaped yet, so that a late signal cannot go to another process with the same id.
    os.waitid(os.P_PID, init, os.WEXITED | os.WNOWAIT)
    for number in (*ENDING_SIGNALS, signal.SIGALRM):
        signal.signal(number, signal.SIG_IGN)
    code = _exit_code(os.waitpid(init, 0)[1])
    return 128 + received[0] if received else code


def _init(folder, command):
    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    _unshare(CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC)
    # Erlang and the services look their host up by name, and there is no DNS here.
    socket.sethostname("localhost")
    subprocess.run(["sh", "-ec", PREPARE, "sh", folder], check=True, timeout=30, env={"PATH": SYSTEM_PATH})
    os.chdir(CHECKOUT)
    child = os.posix_spawn(command[0], command, os.environ, setsigmask=())

    def forward(number, _):
        # The terminal has given Ctrl-C to the command already, and a second would cut its clean-up short.
        if number != signal.SIGINT:
            os.kill(child, number)

    _handle_ending_signals(forward)
    while True:
        ended, status = os.wait()
        if ended == child:
            return _exit_code(status)


def _unshare(flags):
    if libc.unshare(flags):
        raise OSError(ctypes.get_errno(), f"the lab needs namespaces: {os.strerror(ctypes.get_errno())}")


def _handle_ending_signals(handler):
    for number in ENDING_SIGNALS:
        signal.signal(number, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)


def _exit_code(status):
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _write_enter_script(folder, init):
    namespace = shlex.quote(os.readlink(f"/proc/{init}/ns/pid"))  # noqa: PTH115
    script = folder / "enter"
    script.write_text(ENTER.format(pid=init, namespace=namespace, home=HOME))
    script.chmod(0o755)
