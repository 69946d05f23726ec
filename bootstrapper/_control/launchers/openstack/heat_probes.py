"""What `Bootstrapper::Job` needs of Heat, tried through Heat's API."""

import secrets
from typing import Any
from urllib.parse import urlsplit

from bootstrapper._control.clouds.openstack import ORCHESTRATION, Cloud
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing

_JOB = "Bootstrapper::Job"
_SECONDS = 60
# Like the plugin, it needs a trust, a user in the stack domain, and heat-api-cfn's URL.
_TEMPLATE = {
    "heat_template_version": "2016-10-14",
    "resources": {"handle": {"type": "AWS::CloudFormation::WaitConditionHandle"}},
    "outputs": {"url": {"value": {"get_resource": "handle"}}},
}


def find_plugin(cloud: Cloud) -> str:
    found = cloud.call(ORCHESTRATION, "GET", f"/resource_types/{_JOB}", "look for the plugin", allow=(404,))
    if not found.ok:
        advice = "its operator must install the plugin; Bootstrapper::PortableJob needs none"
        raise Failure(Kind.LAUNCH_FAILED, f"Heat has no {_JOB}; {advice}")
    return f"Heat has {_JOB}"


def make_signal_url(cloud: Cloud) -> str:
    name = f"bootstrapper-check-{secrets.token_hex(6)}"
    path = f"/stacks/{name}"

    def show() -> Any:
        found = cloud.call(ORCHESTRATION, "GET", path, "read the trial stack", allow=(404,))
        return found.json() if found.ok else None

    def once_created() -> Any:
        stack = (show() or {}).get("stack")
        if stack is None or stack["stack_status"].endswith("IN_PROGRESS"):
            raise Passing(Kind.LAUNCH_FAILED, f"Heat does not finish the trial stack {name}")
        return stack

    def once_gone() -> None:
        if show():
            raise Passing(Kind.LAUNCH_FAILED, f"Heat does not delete the trial stack {name}")

    body = {"stack_name": name, "template": _TEMPLATE}
    cloud.call(ORCHESTRATION, "POST", "/stacks", "create a trial stack", find=show, json=body)
    try:
        stack = Deadline.after(_SECONDS).retry(once_created)
    finally:
        cloud.call(ORCHESTRATION, "DELETE", path, "delete the trial stack")
        Deadline.after(_SECONDS).retry(once_gone)
    return f"workers report to {_origin_in(stack)}"


def _origin_in(stack: Any) -> str:
    if stack["stack_status"] != "CREATE_COMPLETE":
        advice = "it needs a stack domain, and the role heat_stack_user"
        reason = f"Heat cannot make a user for a worker; {advice}: {stack['stack_status_reason']}"
        raise Failure(Kind.LAUNCH_FAILED, reason)
    url = urlsplit(str(stack["outputs"][0]["output_value"]))
    if not url.netloc:
        advice = "run heat-api-cfn, and put it in the catalog or in heat_waitcondition_server_url"
        raise Failure(Kind.LAUNCH_FAILED, f"Heat has no URL for a worker's signals; {advice}")
    return f"{url.scheme}://{url.netloc}"
