"""The run's own copy of its handover: an expiring entry in Barbican, in parts if it is large.

Writing an ACL replaces its list of users, so runs that shared an original would erase each
other's grants. A copy for each run needs no change to the job's secrets at all.
"""

import base64
import zlib

import msgspec

from bootstrapper._control.clouds.openstack import KEY_MANAGER, Cloud
from bootstrapper._control.clouds.openstack.failures import BarbicanForbidden
from bootstrapper._control.stores.barbican import Barbican, expiry, id_of
from bootstrapper._shared.protocol.order import Handover, Work, seal_in
from bootstrapper._shared.secrets.store import unavailable

# Barbican takes 20,000 bytes by default, after base64.
_PART_BYTES = 14_000
# Nova takes 49,149 bytes of user-data, after one base64 of ours, and certificates need room too.
_WORK_IN_USER_DATA = 16_000
_WORK_WITHOUT_BARBICAN = 24_000
# Barbican cannot delete a secret that has expired, so the reaper gets a few sweeps before it does.
_LINGERING_SECONDS = 900
_PART = "bootstrapper-part:"
_BINARY = "application/octet-stream"


def split_work(handover: Handover, work: Work) -> tuple[Handover, Work | None]:
    """Move work that is too large for user-data into the handover."""
    if _size(work) <= _WORK_IN_USER_DATA:
        return handover, work
    return msgspec.structs.replace(handover, work=work), None


def need_of_barbican(handover: Handover, work: Work) -> str | None:
    """Why a worker cannot do without its handover. The keys for fingerprints are no reason."""
    rest = msgspec.structs.replace(handover, seal=b"", fingerprint_key=b"", state_key=b"")
    # A secret that is yet to be captured has a reference alone.
    if rest != Handover() or any(row.references for row in work.rows()):
        return "it has secrets"
    if _size(work) > _WORK_WITHOUT_BARBICAN:
        return "it is too large for user-data"
    return None


def _size(work: Work) -> int:
    return len(zlib.compress(msgspec.json.encode(work)))


class BarbicanHandover:
    def __init__(self, cloud: Cloud, worker: str) -> None:
        self._cloud = cloud
        self._barbican = Barbican(cloud)
        self._name = worker

    def store(self, handover: Handover, readers: list[str], deadline: float) -> list[str]:
        """The URL of each part. Only its maker and `readers` can read it, not the whole project."""
        data = zlib.compress(msgspec.json.encode(handover))
        base = self._cloud.public_url(KEY_MANAGER)
        until = expiry(deadline + _LINGERING_SECONDS)
        acl = {"read": {"users": readers, "project-access": False}}
        headers = {"Content-Type": _BINARY, "Content-Encoding": "base64"}
        urls = []
        for number, start in enumerate(range(0, len(data), _PART_BYTES)):
            part = self._barbican.add(self._name, expiration=until, mode=f"{_PART}{number}")
            path = f"/secrets/{part}"
            self._barbican.call("PUT", f"{path}/acl", "protect the run's secrets", json=acl)
            payload = base64.b64encode(data[start : start + _PART_BYTES])
            self._barbican.put_payload(part, "store the run's secrets", payload, headers)
            urls.append(f"{base}/v1{path}")
        return urls

    def seal(self) -> bytes:
        data = b"".join(self._barbican.payload(part, _BINARY) or b"" for part in self._parts())
        try:
            return seal_in(zlib.decompress(data))
        except (zlib.error, msgspec.DecodeError):
            raise unavailable("the run's copy of its secrets is gone from Barbican") from None

    def acknowledge(self, first_url: str, receipt: str) -> None:
        path = f"/secrets/{first_url.rpartition('/')[2]}/metadata"
        self._barbican.call("PUT", path, "acknowledge signals", json={"metadata": {"stored": receipt}})

    def delete(self) -> None:
        if not self._cloud.has(KEY_MANAGER):
            return
        try:
            parts = self._parts()
        except BarbicanForbidden:  # Then it has stored none.
            return
        # Another member of the project may not delete it, and it expires in any case.
        for part in parts:
            self._barbican.call("DELETE", f"/secrets/{part}", "delete the run's secrets", allow=(403, 404))

    def _parts(self) -> list[str]:
        parts = [part for part in self._barbican.named(self._name) if (part["mode"] or "").startswith(_PART)]
        parts.sort(key=lambda part: (len(part["mode"]), part["mode"]))
        return [id_of(part) for part in parts]
