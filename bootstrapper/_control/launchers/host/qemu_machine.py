"""The disks and the command line of a worker under QEMU."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

from bootstrapper._control.launchers.host.config_drive import write_config_drive
from bootstrapper._shared.errors import Failure, Kind

MEMORY_MB = 256
KVM_CREATE_VM = 0xAE01
KVM = ("-accel", "kvm", "-cpu", "host")
# x86-64-v2, which some wheels need. With "max", the guest picks vector instructions that are slow to emulate.
EMULATION = ("-accel", "tcg", "-cpu", "Nehalem,+rdrand")


def qemu_command(*, name: str, image: Path, folder: Path, user_data: bytes) -> list[str]:
    """Make a worker's disks in `folder`, and return the QEMU that boots them with its console on stdout."""
    qemu = _program("qemu-system-x86_64", "qemu-system-x86")
    overlay = folder.absolute() / "disk.qcow2"
    drive = folder.absolute() / "config.iso"
    if not image.is_file():
        reason = f"no worker image at {image}; make it with: bootstrapper image build"
        raise Failure(Kind.LAUNCH_FAILED, reason)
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
        *(KVM if kvm_is_usable() else EMULATION),
        *("-m", str(MEMORY_MB), "-rtc", "base=utc"),
        *("-display", "none", "-chardev", "stdio,id=console,signal=off", "-serial", "chardev:console"),
        # The disk is thrown away, so nothing need reach the host's.
        *("-drive", f"if=none,id=root,format=qcow2,cache=unsafe,file={_escape(overlay)}"),
        *("-device", "virtio-blk-pci,drive=root,bootindex=0"),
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
