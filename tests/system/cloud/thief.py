"""Uses the credential from a worker's user-data, as someone who had stolen it could."""

import os

import requests


def call(method, url, token=None, **options):
    headers = {"X-Auth-Token": token} if token else {}
    return requests.request(
        method, url, headers=headers, verify=os.environ["OS_CACERT"], timeout=60, **options
    )


def log_in(options):
    if "credential_id" in options:
        credential = {"id": options["credential_id"], "secret": options["credential_secret"]}
        auth = {"identity": {"methods": ["application_credential"], "application_credential": credential}}
    else:
        user = {"id": options["user_id"], "password": options["password"]}
        identity = {"methods": ["password"], "password": {"user": user}}
        auth = {"identity": identity, "scope": {"project": {"id": options["project_id"]}}}
    return call("POST", f"{options['auth_url']}/auth/tokens", json={"auth": auth})
