"""Installs what the lab needs and does not have: Debian's packages, and the services from PyPI."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from bootstrapper._control.image import tools
from tests.lab.openstack.layout import CHECKOUT, LOCK_FILE, SYSTEM_PATH, VENV, VSWITCHD
from tests.lab.parts import in_turn

PROGRAMS = tools.DEBIAN_PACKAGES | {
    "ethtool": "ethtool",
    "gcc": "gcc",
    "genisoimage": "genisoimage",
    "haproxy": "haproxy",
    "ip": "iproute2",
    "iptables": "iptables",
    "libvirtd": "libvirt-daemon",
    "mariadb-dump": "mariadb-client",
    "mariadbd": "mariadb-server-core",
    "mke2fs": "e2fsprogs",
    "ovn-controller": "ovn-host",
    "ovn-northd": "ovn-central",
    "ovs-vsctl": "openvswitch-switch",
    "pkg-config": "pkg-config",
    "qemu-system-x86_64": "qemu-system-x86",
    "rabbitmq-server": "rabbitmq-server",
    "redis-server": "redis-server",
    "sysctl": "procps",
}
FILES = {
    tools.BOOT_CODE: "syslinux-common",
    tools.KEYRING: "debian-archive-keyring",
    Path(
        "/usr/lib/x86_64-linux-gnu/libvirt/connection-driver/libvirt_driver_qemu.so"
    ): "libvirt-daemon-driver-qemu",
    # PyPI has libvirt-python only as source.
    Path("/usr/include/libvirt/libvirt.h"): "libvirt-dev",
    Path("/usr/include/stdio.h"): "libc6-dev",
    Path(sysconfig.get_path("include"), "Python.h"): "python3-dev",
}


def _run(*command, **options):
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=sys.stderr, timeout=900, **options)


@contextmanager
def _no_service_starts():
    policy = Path("/usr/sbin/policy-rc.d")
    if policy.exists():
        yield
        return
    try:
        policy.write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)
        yield
    finally:
        policy.unlink()


def debian_packages():
    with in_turn("lab-install"):
        missing = [package for name, package in PROGRAMS.items() if not shutil.which(name, path=SYSTEM_PATH)]
        missing += [package for file, package in FILES.items() if not file.exists()]
        if not missing:
            return
        print("lab: installing", *missing, file=sys.stderr)
        apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", "-o", "Dpkg::Use-Pty=0"]
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        with _no_service_starts():
            _run(*apt, "update")
            _run(*apt, "install", "--no-install-recommends", *missing, env=quiet)


def switch():
    with in_turn("lab-install"):
        if not VSWITCHD.exists():
            print("lab: installing Open vSwitch", file=sys.stderr)
            package = ["trixie", "openvswitch-switch", "/usr/lib/openvswitch-switch/ovs-vswitchd"]
            _run(CHECKOUT / "scripts/unpack_program.sh", VSWITCHD.parent, *package)


def services():
    inputs = [LOCK_FILE.read_text(), Path(__file__).read_text(), str(CHECKOUT), sys.version]
    wanted = hashlib.sha256("\0".join(inputs).encode()).hexdigest()
    stamp = VENV / "installed"
    with in_turn("lab-install"):
        if stamp.exists() and stamp.read_text() == wanted:
            return
        print("lab: installing OpenStack", file=sys.stderr)
        python = VENV / "bin/python"
        _run(sys.executable, "-m", "venv", "--clear", VENV)
        pip = [python, "-m", "pip", "install", "--quiet", "--no-cache-dir", "--no-deps"]
        _run(*pip, next(line for line in LOCK_FILE.read_text().split() if line.startswith("uv==")))
        # Bytecode is left to the first start, which compiles only the part that is ever imported.
        uv = [VENV / "bin/uv", "pip", "install", "--quiet", "--no-cache", "--system-certs"]
        _run(*uv, "--python", python, "--no-deps", "--requirements", LOCK_FILE)
        _run(*pip, "--no-build-isolation", "--editable", CHECKOUT)
        _register_port_binding()
        stamp.write_text(wanted)


def _register_port_binding():
    """Neutron finds mechanism drivers only through entry points."""
    folder = next(VENV.glob("lib/python*/site-packages")) / "openstack_lab-0.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: openstack-lab\nVersion: 0\n")
    (folder / "entry_points.txt").write_text(
        "[neutron.ml2.mechanism_drivers]\nlab = tests.lab.openstack.hosted.binding:BindProcessPort\n"
    )
