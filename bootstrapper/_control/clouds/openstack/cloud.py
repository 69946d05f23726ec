"""A connection to a cloud, whose every failure is one of ours and names its cause."""

import logging
from contextlib import suppress
from copy import copy
from functools import cache, partial
from typing import Any

from bootstrapper import __version__
from bootstrapper._control.clouds.openstack import retries
from bootstrapper._control.clouds.openstack.endpoints import (
    CLOUDFORMATION,
    COMPUTE,
    IDENTITY,
    KEY_MANAGER,
    ORCHESTRATION,
    Route,
    with_version,
    without_version,
)
from bootstrapper._control.clouds.openstack.failures import (
    BarbicanForbidden,
    NotInCatalog,
    explained,
    failure_of,
)
from bootstrapper._shared.errors import Mistake

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 60
# 2.52 is the first that tags a server in the call that creates it (Pike).
_NOVA_VERSION = "2.52"
_WORKERS_SERVICES = (IDENTITY, KEY_MANAGER, CLOUDFORMATION)
_PROJECTS = {KEY_MANAGER: "Barbican", CLOUDFORMATION: "heat-api-cfn"}


class Cloud:
    def __init__(self, connection: Any) -> None:
        """It has keystoneauth's `session`, and openstacksdk's `config` unless `route` is overridden."""
        self._connection = connection
        self._session = connection.session

    @classmethod
    def of_operator(cls, name: str | None) -> "Cloud":
        """From clouds.yaml, or the OS_* variables."""
        try:
            import openstack
        except ImportError:
            raise Mistake("OpenStack needs its library: pip install openstacksdk") from None
        try:
            return cls(openstack.connect(cloud=name, app_name="bootstrapper", app_version=__version__))
        except Exception as error:  # The library lets through whatever YAML and keystoneauth raise.
            cause = str(error).partition("\n")[0]
            raise Mistake(f"no usable cloud: {cause}; set the OS_* variables, or give --cloud") from None

    def call(
        self,
        service: str,
        method: str,
        path: str,
        purpose: str,
        allow: tuple[int, ...] = (),
        *,
        find: retries.Find | None = None,
        repeatable: bool = False,
        **options: Any,
    ) -> Any:
        """The response, if it is a success or its status is allowed. A passing failure is tried again.

        A request that has failed may have taken effect. So one that must not be done twice gives `find`,
        and a POST that may be says `repeatable`. Any other POST is sent again only after a 429.
        """
        with_token = partial(self._send, service, method, path, purpose, options)
        tries = 0

        def send() -> Any:
            nonlocal tries
            tries += 1
            response = with_token()
            # With delay_auth_decision, a service also says 401 when Keystone has failed to check the token.
            if response.status_code == 401 and self._session.invalidate():
                self.log_in()
                response = with_token()
            status = response.status_code
            log.debug("%s answered %d to the call to %s", service, status, purpose)
            is_deleted_by_us = method == "DELETE" and status == 404 and tries > 1
            if status < 300 or status in allow or is_deleted_by_us:
                return response
            if (service, path, status) == (KEY_MANAGER, "/secrets", 403):
                raise BarbicanForbidden(purpose, self.log_in().role_names)
            raise failure_of(response, purpose)

        self._retried(self._session.get_auth_headers, purpose)
        if find:
            return retries.repeat_unless_found(send, find)
        if method == "POST" and not repeatable:
            return retries.repeat(send, when=lambda failure: failure.status == 429)
        return retries.repeat(send)

    def log_in(self) -> Any:
        """The token's details, with the user and the catalog. The token is renewed only when it has to be."""
        return self._retried(lambda: self._session.auth.get_access(self._session), "log in to the cloud")

    def route(self, service: str) -> Route:
        config = self._connection.config
        return Route(
            config.get_service_type(service),
            config.get_interface(service),
            config.get_region_name(service) or None,
            self._session.verify,
            self._session.cert,
            config.get_service_name(service),
            config.get_endpoint(service),
        )

    def url(self, service: str) -> str:
        """Where this side finds the service, with the version."""
        route = self.route(service)
        url = with_version(service, route.endpoint_override or self._listed(service, route.interface))
        if service == ORCHESTRATION and url.endswith("/v1"):
            url += "/%(project_id)s"
        if "%(" in url:
            access = self.log_in()
            url %= {
                "project_id": access.project_id,
                "tenant_id": access.project_id,
                "user_id": access.user_id,
            }
        return url

    def public_url(self, service: str) -> str:
        """Where a worker finds the service, without a version."""
        return without_version(self._listed(service, "public"))

    def has(self, service: str) -> bool:
        """Whether the catalog has it both for this side and for a worker."""
        try:
            return bool(self.url(service) and self.public_url(service))
        except NotInCatalog:
            return False

    def trust(self, *urls: str) -> dict[str, str]:
        """Options that make a worker trust `urls` as this side does. By default, the cloud's services."""
        from bootstrapper._control.clouds.openstack.certificates import authorities, uses_tls

        secured = [url for url in urls or self._public_urls().values() if uses_tls(url)]
        if self.is_unverified(*secured):
            return {"insecure": "true"}
        if not secured:
            return {}
        settings = [self.route(service).verify for service in (*_WORKERS_SERVICES, COMPUTE)]
        named = [each for each in settings if isinstance(each, str)]
        ca = authorities(secured, named, lambda: filter(uses_tls, self._own_urls()))
        return {"ca": ca} if ca else {}

    def is_unverified(self, *urls: str) -> bool:
        """Whether this side is told not to check the certificate of any of them."""
        public = self._public_urls()
        for url in urls:
            services = [service for service, root in public.items() if f"{url}/".startswith(f"{root}/")]
            # What the catalog lacks is Nova's console proxy, or the URL that Heat is given for signals.
            unlisted = COMPUTE if url.startswith("ws") else CLOUDFORMATION
            if any(self.route(service).verify is False for service in services or [unlisted]):
                return True
        return False

    def as_credential(self, credential_id: str, secret: str) -> "Cloud":
        """The same cloud, for an application credential."""
        from keystoneauth1.identity.v3 import ApplicationCredential
        from keystoneauth1.session import Session

        login = ApplicationCredential(
            self.url(IDENTITY), application_credential_id=credential_id, application_credential_secret=secret
        )
        route, other = self.route(IDENTITY), copy(self)
        other._session = Session(
            login, verify=route.verify, cert=route.cert, timeout=_TIMEOUT_SECONDS, app_name="bootstrapper"
        )
        return other

    def _send(self, service: str, method: str, path: str, purpose: str, options: dict[str, Any]) -> Any:
        route = self.route(service)
        options = {"timeout": _TIMEOUT_SECONDS, "verify": route.verify, "cert": route.cert, **options}
        options["headers"] = {"Accept": "application/json", **options.get("headers", {})}
        if service == COMPUTE:
            options = {"microversion": _NOVA_VERSION, **options}
        if hasattr(options.get("data"), "seek"):
            options["data"].seek(0)
        with explained(purpose):
            return self._session.request(
                path if "://" in path else self.url(service) + path,
                method,
                microversion_service_type=service,
                raise_exc=False,
                # A service that logs at debug level would write down the payloads.
                log=False,
                # The library would send a POST twice, and a file from where it had stopped.
                connect_retries=0,
                allow_reauth=False,
                **options,
            )

    def _retried(self, action: Any, purpose: str) -> Any:
        return retries.repeat(explained(purpose)(action))

    def _listed(self, service: str, interface: Any) -> str:
        from keystoneauth1.exceptions import EndpointNotFound

        route = self.route(service)

        def look() -> Any:
            with suppress(EndpointNotFound):
                return self._session.get_endpoint(
                    service_type=route.service_type,
                    service_name=route.service_name,
                    interface=interface,
                    region_name=route.region_name,
                    skip_discovery=True,
                )

        if url := self._retried(look, "log in to the cloud"):
            return str(url)
        project = f" ({_PROJECTS[service]})" if service in _PROJECTS else ""
        region = f" in {route.region_name}" if route.region_name else ""
        raise NotInCatalog(f"the cloud's catalog has no {interface} {service} service{project}{region}")

    def _public_urls(self) -> dict[str, str]:
        found = {}
        for service in _WORKERS_SERVICES:
            with suppress(NotInCatalog):
                found[service] = self.public_url(service)
        return found

    def _own_urls(self) -> list[str]:
        return [self.url(service) for service in (IDENTITY, KEY_MANAGER, COMPUTE) if self.has(service)]


openstack_client = cache(Cloud.of_operator)
