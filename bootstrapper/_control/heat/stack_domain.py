"""Projects and users in Heat's stack domain, made as Heat makes its own.

Heat's wrapper makes several calls in one, and so cannot be repeated when one of them fails.
"""

import json
import secrets
from functools import cached_property
from typing import Any

from oslo_config import cfg

from bootstrapper._control.clouds.openstack import IDENTITY, Cloud
from bootstrapper._shared.errors import Failure, Kind

_MAKE, _REVOKE = "make the worker's credentials", "revoke the worker's credentials"
# Keystone's rules for people's passwords would lock a worker out.
_USER_OPTIONS = {
    "ignore_change_password_upon_first_use": True,
    "ignore_password_expiry": True,
    "ignore_lockout_failure_attempts": True,
}


class StackDomain:
    def __init__(self, admin: Cloud) -> None:
        self._admin = admin

    def create_project(self, name: str) -> str:
        return self._create("project", name)

    def create_user(self, name: str, project: str, password: str | None = None) -> str:
        role = self._role
        fields = {"password": password} if password else {}
        user = self._create("user", name, default_project_id=project, options=_USER_OPTIONS, **fields)
        self._admin.call(IDENTITY, "PUT", f"/projects/{project}/users/{user}/roles/{role}", _MAKE)
        return user

    def create_key(self, user: str, project: str) -> tuple[str, str]:
        """An EC2 access key and its secret."""
        access, secret = secrets.token_hex(16), secrets.token_urlsafe(24)
        blob = json.dumps({"access": access, "secret": secret})
        body = {"credential": {"user_id": user, "project_id": project, "type": "ec2", "blob": blob}}
        # Its id is a digest of the access key, so a conflict is with an earlier try.
        self._admin.call(IDENTITY, "POST", "/credentials", _MAKE, allow=(409,), repeatable=True, json=body)
        return access, secret

    def delete(self, what: str, name: str) -> None:
        """`what` is "user" or "project"."""
        for each in self._named(what, name, _REVOKE):
            self._admin.call(IDENTITY, "DELETE", f"/{what}s/{each['id']}", _REVOKE, allow=(404,))

    def _create(self, what: str, name: str, **fields: Any) -> str:
        def find() -> Any:
            return next(({what: each} for each in self._named(what, name, _MAKE)), None)

        body = {what: {"name": name, "domain_id": self._admin.log_in().domain_id, "enabled": True, **fields}}
        return str(
            self._admin.call(IDENTITY, "POST", f"/{what}s", _MAKE, find=find, json=body).json()[what]["id"]
        )

    def _named(self, what: str, name: str, purpose: str) -> Any:
        query = {"name": name, "domain_id": self._admin.log_in().domain_id}
        return self._admin.call(IDENTITY, "GET", f"/{what}s", purpose, params=query).json()[f"{what}s"]

    @cached_property
    def _role(self) -> str:
        name = cfg.CONF.heat_stack_user_role
        roles = self._admin.call(IDENTITY, "GET", "/roles", _MAKE, params={"name": name}).json()["roles"]
        if len(roles) != 1:
            raise Failure(Kind.LAUNCH_FAILED, f"Keystone has no role {name!r}; Heat's operator must make it")
        return str(roles[0]["id"])
