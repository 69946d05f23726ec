import json
import subprocess
from io import BytesIO

import pytest
from pycdlib import PyCdlib

from bootstrapper._control.launchers.host.qemu import qemu_command, write_config_drive
from bootstrapper._shared.errors import Failure
from tests.lab import parts


@pytest.fixture
def _qemu():
    parts.program("qemu-system-x86_64", "apt-get install qemu-system-x86")
    parts.program("qemu-img", "apt-get install qemu-utils")


def test_a_config_drive_is_private_even_where_a_public_file_was(tmp_path):
    path = tmp_path / "config.iso"
    path.touch(0o644)
    write_config_drive(path, name="worker-1", user_data=b"#!/bin/sh\n")
    iso, user_data, meta_data = PyCdlib(), BytesIO(), BytesIO()
    iso.open(str(path))
    iso.get_file_from_iso_fp(user_data, rr_path="/openstack/latest/user_data")
    iso.get_file_from_iso_fp(meta_data, rr_path="/openstack/latest/meta_data.json")
    iso.close()
    assert path.stat().st_mode & 0o777 == 0o600
    assert user_data.getvalue() == b"#!/bin/sh\n"
    assert json.loads(meta_data.getvalue())["name"] == "worker-1"


@pytest.mark.usefixtures("_qemu")
@pytest.mark.parametrize("kind", ["raw", "qcow2"])
def test_the_overlay_is_backed_by_the_image_in_its_own_format(tmp_path, kind):
    image = tmp_path / "my image, v2: new"
    subprocess.run(["qemu-img", "create", "-q", "-f", kind, image, "1M"], check=True)
    qemu_command(name="w", image=image, folder=tmp_path, user_data=b"#!")
    info = json.loads(subprocess.check_output(["qemu-img", "info", "--output=json", tmp_path / "disk.qcow2"]))
    assert (info["backing-filename"], info["backing-filename-format"]) == (str(image), kind)


@pytest.mark.usefixtures("_qemu")
@pytest.mark.parametrize(
    ("contents", "advice"), [(None, "bootstrapper image build"), (b"QFI\xfb cut", "cannot use the image")]
)
def test_a_missing_or_damaged_image_is_named(tmp_path, contents, advice):
    if contents:
        (tmp_path / "image").write_bytes(contents)
    with pytest.raises(Failure, match=advice):
        qemu_command(name="w", image=tmp_path / "image", folder=tmp_path, user_data=b"#!")


@pytest.mark.usefixtures("_qemu")
@pytest.mark.parametrize("size", ["1M", "100M"])
def test_another_kind_of_image_is_left_to_the_bios(tmp_path, size):
    subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", tmp_path / "image", size], check=True)
    assert "-kernel" not in qemu_command(name="w", image=tmp_path / "image", folder=tmp_path, user_data=b"#!")
    assert {file.name for file in tmp_path.iterdir()} == {"image", "disk.qcow2", "config.iso"}


def test_a_missing_qemu_names_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Failure, match="apt-get install qemu-system-x86"):
        qemu_command(name="w", image=tmp_path / "image", folder=tmp_path, user_data=b"#!")
