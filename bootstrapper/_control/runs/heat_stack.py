"""A job's resource in a Heat stack, as an operator reaches it through Heat's API."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from bootstrapper._control.clouds.heat_types import ResourceTypes, stack_path
from bootstrapper._control.clouds.openstack import ORCHESTRATION, Cloud
from bootstrapper._shared.errors import Mistake, unknown

_JOB_TYPES = ("Bootstrapper::Job", "Bootstrapper::Deployment", "Bootstrapper::PortableJob")
# PortableJob is a template, which can be used under any name, and is then known by its resources.
_PORTABLE_PARTS = {"memory": "OS::Heat::WaitConditionHandle", "run": "OS::Heat::ResourceGroup"}
# Heat lowers it to its own limit.
_DEPTH = 20


@dataclass(frozen=True)
class Stack:
    cloud: Cloud
    name: str
    path: str

    @classmethod
    def find(cls, cloud: Cloud, name: str) -> "Stack":
        params = {"resolve_outputs": False}
        found = cloud.call(
            ORCHESTRATION,
            "GET",
            f"/stacks/{quote(name, safe='')}",
            "find the stack",
            allow=(404,),
            params=params,
        )
        if found.status_code == 404 or "stack" not in found.json():
            raise Mistake(f"there is no stack {name!r} in this project; 'openstack stack list' shows them")
        stack = found.json()["stack"]
        return cls(cloud, stack["stack_name"], f"/stacks/{stack['stack_name']}/{stack['id']}")

    def call(self, method: str, path: str, purpose: str, **options: Any) -> Any:
        return self.cloud.call(ORCHESTRATION, method, self.path + path, purpose, **options)

    def state(self) -> tuple[str, str]:
        """Its status, and the reason for it."""
        stack = self.call("GET", "", "read the stack", params={"resolve_outputs": False}).json()["stack"]
        return stack["stack_status"], stack["stack_status_reason"]

    def events(self, resource: str) -> list[dict[str, Any]]:
        params = {"resource_name": resource, "sort_dir": "asc"}
        found = self.call("GET", "/events", "read the stack's events", params=params, allow=(404,))
        return [] if found.status_code == 404 else list(found.json()["events"])

    def jobs(self) -> list["JobResource"]:
        """Those of nested stacks too, each named by the resources that lead to it."""
        listed = self.call("GET", "/resources", "list the resources", params={"nested_depth": _DEPTH})
        resources = listed.json()["resources"]
        parents = {stack_path(each, "nested"): each for each in resources if stack_path(each, "nested")}

        def name_of(resource: dict[str, Any]) -> str:
            parent = parents.get(stack_path(resource, "stack"))
            return f"{name_of(parent) if parent else self.name}/{resource['resource_name']}"

        parts: dict[str, dict[str, str]] = {}
        for each in resources:
            parts.setdefault(stack_path(each, "stack"), {})[each["resource_name"]] = each["resource_type"]
        types = ResourceTypes(self.cloud, self.path)

        def is_job(resource: dict[str, Any]) -> bool:
            if nested := parts.get(stack_path(resource, "nested")):
                return nested == _PORTABLE_PARTS
            return any(types.is_a(resource, wanted) for wanted in _JOB_TYPES)

        jobs = []
        for each in resources:
            if is_job(each):
                holder = Stack(self.cloud, "", stack_path(each, "stack"))
                jobs.append(JobResource(name_of(each), self, holder, each["resource_name"]))
        return jobs


@dataclass(frozen=True)
class JobResource:
    title: str
    top: Stack
    # The stack that holds it, which may be a nested one.
    stack: Stack
    name: str

    def call(self, method: str, path: str, purpose: str, **options: Any) -> Any:
        return self.stack.call(method, f"/resources/{quote(self.name, safe='')}{path}", purpose, **options)

    def read(self) -> dict[str, Any] | None:
        """None once it is deleted."""
        found = self.call("GET", "", "read the resource", allow=(404,))
        return None if found.status_code == 404 else dict(found.json()["resource"])


def jobs_under(cloud: Cloud, title: str) -> list[JobResource]:
    """`title` is a stack, and may go on to a resource that is a job or holds some."""
    stack, _, rest = title.strip("/").partition("/")
    jobs = Stack.find(cloud, stack).jobs()
    if not rest:
        return jobs
    found = [job for job in jobs if f"{job.title}/".partition("/")[2].startswith(f"{rest}/")]
    if not found:
        raise unknown("job resource", title, [job.title for job in jobs])
    return found
