"""User-data from the metadata service, in OpenStack's dialect or else in EC2's."""

import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from .console import say

ADDRESS = "169.254.169.254"
TIMEOUT_SECONDS = 60


def user_data(address: str = ADDRESS, timeout: float = TIMEOUT_SECONDS) -> bytes | None:
    """Neutron's proxy can be later than the server, so anything but a plain yes or no is tried again."""
    say("asking the metadata service")
    deadline = time.monotonic() + timeout
    while True:
        try:
            return _ask(address)
        except (OSError, HTTPException) as error:
            if time.monotonic() >= deadline:
                say(f"no answer from the metadata service in {timeout:g} s: {error}")
                return None
        time.sleep(1)


def _ask(address: str) -> bytes | None:
    openstack, body = _request(address, "GET", "/openstack/latest/user_data", {})
    if openstack == 200:
        return body
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    status, token = _request(address, "PUT", "/latest/api/token", lifetime)
    headers = {"X-aws-ec2-metadata-token": token.decode("latin-1").strip()} if status == 200 else {}
    ec2, body = _request(address, "GET", "/latest/user-data", headers)
    if ec2 == 200:
        return body
    # EC2 answers 401 to any request without a token.
    if ec2 == 404 and openstack in (401, 404):
        return None
    raise HTTPException(f"status {openstack} on OpenStack's path and {ec2} on EC2's")


def _request(address: str, method: str, path: str, headers: dict[str, str]) -> tuple[int, bytes]:
    with closing(HTTPConnection(address, timeout=10)) as connection:
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read()
