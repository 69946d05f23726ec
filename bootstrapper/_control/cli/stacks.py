"""The operator's commands for a job that is a Heat resource. They need nothing but Heat's API."""

import time
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from bootstrapper._control.cli import terminal
from bootstrapper._control.clouds.openstack import openstack_client
from bootstrapper._control.runs.config import chosen_cloud
from bootstrapper._control.runs.heat_stack import JobResource, jobs_under
from bootstrapper._shared.errors import Kind, Mistake
from bootstrapper._shared.protocol.result import FAILURE, IN_PROGRESS, SUCCESS, Result, StepResult

_POLL_SECONDS = 1


def results(title: str, cloud: str | None) -> list[Result]:
    found = [_result(job, job.read()) for job in jobs_under(openstack_client(chosen_cloud(cloud)), title)]
    return sorted(found, key=lambda result: result.started or "", reverse=True)


def last_run(title: str, cloud: str | None) -> tuple[Result, str]:
    """Its result, and the end of its conversation."""
    job = _find_job(title, cloud)
    resource = job.read()
    return _result(job, resource), _attributes(resource).get("log") or ""


def logs(title: str, cloud: str | None, *, follow: bool) -> None:
    job = _find_job(title, cloud)
    _follow_events(job, set(), terminal.say, lambda: follow and _status(job.read()).endswith(IN_PROGRESS))
    if log := _attributes(job.read()).get("log"):
        terminal.say("the conversation ended:")
        terminal.show_log(log)


def rerun(title: str, cloud: str | None, *, from_start: bool, unknown: str | None, as_json: bool) -> int:
    """Heat runs it, by the stack's operation that had failed, so that the stack ends complete."""
    job = _find_job(title, cloud)
    resource = job.read()
    status, _ = job.top.state()
    if status.endswith(IN_PROGRESS):
        raise Mistake(
            f"stack {job.top.name} is {status}; follow it with 'bootstrapper logs {job.title} --follow'"
        )
    has_failed = _status(resource).endswith("FAILED")
    if not (has_failed or from_start):
        terminal.progress(f"{job.title} is {_status(resource)}; --from-start would run its UPDATE")
        result = _result(job, resource)
        terminal.show_result(result, as_json=as_json)
        return terminal.exit_code(result)
    if not has_failed:
        mark = {"mark_unhealthy": True, "resource_status_reason": "to be run again"}
        job.call("PATCH", "", "mark the resource", json=mark)
    elif from_start or unknown:
        if "result" not in _attributes(resource):
            raise Mistake("PortableJob always runs from the start, so it takes no --from-start or --unknown")
        choice = {"rerun": "from_start" if from_start else unknown}
        job.call("POST", "/signal", "tell the resource", repeatable=True, json=choice)
    seen = {event["id"] for event in job.stack.events(job.name)}
    begun = len(job.top.events(job.top.name))

    def has_begun() -> bool:
        return job.top.state()[0] == "DELETE_COMPLETE" or len(job.top.events(job.top.name)) > begun

    def is_busy() -> bool:
        return not has_begun() or job.top.state()[0].endswith(IN_PROGRESS)

    _repeat(job, status.partition("_")[0], has_begun)

    _follow_events(job, seen, terminal.progress, is_busy)
    result = _result(job, job.read())
    status, reason = job.top.state()
    if result.status == SUCCESS and not status.endswith("COMPLETE"):
        reason = f"{status}: {reason}"[:255]
        result = replace(result, status=FAILURE, error=Kind.LAUNCH_FAILED.value, reason=reason)
    terminal.progress(f"stack {job.top.name} is {status}")
    terminal.show_result(result, as_json=as_json)
    return terminal.exit_code(result)


def cancel(title: str, cloud: str | None) -> Result:
    job = _find_job(title, cloud)
    resource = job.read()
    if "result" not in _attributes(resource):
        raise Mistake("PortableJob cannot be cancelled; delete the stack, or wait for its timeout")
    result = _result(job, resource)
    if result.status != IN_PROGRESS:
        terminal.progress(f"{job.title} has no run in progress")
        return result
    job.call("POST", "/signal", "cancel the run", repeatable=True, json={"cancel": result.run})
    return _result(job, job.read())


def _repeat(job: JobResource, action: str, has_begun: Callable[[], bool]) -> None:
    def find() -> object:
        time.sleep(_POLL_SECONDS)  # Heat answers before it begins.
        return {} if has_begun() else None

    if action == "DELETE":
        job.top.call("DELETE", "", "delete the stack", find=find)
    elif action in ("SUSPEND", "RESUME"):
        job.top.call(
            "POST", "/actions", f"{action.lower()} the stack", find=find, json={action.lower(): None}
        )
    else:
        job.top.call("PATCH", "", "update the stack", find=find, json={})


def _find_job(title: str, cloud: str | None) -> JobResource:
    """Of the jobs under a group, the one that has failed is meant."""
    jobs = jobs_under(openstack_client(chosen_cloud(cloud)), title)
    failed = [job for job in jobs if len(jobs) > 1 and _status(job.read()).endswith("FAILED")]
    chosen = failed or jobs
    if len(chosen) != 1:
        names = ", ".join(job.title for job in chosen[:10]) or "none"
        raise Mistake(f"{title} must name one job; it holds these{' that failed' if failed else ''}: {names}")
    return chosen[0]


def _follow_events(
    job: JobResource, seen: set[str], notify: Callable[[str], None], go_on: Callable[[], bool]
) -> None:
    while True:
        again = go_on()
        for event in job.stack.events(job.name):
            if event["id"] not in seen:
                seen.add(event["id"])
                reason = event["resource_status_reason"]
                text = event["resource_status"] if reason == "state changed" else reason
                notify(f"{event['event_time']}  {text}")
        if not again:
            return
        time.sleep(_POLL_SECONDS)


def _status(resource: dict[str, Any] | None) -> str:
    return str(resource["resource_status"]) if resource else "DELETE_COMPLETE"


def _attributes(resource: dict[str, Any] | None) -> dict[str, Any]:
    return (resource or {}).get("attributes") or {}


def _result(job: JobResource, resource: dict[str, Any] | None) -> Result:
    """Heat's own status is the truth where the job was never launched, or has no plugin to tell of it."""
    action, _, status = _status(resource).partition("_")
    attributes = _attributes(resource)
    state = {"FAILED": FAILURE, "COMPLETE": SUCCESS}.get(status, IN_PROGRESS)
    if attributes.get("result"):
        result = replace(msgspec.convert(attributes["result"], Result), job=job.title)
        if result.status == state or state != FAILURE:
            return result
    steps = (
        [] if attributes.get("result") else msgspec.convert(attributes.get("steps") or [], list[StepResult])
    )
    run, outputs = attributes.get("run") or None, attributes.get("outputs") or {}
    error, reason = None, ""
    if resource and state == FAILURE:
        reason = str(resource.get("resource_status_reason") or "")
        error = next((kind.value for kind in Kind if f"{kind}: " in reason), Kind.LAUNCH_FAILED.value)
        reason = reason.partition(f"{error}: ")[2] or reason
    return Result(run, state, action, error, reason, outputs, steps, job.title)
