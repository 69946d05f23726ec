"""Finds the worker's flavor. One with no disk boots from a volume."""

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._control.launchers.openstack.images import disk_needed
from bootstrapper._control.launchers.openstack.lookup import Record, is_administrator, list_all
from bootstrapper._control.launchers.openstack.volumes import has_cinder
from bootstrapper._shared.errors import Failure, Kind

_LEAST_MEMORY_MB = 256


def find_flavor(cloud: Cloud, name: str | None, image: Record | None = None) -> Record:
    """By id or name, or else the smallest that fits."""
    image = image or {}
    flavors = list_all(cloud, COMPUTE, "/flavors/detail")
    if name is None:
        return _smallest(cloud, flavors, image)
    matches = [each for each in flavors if each["id"] == name]
    matches += [each for each in flavors if each["name"] == name]
    if not matches:
        raise Failure(Kind.LAUNCH_FAILED, f"the cloud has no flavor {name!r}")
    if objection := _objection(cloud, matches[0], image):
        raise Failure(Kind.LAUNCH_FAILED, f"flavor {name!r} {objection}")
    return matches[0]


def _smallest(cloud: Cloud, flavors: list[Record], image: Record) -> Record:
    memory = max(image.get("min_ram") or 0, _LEAST_MEMORY_MB)
    fitting = [each for each in flavors if each["ram"] >= memory and not _objection(cloud, each, image)]
    if not fitting:
        disk = f"a disk of {disk_needed(image)} GB"
        disk += " or none" if has_cinder(cloud) else ", and no Cinder for one without a disk"
        reason = f"the cloud has no flavor that fits, with {memory} MB of memory and {disk}"
        raise Failure(Kind.LAUNCH_FAILED, reason)
    fitting.sort(key=lambda each: (each["ram"], each["vcpus"], each["disk"]))
    smallest = fitting[0]
    # A volume takes time to make and has a quota of its own, so a disk is worth a little more memory.
    for each in fitting:
        if each["disk"] and each["ram"] <= 2 * smallest["ram"] and each["vcpus"] <= smallest["vcpus"]:
            return each
    return smallest


def _objection(cloud: Cloud, flavor: Record, image: Record) -> str | None:
    if flavor.get("OS-FLV-DISABLED:disabled"):
        return "is disabled"
    if flavor["ram"] < (image.get("min_ram") or 0):
        return f"has {flavor['ram']} MB of memory, and the image needs {image['min_ram']}"
    if 0 < flavor["disk"] < disk_needed(image):
        return f"has a disk of {flavor['disk']} GB, and the image needs {disk_needed(image)}"
    # Nova lets an administrator boot it all the same, on a disk of the image's size.
    if not (flavor["disk"] or has_cinder(cloud) or is_administrator(cloud)):
        return "has no disk, and the cloud has no Cinder to boot it from a volume; choose one with a disk"
    return None
