"""The ports that put a worker on one subnet of several. Nova cannot make those, and does not delete them."""

from collections.abc import Iterator

from bootstrapper._control.clouds.openstack import NETWORK, Cloud
from bootstrapper._control.launchers.openstack.lookup import Record, list_all, pages, project_of
from bootstrapper._control.launchers.openstack.servers import TAG, age_of

# Long enough for any launch to have come to its server.
_ORPHAN_SECONDS = 3600


def create(cloud: Cloud, worker: str, fields: Record) -> Record:
    """The server's fields, with a new port in place of each network that names a subnet."""
    if fields["networks"] == "auto":
        return fields
    networks = []
    for entry in fields["networks"]:
        if "subnet" not in entry:
            networks.append(entry)
            continue
        port: Record = {"name": worker, "description": TAG, "network_id": entry["uuid"]}
        port["fixed_ips"] = [{"subnet_id": entry["subnet"]}]
        if groups := fields.get("security_groups"):
            port["security_groups"] = [group["name"] for group in groups]
        # A duplicate has the worker's name too, and is deleted with the rest.
        made = cloud.call(
            NETWORK, "POST", "/ports", "create the worker's port", repeatable=True, json={"port": port}
        )
        networks.append({"port": made.json()["port"]["id"]})
    return {**fields, "networks": networks}


def delete_all(cloud: Cloud, worker: str) -> None:
    """Only once the server is gone, since Neutron lets no member delete a port that is attached."""
    for port in made_for(cloud, worker, project_of(cloud)):
        delete(cloud, port)


def made_for(cloud: Cloud, worker: str, project: str) -> list[Record]:
    return list_all(cloud, NETWORK, "/ports", name=worker, description=TAG, project_id=project)


def delete(cloud: Cloud, port: Record) -> None:
    cloud.call(NETWORK, "DELETE", f"/ports/{port['id']}", "delete the worker's port", allow=(404,))


def orphans(cloud: Cloud, *, all_projects: bool) -> Iterator[Record]:
    """Those whose launcher died before it made the server, or whose server somebody else has deleted."""
    query = {"description": TAG}
    if not all_projects:
        query["project_id"] = project_of(cloud)
    for page in pages(cloud, NETWORK, "/ports", query):
        for port in page.json()["ports"]:
            if not port["device_id"] and age_of(port["created_at"], page) > _ORPHAN_SECONDS:
                yield port
