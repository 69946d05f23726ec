"""The exchange for a worker that Heat launches. It gets two identities, made for its attempt alone.

The reader is a stack-domain user in an empty project of its own, since users of the stack's project
could signal its other resources. It is named in the ACL of the run's copy, which works under a trust too.
The signaller has no password. The worker gets one URL that is signed with its key, and the key is not kept.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from keystoneauth1.exceptions import ClientException, ConnectionError, HttpServerError, NotFound
from keystoneclient.contrib.ec2.utils import Ec2Signer
from oslo_config import cfg

from bootstrapper._control.clouds.openstack import IDENTITY, Cloud
from bootstrapper._control.launchers.openstack.handover import BarbicanHandover, split_work
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Address, Handover, Work


class HeatExchange:
    def __init__(self, resource: Any, cloud: Callable[[], Cloud]) -> None:
        self._resource = resource
        self._cloud = cloud

    def open(self, attempt: Attempt, handover: Handover, work: Work) -> tuple[Address, Address, Work | None]:
        cloud = self._cloud()
        with _explained("make the worker's credentials"):
            reader, url = self._make_reader(attempt), self._signed_url(attempt)
        handover, inline = split_work(handover, work)
        parts = BarbicanHandover(cloud, attempt.worker).store(handover, [reader["user_id"]], attempt.deadline)
        options = {"auth_url": cloud.public_url(IDENTITY) + "/v3", **reader, **cloud.trust()}
        payloads = " ".join(f"{part}/payload" for part in parts)
        return Address("heat", url, cloud.trust()), Address("barbican", payloads, options), inline

    def seal(self, attempt: Attempt) -> bytes:
        return BarbicanHandover(self._cloud(), attempt.worker).seal()

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        """Each signal has had its answer."""

    def close(self, attempt: Attempt) -> None:
        """Everything is found by name, since the engine may have died before it could store an id."""
        keystone = self._resource.keystone()
        if not keystone.stack_domain:
            return
        admin, domain = keystone.domain_admin_client, keystone.stack_domain_id
        with _explained("revoke the worker's credentials"):
            for name in (_reader(attempt), _signaller(attempt)):
                for user in admin.users.list(domain=domain, name=name):
                    admin.users.delete(user)
            for project in admin.projects.list(domain=domain, name=attempt.worker):
                admin.projects.delete(project)
        BarbicanHandover(self._cloud(), attempt.worker).delete()

    def _make_reader(self, attempt: Attempt) -> dict[str, str]:
        keystone = self._resource.keystone()
        if not keystone.stack_domain:
            raise Failure(Kind.LAUNCH_FAILED, "Heat has no stack domain; its operator must set one up")
        project = keystone.domain_admin_client.projects.create(attempt.worker, keystone.stack_domain_id)
        password = f"{secrets.token_urlsafe(24)}-Aa1"
        user_id = keystone.create_stack_domain_user(_reader(attempt), project.id, password)
        return {"user_id": user_id, "password": password, "project_id": project.id}

    def _signed_url(self, attempt: Attempt) -> str:
        """Without a timestamp, because Keystone takes one for fifteen minutes only."""
        keystone, stack = self._resource.keystone(), self._resource.stack
        if not stack.stack_user_project_id:
            stack.set_stack_user_project_id(keystone.create_stack_domain_project(stack.id))
        user_id = keystone.create_stack_domain_user(_signaller(attempt), stack.stack_user_project_id)
        key = keystone.create_stack_domain_user_keypair(user_id, stack.stack_user_project_id)
        base = cfg.CONF.heat_waitcondition_server_url
        base = base or self._resource.client_plugin("heat").get_heat_cfn_url() + "/waitcondition"
        url = base + self._resource.identifier().arn_url_path()
        parts = urlsplit(url)
        query = {"SignatureMethod": "HmacSHA256", "SignatureVersion": "2", "AWSAccessKeyId": key.access}
        query["ContentType"] = "JSON"
        request = {"host": parts.netloc.lower(), "verb": "PUT", "path": unquote(parts.path), "params": query}
        return f"{url}?{urlencode({**query, 'Signature': Ec2Signer(key.secret).generate(request)})}"


def _reader(attempt: Attempt) -> str:
    return f"{attempt.worker}-reader"


def _signaller(attempt: Attempt) -> str:
    return f"{attempt.worker}-signaller"


@contextmanager
def _explained(purpose: str) -> Iterator[None]:
    try:
        yield
    except ClientException as error:
        # Not found means that something else is deleting the same things.
        kind = Passing if isinstance(error, ConnectionError | HttpServerError | NotFound) else Failure
        raise kind(Kind.LAUNCH_FAILED, f"cannot {purpose}: {error}") from None
