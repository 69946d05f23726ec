"""A connection to a cloud, whose every failure is one of ours and names its cause."""

import logging
import re
import ssl
from functools import cache
from pathlib import Path
from typing import Any

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Mistake, Passing

log = logging.getLogger(__name__)

COMPUTE, IMAGE, NETWORK, KEY_MANAGER, IDENTITY = "compute", "image", "network", "key-manager", "identity"

_TIMEOUT_SECONDS = 60
_RETRY_SECONDS = 10
# 2.52 is the first that tags a server in the call that creates it (Pike).
_NOVA_VERSION = "2.52"
_SMALL_BUNDLE = 16_000
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


class Cloud:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @classmethod
    def of_operator(cls, name: str | None) -> "Cloud":
        """From clouds.yaml, or the OS_* variables."""
        try:
            import openstack
        except ImportError:
            raise Mistake("OpenStack needs its library: pip install openstacksdk") from None
        try:
            connection = openstack.connect(cloud=name)
            connection.session  # noqa: B018 (raises if the settings are incomplete)
        except Exception as error:  # The library lets through whatever YAML and keystoneauth raise.
            cause = str(error).partition("\n")[0]
            raise Mistake(f"no usable cloud: {cause}; set the OS_* variables, or give --cloud") from None
        return cls(connection)

    def call(
        self, service: str, method: str, path: str, purpose: str, allow: tuple[int, ...] = (), **options: Any
    ) -> Any:
        """The response, if it is a success or its status is allowed. What is safe to repeat is repeated."""

        def once() -> Any:
            response = self._request(service, method, path, purpose, options)
            log.debug("%s answered %d to the call to %s", service, response.status_code, purpose)
            if response.status_code < 300 or response.status_code in allow:
                return response
            kind = Passing if response.status_code >= 500 else Failure
            raise kind(Kind.LAUNCH_FAILED, f"cannot {purpose}: {_error_message(response)}")

        if method == "POST" or "data" in options:
            return once()
        return Deadline.after(_RETRY_SECONDS).retry(once)

    def _request(self, service: str, method: str, path: str, purpose: str, options: dict[str, Any]) -> Any:
        from keystoneauth1.exceptions import ClientException
        from openstack.exceptions import SDKException

        options = {"timeout": _TIMEOUT_SECONDS, **options}
        if service == COMPUTE:
            options = {"microversion": _NOVA_VERSION, **options}
        try:
            proxy = getattr(self._connection, service.replace("-", "_"))
            # Without `log`, a service that logs at debug level would write down the payloads.
            return proxy.request(path, method, raise_exc=False, log=False, **options)
        except (ClientException, SDKException, OSError) as error:
            raise _kind_of(error)(Kind.LAUNCH_FAILED, f"cannot {purpose}: {error}") from None

    def log_in(self) -> Any:
        """The token's details, with the user and the catalog. The token is renewed only when it has to be."""
        from keystoneauth1.exceptions import ClientException

        session = self._connection.session
        try:
            return session.auth.get_access(session)
        except ClientException as error:
            raise _kind_of(error)(Kind.LAUNCH_FAILED, f"cannot log in to the cloud: {error}") from None

    def public_url(self, service: str) -> str:
        """Where a worker finds the service, without a version."""
        region = self._connection.config.get_region_name() or None
        if not (urls := self.log_in().service_catalog.get_urls(service, "public", region)):
            raise Failure(Kind.LAUNCH_FAILED, f"the cloud's catalog has no public {service} service")
        return re.sub(r"/v[\d.]+$", "", urls[0].rstrip("/"))

    def trust(self) -> dict[str, str]:
        """Options that make a worker trust the cloud's certificates as this connection does."""
        verify = self._connection.session.verify
        if verify is False:
            return {"insecure": "true"}
        file = verify if isinstance(verify, str) else ssl.get_default_verify_paths().cafile
        if not file or not Path(file).is_file():
            return {}
        certificates = _certificates(file)
        if sum(map(len, certificates)) > _SMALL_BUNDLE:
            import certifi

            # The image has the public ones, and user-data has no room for them.
            public = {"".join(each.split()) for each in _certificates(certifi.where())}
            certificates = [each for each in certificates if "".join(each.split()) not in public]
        return {"ca": "\n".join(certificates)} if certificates else {}


openstack_client = cache(Cloud.of_operator)


def _kind_of(error: Exception) -> type[Failure]:
    from keystoneauth1 import exceptions

    # The library reports a Keystone that is down as a failure to find its versions.
    is_down = exceptions.ConnectionError | exceptions.HttpServerError | exceptions.DiscoveryFailure
    return Passing if isinstance(error, is_down) else Failure


def _certificates(file: str) -> list[str]:
    return _CERTIFICATE.findall(Path(file).read_text(errors="replace"))


def _error_message(response: Any) -> str:
    """Each service has its own shape of error."""
    try:
        body = response.json()
    except ValueError:
        body = {}
    if isinstance(body, dict):
        for part in (body, *body.values()):
            if isinstance(part, dict) and (part.get("message") or part.get("description")):
                return str(part.get("message") or part["description"])
    return f"{response.status_code} {response.reason}"
