"""An OpenStack config drive, which both the worker's init and stock cloud-init read."""

import json
import os
import uuid
from io import BytesIO
from pathlib import Path

from pycdlib.pycdlib import PyCdlib


def write_config_drive(path: Path, *, name: str, user_data: bytes) -> None:
    """Only its owner can read the file, because user-data holds the run's credential."""
    meta_data = json.dumps({"uuid": str(uuid.uuid4()), "name": name, "hostname": name}).encode()
    iso = PyCdlib()
    iso.new(interchange_level=3, vol_ident="config-2", rock_ridge="1.09")
    iso.add_directory("/OPENSTACK", rr_name="openstack")
    iso.add_directory("/OPENSTACK/LATEST", rr_name="latest")
    for iso_name, file, data in [("META", "meta_data.json", meta_data), ("USER", "user_data", user_data)]:
        iso.add_fp(BytesIO(data), len(data), f"/OPENSTACK/LATEST/{iso_name}.;1", rr_name=file)
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as drive:
        iso.write_fp(drive)
    iso.close()
