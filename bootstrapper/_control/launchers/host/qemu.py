"""Launches a worker as a virtual machine on this host: its disks, and QEMU's command line."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import uuid
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

from msgspec.structs import replace
from pycdlib.pycdlib import PyCdlib

from bootstrapper._control.launchers.host.direct_boot import kernel_options
from bootstrapper._control.launchers.host.process import ProcessLauncher
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.paths import default_image
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import MACHINE_GRACE_SECONDS, Order
from bootstrapper._shared.protocol.user_data import user_data

MEMORY_MB = 256
KVM_CREATE_VM = 0xAE01
KVM = ("-accel", "kvm", "-cpu", "host")
# x86-64-v2, which some wheels need. With "max", the guest picks vector instructions that are slow to emulate.
EMULATION = ("-accel", "tcg", "-cpu", "Nehalem,+rdrand")
# Where QEMU's user-mode network puts the host's loopback.
_HOST = "10.0.2.2"


class QemuLauncher(ProcessLauncher):
    grace_seconds: float = MACHINE_GRACE_SECONDS

    def launch(self, attempt: Attempt, order: Order) -> None:
        image = image_of(attempt.settings)
        script = user_data(replace(order, loopback=_HOST))
        folder = self._make_folder(attempt)
        command = qemu_command(name=attempt.worker, image=image, folder=folder, user_data=script)
        self._spawn(attempt, command, {"PATH": os.environ.get("PATH", os.defpath)}, b"")


def image_of(settings: Mapping[str, str]) -> Path:
    return Path(settings.get("image") or default_image())


def find_qemu(image: Path) -> str:
    """The program, if it and the image are there."""
    qemu = _program("qemu-system-x86_64", "qemu-system-x86")
    if not image.is_file():
        reason = f"no worker image at {image}; make it with: bootstrapper image build"
        raise Failure(Kind.LAUNCH_FAILED, reason)
    return qemu


def qemu_command(*, name: str, image: Path, folder: Path, user_data: bytes) -> list[str]:
    """Make a worker's disks in `folder`, and return the QEMU that boots them with its console on stdout."""
    qemu = find_qemu(image)
    overlay = folder.absolute() / "disk.qcow2"
    drive = folder.absolute() / "config.iso"
    try:
        _write_overlay(overlay, image.resolve())
        write_config_drive(drive, name=name, user_data=user_data)
    except OSError as error:
        raise Failure(Kind.LAUNCH_FAILED, f"cannot make the worker's disks: {error}") from error
    return [
        qemu,
        *("-name", f"guest={_escape(name)}"),
        # Every device that is left out is one that the guest need not probe.
        *("-nodefaults", "-no-user-config", "-machine", "q35,sata=off,smbus=off,usb=off,vmport=off"),
        *(KVM if kvm_is_usable() else (*EMULATION, *kernel_options(overlay))),
        *("-m", str(MEMORY_MB), "-rtc", "base=utc"),
        *("-display", "none", "-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"),
        # The disk is thrown away, so nothing need reach the host's.
        *("-drive", f"if=none,id=root,format=qcow2,cache=unsafe,file={_escape(overlay)}"),
        # A kernel that QEMU loads itself has the index 0.
        *("-device", "virtio-blk-pci,drive=root,bootindex=1"),
        *("-drive", f"if=none,id=config,format=raw,readonly=on,file={_escape(drive)}"),
        *("-device", "virtio-blk-pci,drive=config"),
        *("-netdev", "user,id=net", "-device", "virtio-net-pci,netdev=net,romfile="),
        *("-device", "virtio-rng-pci", "-device", "pvpanic"),
        # A panic, a restart and a disk that does not boot all end QEMU.
        *("-action", "reboot=shutdown,panic=shutdown", "-boot", "strict=on,reboot-timeout=0"),
    ]


def kvm_is_usable() -> bool:
    """/dev/kvm alone proves nothing: without VT-x or AMD-V it is PVM, which cannot boot a stock kernel."""
    try:
        if not re.search(r"^flags\b.*\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return False
        with Path("/dev/kvm").open("r+b", buffering=0) as kvm:
            # This fails while another hypervisor holds the processor's extensions.
            os.close(fcntl.ioctl(kvm, KVM_CREATE_VM, 0))
    except OSError:
        return False
    return True


def write_config_drive(path: Path, *, name: str, user_data: bytes) -> None:
    """An OpenStack config drive, which both the worker's init and stock cloud-init read."""
    meta_data = json.dumps({"uuid": str(uuid.uuid4()), "name": name, "hostname": name}).encode()
    iso = PyCdlib()
    iso.new(interchange_level=3, vol_ident="config-2", rock_ridge="1.09")
    iso.add_directory("/OPENSTACK", rr_name="openstack")
    iso.add_directory("/OPENSTACK/LATEST", rr_name="latest")
    for iso_name, file, data in [("META", "meta_data.json", meta_data), ("USER", "user_data", user_data)]:
        iso.add_fp(BytesIO(data), len(data), f"/OPENSTACK/LATEST/{iso_name}.;1", rr_name=file)
    path.unlink(missing_ok=True)
    # Only its owner can read the file, because user-data holds the run's credential.
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as drive:
        iso.write_fp(drive)
    iso.close()


def _write_overlay(overlay: Path, image: Path) -> None:
    qemu_img = _program("qemu-img", "qemu-utils")
    with image.open("rb") as base:
        base_format = "qcow2" if base.read(4) == b"QFI\xfb" else "raw"
    overlay.touch(0o600)
    command = [qemu_img, "create", "-q", "-f", "qcow2", "-F", base_format, "-b", str(image), str(overlay)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failure(Kind.LAUNCH_FAILED, f"cannot use the image {image}: {' '.join(done.stderr.split())}")


def _program(name: str, package: str) -> str:
    if found := shutil.which(name):
        return found
    raise Failure(Kind.LAUNCH_FAILED, f"a worker under QEMU needs {name}: apt-get install {package}")


def _escape(value: str | Path) -> str:
    return str(value).replace(",", ",,")
