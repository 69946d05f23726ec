"""Just enough of a client to fill the lab. openstacksdk would add seconds to every start."""

import json
import ssl
import urllib.error
import urllib.request

from tests.lab.openstack.layout import CA_CERT, PASSWORD, url
from tests.lab.openstack.services import LabError


class Client:
    def __init__(self, user):
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=CA_CERT))
        self.opener = urllib.request.build_opener(tls, urllib.request.ProxyHandler({}))
        self.headers = {"Content-Type": "application/json"}
        named = {"name": user, "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": named | {"password": PASSWORD}}}
        login = json.dumps({"auth": {"identity": identity, "scope": {"project": named}}}).encode()
        headers, body = self.send("POST", "keystone", "/v3/auth/tokens", login)
        self.headers["X-Auth-Token"] = headers["X-Subject-Token"]
        self.project_id = json.loads(body)["token"]["project"]["id"]

    def send(self, method, service, path, data=None, headers=None):
        request = urllib.request.Request(
            url(service, path), data, self.headers | (headers or {}), method=method
        )
        try:
            with self.opener.open(request, timeout=120) as response:
                return response.headers, response.read()
        except urllib.error.HTTPError as error:
            raise LabError(f"{method} {request.full_url}: {error.code} {error.read().decode()}") from None

    def get(self, service, path):
        return json.loads(self.send("GET", service, path)[1])

    def post(self, service, path, body):
        return json.loads(self.send("POST", service, path, json.dumps(body).encode())[1])

    def create(self, service, prefix, kind, **fields):
        """Make an object and return its id."""
        return self.post(service, f"{prefix}/{kind}s", {kind: fields})[kind]["id"]
