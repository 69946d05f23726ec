"""Starts, signals and waits for the lab's services.

All that is known of a service is in files, so any process in the lab can take it over.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from tenacity import RetryError

from tests.lab.openstack import configuration
from tests.lab.openstack.layout import (
    ADDRESS,
    CACHE,
    DATA,
    ETC,
    HOME,
    LOGS,
    OVSDB,
    PORTS,
    RUN,
    SERIAL_PROXY_PORT,
    SYSTEM_PATH,
    VENV,
    VSWITCHD,
)
from tests.lab.waiting import wait_until

# Each says that it is ready by a file.
HOSTED = [*PORTS, "nova-conductor", "nova-scheduler", "nova-compute", "nova-libvirt", "heat-engine"]
# Each is ready when it accepts connections here. The rest are once they run.
SOCKETS = {
    "mariadb": ("127.0.0.1", 3306),
    "rabbitmq": ("127.0.0.1", 5672),
    "redis": ("127.0.0.1", 6379),
    "ovsdb": ("127.0.0.1", 6640),
    "libvirtd": "/run/libvirt/libvirt-sock",
    "nova-serialproxy": (ADDRESS, SERIAL_PROXY_PORT),
    "metadata-agent": f"{DATA}/neutron/metadata_proxy",
}
# Few tests need these, so the lab starts without them.
ON_REQUEST = ["redis", "zaqar"]
START_SECONDS = 180

MARIADB_OPTIONS = [
    "--no-defaults",
    "--user=root",
    f"--datadir={DATA}/mariadb",
    "--innodb-log-file-size=16M",
    "--innodb-file-per-table=0",
    "--innodb-doublewrite=0",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-flush-method=nosync",
    "--innodb-use-native-aio=0",
    "--debug-no-sync",
]
COMMANDS = {
    "mariadb": [
        "mariadbd",
        *MARIADB_OPTIONS,
        f"--socket={RUN}/mariadb.sock",
        "--bind-address=127.0.0.1",
        "--skip-grant-tables",
        "--skip-name-resolve",
        "--max-connections=1000",
        "--character-set-server=utf8",
    ],
    # The program on PATH changes to the system's own account and folders.
    "rabbitmq": ["/usr/lib/rabbitmq/bin/rabbitmq-server"],
    "redis": ["redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", DATA],
    "ovsdb": [
        "ovsdb-server",
        *(DATA / f"{name}.ovsdb" for name in ("switch", "north", "south")),
        "--remote=punix:/run/openvswitch/db.sock",
        "--remote=ptcp:6640:127.0.0.1",
    ],
    "ovs-vswitchd": [VSWITCHD, "--pidfile"],
    "ovn-northd": ["ovn-northd", f"--ovnnb-db={OVSDB}", f"--ovnsb-db={OVSDB}"],
    "ovn-controller": ["ovn-controller", "--pidfile"],
    "libvirtd": ["unshare", "--mount", Path(__file__).with_name("libvirtd.sh")],
    "nova-serialproxy": ["nova-serialproxy"],
    "metadata-agent": [
        "neutron-ovn-metadata-agent",
        "--config-file",
        configuration.path("neutron"),
    ],
}
NAMES = [*COMMANDS, *HOSTED]
ENVIRONMENT = {
    "PATH": f"{SYSTEM_PATH}:{VENV}/bin",
    "LANG": "C.UTF-8",
    # oslo.config looks for ~/PROJECT.conf.
    "HOME": str(ETC),
    "TMPDIR": str(HOME / "tmp"),
    "XDG_CACHE_HOME": str(CACHE),
    "PYTHONWARNINGS": "ignore",
    "PYTHONUNBUFFERED": "1",
    # OVN's driver needs the number of Neutron's API workers, which gunicorn does not tell it.
    "ASGI_WORKERS": "1",
    "OS_NEUTRON_CONFIG_FILES": "neutron.conf",
    **{f"OS_{project}_CONFIG_DIR": str(ETC) for project in ("GLANCE", "NEUTRON", "NOVA", "PLACEMENT")},
    "LAB_GUEST_PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}",
    "RABBITMQ_NODENAME": "rabbit@localhost",
    "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
    "RABBITMQ_CONF_ENV_FILE": str(ETC / "rabbitmq-env.conf"),
    "RABBITMQ_CONFIG_FILE": str(ETC / "rabbitmq"),
    "RABBITMQ_ADVANCED_CONFIG_FILE": str(ETC / "rabbitmq-advanced.config"),
    "RABBITMQ_ENABLED_PLUGINS_FILE": str(ETC / "rabbitmq-plugins"),
    "RABBITMQ_MNESIA_BASE": str(DATA / "rabbitmq"),
    "RABBITMQ_LOG_BASE": str(LOGS),
    "RABBITMQ_LOGS": "-",
    # Erlang's idle schedulers spin by default.
    "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
}

# The lab's init adopts the service, so that it outlives the test that started it.
DETACH = 'setsid env --default-signal nsenter --target 1 --net "$@" >>"$0" 2>&1 & echo $!'


class LabError(Exception):
    pass


def log_path(name):
    _check(name)
    return LOGS / f"{name}.log"


def failure(what, log):
    ending = "\n".join(log.read_text(errors="replace").splitlines()[-40:])
    return LabError(f"{what}. The end of {log.name}:\n{ending}")


def launch(name):
    """Start a service unless it is running, and do not wait for it."""
    if _group(name):
        return
    if name == "heat-engine":
        _offer_plugin()
    if name == "zaqar":
        launch("redis")
        wait_for("redis")
    (RUN / f"{name}.ready").unlink(missing_ok=True)
    command = COMMANDS.get(name, [VENV / "bin/python", "-m", "tests.lab.openstack.hosted.serve", name])
    pid = subprocess.check_output(
        ["sh", "-c", DETACH, log_path(name), *command],
        env=ENVIRONMENT,
        cwd="/",
        stdin=subprocess.DEVNULL,
        timeout=30,
    )
    (RUN / f"{name}.pid").write_bytes(pid)
    if name == "rabbitmq":
        _favour(int(pid))


def wait_for(*names):
    waiting = set(names)

    def all_answer():
        for name in sorted(waiting):
            if not _group(name):
                raise failure(f"{name} has ended", log_path(name))
            if _answers(name):
                (RUN / f"{name}.ready").touch()
                waiting.remove(name)
        return not waiting

    try:
        wait_until(all_answer, START_SECONDS)
    except RetryError:
        raise failure(f"no answer from {sorted(waiting)}", log_path(min(waiting))) from None


def send(name, number):
    if group := _group(name):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, number)


def end(name, number=signal.SIGKILL):
    send(name, number)
    wait_until(lambda: not _group(name), 60)
    for suffix in ("pid", "ready"):
        (RUN / f"{name}.{suffix}").unlink(missing_ok=True)


def _check(name):
    if not RUN.is_dir():
        raise LabError("this process is not inside a lab")
    if name not in NAMES:
        raise LabError(f"{name!r} is not one of {', '.join(NAMES)}")


def _group(name):
    """The service's process group, if any of it is alive."""
    _check(name)
    try:
        pid = int((RUN / f"{name}.pid").read_text())
        # Just after its launch, the process does not lead a group yet.
        if not Path(f"/proc/{pid}").exists():
            os.killpg(pid, 0)
    except (FileNotFoundError, ProcessLookupError):
        return None
    return pid


def _favour(pid):
    """Four services wait for RabbitMQ, which would otherwise get a thirteenth of the CPU while they start."""
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, -10)
        # Where the kernel shares the CPU between sessions, it is the session's priority that counts.
        wait_until(lambda: os.getsid(pid) == pid)
        Path(f"/proc/{pid}/autogroup").write_text("-10")


def _answers(name):
    if address := SOCKETS.get(name):
        with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as probe:
            return probe.connect_ex(address) == 0
    return name not in HOSTED or (RUN / f"{name}.ready").exists()


def _offer_plugin():
    """As the manual tells an operator to."""
    (configuration.PLUGINS / "bootstrapper_job.py").write_text(
        "from bootstrapper.heat import resource_mapping\n"
    )
