"""Requests with a Keystone token, which is renewed when it expires."""

from collections.abc import Mapping
from typing import Any

from bootstrapper._worker.exchanges import http_client


class KeystoneClient:
    """`options` hold `auth_url`, and an application credential, or a user, password and project."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = options
        self._token = ""
        self._catalog: list[dict[str, Any]] = []

    def request(
        self, service: str, method: str, url: str, *, headers: Mapping[str, str], body: Any = None
    ) -> http_client.CloudResponse:
        def send(allow: tuple[int, ...]) -> http_client.CloudResponse:
            sent = {**headers, "X-Auth-Token": self._token}
            return http_client.request(
                service, method, url, self._options, headers=sent, body=body, allow=allow
            )

        if not self._token:
            self._log_in()
        # With delay_auth_decision, a service says 401 even to a new token when Keystone fails to check it.
        if (response := send(allow=(401,))).status != 401:
            return response
        self._log_in()
        return send(allow=())

    def public_urls(self, service_type: str, region: str | None) -> list[str]:
        if not self._token:
            self._log_in()
        return [
            endpoint["url"]
            for service in self._catalog
            for endpoint in service["endpoints"]
            if service["type"] == service_type
            and endpoint["interface"] == "public"
            and region in (None, endpoint.get("region_id"))
        ]

    def _log_in(self) -> None:
        options = self._options
        auth: dict[str, Any]
        if "credential_id" in options:
            credential = {"id": options["credential_id"], "secret": options["credential_secret"]}
            auth = {"identity": {"methods": ["application_credential"], "application_credential": credential}}
        else:
            user = {"id": options["user_id"], "password": options["password"]}
            identity = {"methods": ["password"], "password": {"user": user}}
            auth = {"identity": identity, "scope": {"project": {"id": options["project_id"]}}}
        url = f"{options['auth_url'].rstrip('/')}/auth/tokens"
        response = http_client.request("Keystone", "POST", url, options, body={"auth": auth})
        self._token = response.headers["X-Subject-Token"]
        self._catalog = response.json()["token"].get("catalog", [])
