"""Whole listings from Nova, Glance and Neutron, and Neutron's objects by name."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

from bootstrapper._control.clouds.openstack import NETWORK, Cloud
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.values import UUID

# One object, as its service shows it.
Record = dict[str, Any]


def pages(cloud: Cloud, service: str, path: str, query: Record, **options: Any) -> Iterator[Any]:
    """Each response. A link gives only its marker, since a service behind a proxy may not know its URL."""
    key = _key_of(path)
    while True:
        response = cloud.call(service, "GET", path, f"list the {key}", params=query, **options)
        yield response
        page = response.json()
        links = [link["href"] for link in page.get(f"{key}_links", []) if link["rel"] == "next"]
        following = links[0] if links else page.get("next")
        if not following:
            return
        query = {**query, "marker": parse_qs(urlsplit(following).query)["marker"][0]}


def list_all(cloud: Cloud, service: str, path: str, **query: Any) -> list[Record]:
    return [each for page in pages(cloud, service, path, query) for each in page.json()[_key_of(path)]]


def find_in_neutron(cloud: Cloud, what: str, name: str, **filters: str) -> Record:
    """By id or name. `what` is in the singular, such as "security group"."""
    path = f"/{what.replace(' ', '-')}s"
    for key in ["id", "name"] if is_id(name) else ["name"]:
        listed = list_all(cloud, NETWORK, path, **{key: name}, **filters)
        matches = [each for each in listed if each[key] == name]
        if what == "security group":  # Every project has one called "default".
            matches = [each for each in matches if each["project_id"] == project_of(cloud)] or matches
        if matches:
            return only_one(matches, what, name)
    raise Failure(Kind.LAUNCH_FAILED, f"the cloud has no {what} {name!r}")


def only_one(matches: list[Record], what: str, name: str) -> Record:
    if len(matches) > 1:
        raise Failure(Kind.LAUNCH_FAILED, f"{len(matches)} {what}s are called {name!r}; give an id")
    return matches[0]


def is_id(name: str) -> bool:
    return bool(re.fullmatch(UUID, name))


def project_of(cloud: Cloud) -> str:
    return str(cloud.log_in().project_id)


def is_administrator(cloud: Cloud) -> bool:
    return "admin" in cloud.log_in().role_names


def _key_of(path: str) -> str:
    return path.removesuffix("/detail").rpartition("/")[2].replace("-", "_")
