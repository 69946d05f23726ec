"""The exchange for a worker that Heat launches. It gets two identities, made for its attempt alone.

The reader is a stack-domain user in an empty project of its own, since users of the stack's project
could signal its other resources. It is named in the ACL of the run's copy, which works under a trust too.
The signaller has no password. The worker gets one URL that is signed with its key, and the key is not kept.
"""

import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from keystoneclient.contrib.ec2.utils import Ec2Signer
from oslo_config import cfg

from bootstrapper._control.clouds.openstack import CLOUDFORMATION, IDENTITY, KEY_MANAGER, Cloud
from bootstrapper._control.clouds.openstack.failures import BarbicanForbidden, NotInCatalog
from bootstrapper._control.heat.clients import domain_admin
from bootstrapper._control.heat.stack_domain import StackDomain
from bootstrapper._control.launchers.openstack.handover import BarbicanHandover, need_of_barbican, split_work
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Address, Handover, Work

_INSECURE = {"insecure": "true"}


class HeatExchange:
    def __init__(self, resource: Any, cloud: Callable[[], Cloud]) -> None:
        self._resource = resource
        self._cloud = cloud

    def open(
        self, attempt: Attempt, handover: Handover, work: Work
    ) -> tuple[Address, Address | None, Work | None]:
        if not (admin := domain_admin(self._resource.context)):
            raise Failure(Kind.LAUNCH_FAILED, "Heat has no stack domain; its operator must set one up")
        cloud, domain = self._cloud(), StackDomain(admin)
        url = self._signed_url(domain, attempt)
        fetch_from, inline = self._hand_over(domain, attempt, handover, work)
        used = [url, fetch_from.options["auth_url"], fetch_from.url.split()[0]] if fetch_from else [url]
        # The CAs go with the signal's address alone, and the worker uses them for both.
        verified = [each for each in used if not cloud.is_unverified(each)]
        options = cloud.trust(*verified) if verified else {}
        if url not in verified:
            options |= _INSECURE
        return Address("heat", url, options), fetch_from, inline

    def seal(self, attempt: Attempt) -> bytes:
        return BarbicanHandover(self._cloud(), attempt.worker).seal()

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        """Each signal has had its answer."""

    def close(self, attempt: Attempt) -> None:
        """Everything is found by name, since the engine may have died before it could store an id."""
        if not (admin := domain_admin(self._resource.context)):
            return
        domain = StackDomain(admin)
        domain.delete("user", _reader(attempt))
        domain.delete("user", _signaller(attempt))
        domain.delete("project", attempt.worker)
        BarbicanHandover(self._cloud(), attempt.worker).delete()

    def _hand_over(
        self, domain: StackDomain, attempt: Attempt, handover: Handover, work: Work
    ) -> tuple[Address | None, Work | None]:
        """Where Barbican is missing, or closed to the user, a job that can do without a handover does."""
        copy, inline = split_work(handover, work)
        try:
            return self._store(domain, attempt, copy), inline
        except (NotInCatalog, BarbicanForbidden) as failure:
            if need := need_of_barbican(handover, work):
                raise failure.within(f"the job needs Barbican, since {need}") from None
        return None, work

    def _store(self, domain: StackDomain, attempt: Attempt, handover: Handover) -> Address:
        cloud = self._cloud()
        cloud.public_url(KEY_MANAGER)  # Without Barbican, no reader is made.
        project = domain.create_project(attempt.worker)
        password = f"{secrets.token_urlsafe(24)}-Aa1"
        user = domain.create_user(_reader(attempt), project, password)
        parts = BarbicanHandover(cloud, attempt.worker).store(handover, [user], attempt.deadline)
        auth_url = cloud.public_url(IDENTITY) + "/v3"
        options = {"auth_url": auth_url, "user_id": user, "password": password, "project_id": project}
        if cloud.is_unverified(auth_url, parts[0]):
            options |= _INSECURE
        return Address("barbican", " ".join(f"{part}/payload" for part in parts), options)

    def _signed_url(self, domain: StackDomain, attempt: Attempt) -> str:
        """Without a timestamp, because Keystone takes one for fifteen minutes only."""
        stack = self._resource.stack
        base = cfg.CONF.heat_waitcondition_server_url
        base = base or self._cloud().public_url(CLOUDFORMATION) + "/v1/waitcondition"
        if not stack.stack_user_project_id:
            name_by_heat = f"{self._resource.context.project_id}-{stack.id}"[:64]
            stack.set_stack_user_project_id(domain.create_project(name_by_heat))
        user = domain.create_user(_signaller(attempt), stack.stack_user_project_id)
        access, secret = domain.create_key(user, stack.stack_user_project_id)
        url = base + self._resource.identifier().arn_url_path()
        parts = urlsplit(url)
        query = {"SignatureMethod": "HmacSHA256", "SignatureVersion": "2", "AWSAccessKeyId": access}
        query["ContentType"] = "JSON"
        request = {"host": parts.netloc.lower(), "verb": "PUT", "path": unquote(parts.path), "params": query}
        return f"{url}?{urlencode({**query, 'Signature': Ec2Signer(secret).generate(request)})}"


def _reader(attempt: Attempt) -> str:
    return f"{attempt.worker}-reader"


def _signaller(attempt: Attempt) -> str:
    return f"{attempt.worker}-signaller"
