"""Application credentials that expire, and can make a few named GET requests and no other."""

from urllib.parse import urlsplit

from bootstrapper._control.clouds.openstack import IDENTITY, KEY_MANAGER, Cloud
from bootstrapper._control.stores.barbican import expiry
from bootstrapper._shared.errors import Failure


def create_reader(cloud: Cloud, name: str, urls: list[str], until: float) -> dict[str, str]:
    """The options with which a worker logs in."""
    rules = [{"service": KEY_MANAGER, "method": "GET", "path": urlsplit(url).path} for url in urls]
    if not rules:
        raise ValueError("a credential without access rules could do all that its maker can")
    body = {"application_credential": {"name": name, "expires_at": expiry(until), "access_rules": rules}}
    try:
        made = cloud.call(IDENTITY, "POST", _path(cloud), "make the worker's credential", json=body).json()
    except Failure as failure:
        if "application_credential" in failure.reason:
            advice = "log in another way"
            failure.reason = f"a restricted application credential cannot make the worker's; {advice}"
        raise
    credential = made["application_credential"]
    url = cloud.public_url(IDENTITY) + "/v3"
    return {"auth_url": url, "credential_id": credential["id"], "credential_secret": credential["secret"]}


def delete_reader(cloud: Cloud, name: str) -> None:
    purpose = "revoke the worker's credential"
    found = cloud.call(IDENTITY, "GET", _path(cloud), purpose, params={"name": name}).json()
    for credential in found["application_credentials"]:
        cloud.call(IDENTITY, "DELETE", f"{_path(cloud)}/{credential['id']}", purpose, allow=(404,))
        # Keystone keeps a credential's rules after it.
        for rule in credential.get("access_rules") or []:
            path = f"/users/{cloud.log_in().user_id}/access_rules/{rule['id']}"
            cloud.call(IDENTITY, "DELETE", path, purpose, allow=(403, 404))


def _path(cloud: Cloud) -> str:
    return f"/users/{cloud.log_in().user_id}/application_credentials"
