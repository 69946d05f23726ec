"""Application credentials that expire, and can make a few named GET requests and no other."""

import secrets
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

from bootstrapper._control.clouds.openstack import IDENTITY, KEY_MANAGER, Cloud
from bootstrapper._control.clouds.openstack.failures import Refused
from bootstrapper._control.stores.barbican import expiry
from bootstrapper._shared.errors import Failure, Kind

_MAKE, _REVOKE = "make the worker's credential", "revoke the worker's credential"
# Barbican's policy wants the one up to 2026.1, and the other since.
_BARBICAN_ROLES = ("creator", "member")
_NOT_ASSIGNED = "Could not find role assignment"
_FEDERATED = (
    "Keystone gives an application credential no role that comes only from a federated group; "
    "ask for 'member' (and 'creator') on the user itself, or an authorization_ttl on the identity provider"
)
_NO_SERVICE_TYPE = (
    "Barbican refuses credentials that have access rules, as the worker's must; "
    "its operator must set service_type = key-manager under [keystone_authtoken] in barbican.conf"
)
_NO_METHOD = (
    "Keystone refuses a login with the worker's credential; "
    "its operator must list application_credential in [auth] methods"
)


def create_reader(cloud: Cloud, name: str, urls: list[str], until: float) -> dict[str, str]:
    """The options with which a worker logs in. The first of `urls` has been read with them."""
    if not urls:
        raise ValueError("a credential without access rules could do all that its maker can")
    if cloud.log_in().trust_scoped:
        raise Failure(Kind.LAUNCH_FAILED, "a trust cannot make the worker's credential; log in another way")
    paths = [url[url.rindex("/secrets/") :] for url in urls]
    # A proxy may take a prefix off before Barbican sees the path.
    roots = [cloud.public_url(KEY_MANAGER) + "/v1", cloud.url(KEY_MANAGER), "/v1"]
    allowed = dict.fromkeys(urlsplit(root).path + path for root in roots for path in paths)
    rules = [{"service": KEY_MANAGER, "method": "GET", "path": path} for path in allowed]
    # Keystone tells a secret of its own choice only once, in an answer that may be lost.
    secret = secrets.token_urlsafe(32)
    wanted = {"name": name, "secret": secret, "expires_at": expiry(until), "access_rules": rules}
    credential_id = _create_with_usable_roles(cloud, wanted)
    with ExitStack() as on_failure:
        on_failure.callback(delete_reader, cloud, name)
        _try_out(cloud.as_credential(credential_id, secret), paths[0], cloud.log_in().role_names)
        on_failure.pop_all()
    url = cloud.public_url(IDENTITY) + "/v3"
    return {"auth_url": url, "credential_id": credential_id, "credential_secret": secret}


def delete_reader(cloud: Cloud, name: str) -> None:
    if cloud.log_in().trust_scoped:  # It can neither make one nor list them.
        return
    for credential in _named(cloud, name, _REVOKE):
        cloud.call(IDENTITY, "DELETE", f"{_path(cloud)}/{credential['id']}", _REVOKE, allow=(404,))
        # Keystone keeps a credential's rules after it.
        for rule in credential.get("access_rules") or []:
            path = f"/users/{cloud.log_in().user_id}/access_rules/{rule['id']}"
            cloud.call(IDENTITY, "DELETE", path, _REVOKE, allow=(403, 404))


def _create_with_usable_roles(cloud: Cloud, wanted: dict[str, Any]) -> str:
    """By default it has all of the token's roles. Of a federated user's, Keystone may take only some."""
    needed = [{"name": role} for role in _BARBICAN_ROLES if role in cloud.log_in().role_names]
    fewer = [needed, *([role] for role in needed if len(needed) > 1)] if needed else []
    for choice in [{}, *({"roles": roles} for roles in fewer)]:
        try:
            return _create(cloud, wanted | choice)
        except Refused as refusal:
            if refusal.status == 403 and "Using method 'application_credential'" in refusal.reason:
                advice = "log in another way"
                refusal.reason = f"a restricted application credential cannot make the worker's; {advice}"
            if _NOT_ASSIGNED not in refusal.reason:
                raise
    raise Failure(Kind.LAUNCH_FAILED, _FEDERATED)


def _create(cloud: Cloud, wanted: dict[str, Any]) -> str:
    def find() -> Any:
        return next(({"application_credential": each} for each in _named(cloud, wanted["name"], _MAKE)), None)

    made = cloud.call(
        IDENTITY, "POST", _path(cloud), _MAKE, find=find, json={"application_credential": wanted}
    )
    return str(made.json()["application_credential"]["id"])


def _try_out(reader: Cloud, path: str, own_roles: list[str]) -> None:
    """A worker that could not read would be launched in vain, and could not say why."""
    try:
        roles = reader.log_in().role_names
    except Refused as refusal:
        if refusal.status == 401:
            refusal.reason = _NO_METHOD
        raise
    try:
        headers = {"Accept": "application/octet-stream"}
        reader.call(KEY_MANAGER, "GET", path, "read with the worker's credential", headers=headers)
    except Refused as refusal:
        if refusal.status == 401:
            refusal.reason = _NO_SERVICE_TYPE
        elif refusal.status == 403 and set(own_roles) - set(roles):
            refusal.reason = _FEDERATED
        raise


def _named(cloud: Cloud, name: str, purpose: str) -> Any:
    found = cloud.call(IDENTITY, "GET", _path(cloud), purpose, params={"name": name})
    return found.json()["application_credentials"]


def _path(cloud: Cloud) -> str:
    return f"/users/{cloud.log_in().user_id}/application_credentials"
