"""A change is sent once, and what it begins is followed to its end. The server is a fake."""

import pytest

from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.order import Checkpoint

POST = "- request: {method: POST, path: /a}\n"
ACCEPTED = 202, {"state": "queued"}, {"Location": "/task"}
MONITOR = 202, {"@odata.id": "/Tasks/1", "TaskState": "New"}, {"Location": "/task"}


@pytest.mark.parametrize("method", ["POST", "PATCH"])
@pytest.mark.parametrize("keys", ["until: done", "until: done\n  retries: 2", "expect: done\n  retries: 2"])
def test_a_change_whose_reply_is_not_as_wanted_is_sent_once(run, server, method, keys):
    server.routes[f"{method} /a"] = [(200, "running"), (200, "done")]
    done = run(f"- request: {{method: {method}, path: /a}}\n  {keys}")
    assert "'idempotent'" in done.failed("expectation_failed")
    assert len(server.seen) == 1


@pytest.mark.parametrize(("status", "kind"), [(500, "rejected"), (504, "outcome_unknown")])
def test_until_does_not_wait_out_the_error_of_a_change(run, server, status, kind):
    server.routes["POST /a"] = [status, (200, "done")]
    run(POST + "  until: done").failed(kind)
    assert len(server.seen) == 1


@pytest.mark.parametrize("key", ["read_only", "idempotent"])
def test_a_post_that_is_safe_to_repeat_is_polled(run, server, key):
    server.routes["POST /a"] = [(200, "running"), (200, "done")]
    run(f"- {{request: {{method: POST, path: /a, {key}: true}}, until: done}}").succeeded()


@pytest.mark.parametrize("keys", ["", "\n  expect: '{{ reply.status == 200 }}'"])
def test_retries_send_a_refused_change_again(run, server, keys):
    server.routes["POST /a"] = [409, 200]
    run(POST + "  retries: 1" + keys).succeeded()


@pytest.mark.parametrize("status", [201, 303])
def test_until_polls_what_a_change_has_made(run, server, status):
    server.routes = {"POST /a": (status, "", {"Location": "/a/1"}), "GET /a/1": [(200, "no"), (200, "done")]}
    run(POST + "  until: done").succeeded()
    assert server.lines == ["POST /a", "GET /a/1", "GET /a/1"]


@pytest.mark.parametrize(
    "accepted",
    [
        ACCEPTED,
        (202, "", {"Content-Location": "/task"}),
        (201, "", {"Operation-Location": "/task", "Location": "/result"}),
        (202, "", {"Link": '</task>; rel="monitor"'}),
        (202, {"TaskMonitor": "/task"}),
        (202, {"cancel_url": "/jobs/cancel", "job": {"_links": {"self": {"href": "/task"}}}}),
        (202, {"selfLink": "https://localhost/task"}),
    ],
)
def test_a_task_is_found_and_awaited(run, server, accepted):
    server.routes = {"POST /a": accepted, "GET /task": [(200, {"status": "In Progress"}), 204], "GET /b": 200}
    run(POST + "- request: /b").succeeded()
    assert server.lines == ["POST /a", "GET /task", "GET /task", "GET /b"]


@pytest.mark.parametrize("keys", ["", "  until: done", "  expect: '{{ reply.status == 202 }}'"])
@pytest.mark.parametrize(
    "end",
    [
        (500, "disk full"),
        (200, {"state": "FAILED", "message": "disk full"}),
        (200, {"TaskState": "Exception", "Messages": [{"Message": "disk full"}]}),
        (200, {"TaskState": "Completed", "TaskStatus": "Critical", "Messages": [{"Message": "disk full"}]}),
        (200, {"done": True, "error": {"message": "disk full"}}),
    ],
)
def test_a_task_that_fails_fails_the_step(run, server, end, keys):
    server.routes = {"POST /a": ACCEPTED, "GET /task": end}
    assert "disk full" in run(POST + keys).failed("rejected")
    assert server.lines == ["POST /a", "GET /task"]


def test_a_redfish_task_is_read_once_its_monitor_has_gone(run, server):
    server.routes = {"POST /a": MONITOR, "GET /Tasks/1": (200, {"TaskState": "Killed"})}
    assert "Killed" in run(POST).failed("rejected")


def test_the_state_of_a_result_is_not_that_of_its_task(run, server):
    machine = 200, {"state": "running"}
    server.routes = {"POST /a": ACCEPTED, "GET /task": (303, "", {"Location": "/vm"}), "GET /vm": machine}
    run(POST).succeeded()
    server.routes["GET /task"] = machine
    run(POST + "  until: running").succeeded()


def test_a_deletion_has_ended_when_the_thing_is_gone(run, server):
    server.routes = {"DELETE /a": (202, "", {"Location": "/a"}), "GET /a": [(200, "deleting"), 404]}
    run("- request: {method: DELETE, path: /a}").succeeded()


@pytest.mark.parametrize("accepted", [202, ACCEPTED], ids=["no link", "not there"])
def test_a_task_that_cannot_be_followed_is_no_success(run, server, accepted):
    server.routes["POST /a"] = accepted
    done = run(POST + "  retries: 1")
    assert "was accepted" in done.failed("outcome_unknown")
    assert server.lines.count("POST /a") == 1


@pytest.mark.parametrize(
    "steps", ["- request: {method: POST, path: /a, follow: false}", POST + "- {request: /b, until: On}"]
)
def test_a_job_may_wait_in_its_own_way_or_not_at_all(run, server, steps):
    server.routes = {"POST /a": 202, "GET /b": (200, "On")}
    assert "not waited for" in run(steps).succeeded().json["steps"][0]["note"]


def test_a_job_that_polls_the_location_itself_gets_the_tasks_only_last_reply(run, server):
    server.routes = {"POST /a": ACCEPTED, "GET /task": [202, (200, "done"), 404]}
    steps = POST + "  capture: {task: '{{ reply.headers.location }}'}\n"
    run(steps + "- {request: '{{ captured.task }}', until: done}").succeeded()
    assert server.lines == ["POST /a", "GET /task", "GET /task"]


@pytest.mark.parametrize(("capture", "value"), [("headers.location", "/task"), ("json.file", "b.tgz")])
def test_a_capture_is_taken_from_the_reply_that_has_it(run, server, capture, value):
    server.routes = {"POST /a": ACCEPTED, "GET /task": (200, {"file": "b.tgz"})}
    done = run(
        POST + f"  capture: {{x: '{{{{ reply.{capture} }}}}'}}", job="outputs: {x: '{{ captured.x }}'}"
    )
    assert done.succeeded().json["outputs"] == {"x": value}


@pytest.mark.parametrize("reply", [ACCEPTED, (200, "running")])
def test_a_rerun_does_not_begin_again_what_has_not_ended(run, server, reply):
    server.routes = {"POST /a": reply, "GET /task": 202}
    steps = POST + "  until: done\n  timeout: 0.5s"
    first = run(steps)
    assert first.statuses == ["outcome_unknown"]
    run(steps, memory=apply_events(Checkpoint(), first.events)).failed("outcome_unknown")
    assert server.lines.count("POST /a") == 1
