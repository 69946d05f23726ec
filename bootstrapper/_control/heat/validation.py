"""The checks of a resource before its stack is previewed, created or updated.

An update is not refused for what it leaves as it is, since it may be the way to have the stack deleted.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from bootstrapper._control.clouds.openstack import KEY_MANAGER
from bootstrapper._control.heat import known_values, networks, properties
from bootstrapper._control.heat.clients import cloud_of
from bootstrapper._control.heat.known_values import has_changed, is_known, known_members
from bootstrapper._control.heat.placement_check import check_placement
from bootstrapper._control.launchers.openstack.placement import ServerPlacement
from bootstrapper._shared.errors import Mistake, Passing
from bootstrapper._shared.job.inline_files import carried_files
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.yaml_loader import in_file

_DEFINITION = ("job", "input_values", "secrets", "each", "drivers", "files", "actions")
_PLACEMENT = ("image", "flavor", "networks", "security_groups", "availability_zone")

# The types of resource that make what a property names.
_IMAGES = ("OS::Glance::Image", "OS::Glance::WebImage")
_FLAVORS = ("OS::Nova::Flavor",)
_NETWORKS = ("OS::Neutron::Net", "OS::Neutron::ProviderNet", "OS::Neutron::Subnet", "OS::Neutron::Port")
_GROUPS = ("OS::Neutron::SecurityGroup",)
_ZONES = ("OS::Nova::HostAggregate",)


class _Checked:
    """For one request to Heat, which must be answered within a minute, however many jobs it has."""

    def __init__(self) -> None:
        self.placements: list[ServerPlacement] = []
        self.is_cloud_down = False


def validate(resource: Any) -> None:
    job = _check_job(resource)
    # Until a nested stack is made, its parameters may be placeholders too, and nothing tells which.
    is_real = resource.stack.strict_validate and is_known(resource, "job")
    if job and is_real and has_changed(resource, _DEFINITION):
        _check_values(resource, job)
        _check_barbican(resource, job)
    validate_placement(resource)


def validate_placement(resource: Any) -> None:
    for entry in resource.properties["networks"] or []:
        networks.refuse_keys(entry)
    # A nested stack cannot see what the others are making.
    if not resource.stack.strict_validate or resource.stack.nested_depth:
        return
    if has_changed(resource, _PLACEMENT):
        _check_cloud(resource)


def _check_job(resource: Any) -> Job | None:
    given = resource.properties
    if not given["job"]:
        return None
    try:
        job = properties.read_job(given["job"])
    except Mistake:
        if is_known(resource, "job"):
            raise
        return None
    properties.refuse_secret_inputs(job)
    properties.check_names(job, given)
    # The map may be given, and lack a name only because it comes from another resource.
    if "secrets" not in given.data or (given["secrets"] and known_values.written_names(resource, "secrets")):
        properties.check_stores(job, given["secrets"])
    return job


def _check_values(resource: Any, job: Job) -> None:
    if all(is_known(resource, key) for key in _DEFINITION):
        properties.read_definition(resource.properties)
        return
    for name, reference in known_members(resource, "secrets").items():
        properties.barbican_reference(name, reference)
    if (file_names := known_values.written_names(resource, "files")) is not None:
        carried_files(job, dict.fromkeys(file_names, "") | known_members(resource, "files"))
    names = known_values.written_names(resource, "input_values")
    if names is None:
        return
    values = known_members(resource, "input_values")
    if "each" in resource.properties.data and not _is_null(resource, "each"):
        # A row may give the others.
        checked = {name for name, value in values.items() if value is not None}
    else:
        checked = {name for name in job.inputs if name in values or name not in names}
    with in_file("job"):
        inputs = {name: declared for name, declared in job.inputs.items() if name in checked}
        convert_inputs(replace(job, inputs=inputs), {name: values.get(name) for name in inputs})


def _check_barbican(resource: Any, job: Job) -> None:
    with suppress(Passing):
        if job.secrets and not cloud_of(resource.context).has(KEY_MANAGER):
            raise Mistake(
                "the job has secrets, and the cloud's catalog has no key-manager service (Barbican)"
            )


def _is_null(resource: Any, key: str) -> bool:
    return is_known(resource, key) and resource.properties[key] is None


def _check_cloud(resource: Any) -> None:
    placement, checked = _existing_part(resource), resource.context.cache(_Checked)
    if placement is None or placement in checked.placements or checked.is_cloud_down:
        return
    try:
        check_placement(cloud_of(resource.context), placement)
    except Passing:
        checked.is_cloud_down = True
    checked.placements.append(placement)


def _existing_part(resource: Any) -> ServerPlacement | None:
    """What the cloud must have already. None if that is not the image, on which the rest depends."""

    def is_made(name: str | None, types: tuple[str, ...]) -> bool:
        return bool(name) and known_values.may_make(resource.stack, types, str(name))

    def existing(key: str, types: tuple[str, ...]) -> str | None:
        name = resource.properties[key] if is_known(resource, key) else None
        return None if is_made(name, types) else name or None

    entries: list[Mapping[str, Any]] = list(known_members(resource, "networks").values())
    nics = [
        each
        for each in networks.read_networks(entries)
        if not any(is_made(name, _NETWORKS) for name in (each.network, each.subnet, each.port))
    ]
    groups = [
        each for each in known_members(resource, "security_groups").values() if not is_made(each, _GROUPS)
    ]
    image = existing("image", _IMAGES)
    if image is None:
        return None
    return ServerPlacement(
        image, existing("flavor", _FLAVORS), nics, groups, existing("availability_zone", _ZONES)
    )
