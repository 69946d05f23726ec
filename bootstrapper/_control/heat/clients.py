"""The cloud, as Heat's engine reaches it: by the [clients] and [clients_*] sections of heat.conf.

Heat's own `openstack` client reads none of them but Keystone's certificates.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from heat.common.config import get_client_option, get_ssl_options
from keystoneauth1.identity import Password
from keystoneauth1.session import Session
from oslo_config import cfg

from bootstrapper import __version__
from bootstrapper._control.clouds.openstack import (
    BLOCK_STORAGE,
    CLOUDFORMATION,
    COMPUTE,
    IDENTITY,
    IMAGE,
    KEY_MANAGER,
    NETWORK,
    ORCHESTRATION,
    Cloud,
)
from bootstrapper._control.clouds.openstack.endpoints import Route
from bootstrapper._control.clouds.openstack.failures import explained
from bootstrapper._control.clouds.openstack.retries import repeat

_SECTIONS = {COMPUTE: "nova", IMAGE: "glance", NETWORK: "neutron", KEY_MANAGER: "barbican"}
_SECTIONS |= {IDENTITY: "keystone", ORCHESTRATION: "heat", CLOUDFORMATION: "heat", BLOCK_STORAGE: "cinder"}
_LOGIN_SECONDS = 60


@dataclass(frozen=True)
class _Connection:
    session: Session


class _EngineCloud(Cloud):
    def __init__(self, auth: Any, region: str | None) -> None:
        tls = get_ssl_options("keystone")
        session = Session(
            auth, timeout=_LOGIN_SECONDS, app_name="bootstrapper", app_version=__version__, **tls
        )
        super().__init__(_Connection(session))
        self._region = region or cfg.CONF.region_name_for_services

    def route(self, service: str) -> Route:
        section, region = _SECTIONS.get(service, service), self._region
        if service in cfg.CONF.shared_services_types:
            region = cfg.CONF.region_name_for_shared_services or region
        return Route(service, get_client_option(section, "endpoint_type"), region, **get_ssl_options(section))


def cloud_of(context: Any) -> Cloud:
    return _EngineCloud(_from_context(context, "auth_plugin"), context.region_name)


def domain_admin(context: Any) -> Cloud | None:
    """The cloud, for the administrator of Heat's stack domain. None if there is no such domain."""
    if not (cfg.CONF.stack_user_domain_id or cfg.CONF.stack_user_domain_name):
        return None
    cfg.CONF.import_group("keystone_authtoken", "keystonemiddleware.auth_token")
    region = cfg.CONF.keystone_authtoken.region_name or context.region_name
    return _domain_admin(_from_context(context, "keystone_v3_endpoint"), region)


@cache
def _domain_admin(auth_url: str, region: str | None) -> Cloud:
    """One token serves all of the engine's jobs."""
    domain_id, domain_name = cfg.CONF.stack_user_domain_id, cfg.CONF.stack_user_domain_name
    login = Password(
        auth_url,
        username=cfg.CONF.stack_domain_admin,
        password=cfg.CONF.stack_domain_admin_password,
        domain_id=domain_id,
        domain_name=domain_name,
        user_domain_id=domain_id,
        user_domain_name=domain_name,
    )
    return _EngineCloud(login, region)


def _from_context(context: Any, name: str) -> Any:
    """To work it out, Heat may ask Keystone for its versions."""
    return repeat(explained("find Keystone")(lambda: getattr(context, name)))
