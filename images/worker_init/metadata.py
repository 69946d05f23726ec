"""User-data from the metadata service, in OpenStack's dialect or else in EC2's."""

import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from .console import say

ADDRESS = "169.254.169.254"
TIMEOUT_SECONDS = 60
CONNECT_SECONDS = 5
# A busy Nova takes long over a server's first request, and starts afresh for one that is repeated.
REPLY_SECONDS = 40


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
    if ec2 == 404 and openstack in (401, 404) and _knows_this_machine(address, headers):
        # It may have learnt only just now.
        status, body = _request(address, "GET", "/openstack/latest/user_data", headers)
        if status in (200, 404):
            return body if status == 200 else None
    raise HTTPException(f"status {openstack} on OpenStack's path and {ec2} on EC2's")


def _knows_this_machine(address: str, headers: dict[str, str]) -> bool:
    """Neutron's agent also answers 404 while it has yet to learn of the port."""
    paths = ["/openstack/latest/meta_data.json", "/latest/meta-data/instance-id"]
    return any(_request(address, "GET", path, headers)[0] == 200 for path in paths)


def _request(address: str, method: str, path: str, headers: dict[str, str]) -> tuple[int, bytes]:
    with closing(HTTPConnection(address, timeout=CONNECT_SECONDS)) as connection:
        connection.connect()
        connection.sock.settimeout(REPLY_SECONDS)
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        return reply.status, reply.read()
