"""Before the launch, a job is refused for its own mistakes, and never for what stands in for a value."""

import pytest

from bootstrapper._control.runs.request import JobSource, RunOptions, build_request, validate
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.plan import plan_of
from bootstrapper._shared.protocol.order import Checkpoint

HEAD = """
version: 1
inputs: {given: string, hidden: {secret: true}, ca: {default: ""}}
secrets: {s: "env:S", t: {from: "env:T", type: text}}
appliances:
  box: {driver: %s, host: h, username: u, password: "{{ secrets.s }}", %s}
steps:
  - %s
"""
CAPTURES = {
    "http": "request: /a",
    "f5_bigip": "request: /a",
    "salt": "request: /a",
    "netconf": "get: <a/>",
}


def source(tmp_path, driver, step, keys=""):
    first = CAPTURES.get(driver, "run: a")
    steps = f"{{{first}, capture: {{c: .+}}}}\n  - {step}"
    (file := tmp_path / "job.yaml").write_text(HEAD % (driver, keys, steps))
    return JobSource.read(file, [])


def check_in_every_way(job):
    validate(job, {})
    request = build_request(RunOptions(job, {"given": "1", "hidden": "1"}, Action.CREATE), Checkpoint())
    assert len(plan_of(job.job, request.work)) == 2


@pytest.mark.parametrize("value", ["secrets.s", "secrets.t", "inputs.hidden", "captured.c"])
@pytest.mark.parametrize(
    ("driver", "step"),
    [
        ("linux", 'put: {path: a, base64: "@"}'),
        ("linux", 'put: {path: a, base64: "A@"}'),
        ("linux", 'put: {path: a, content: b, mode: "0@"}'),
        ("frr", "{config: {lines: a, answers: {'(@': y}}}"),
        ("http", 'request: {method: PUT, path: /a, base64: "@"}'),
        ("http", 'request: {method: PUT, path: /a, files: {f: {base64: "A@"}}}'),
        ("http", "request: {method: PUT, path: /a, body: '{\"pin\": @}'}"),
        ("http", 'request: {path: /a, accept: "@", follow: "@"}'),
        ("netconf", 'rpc: "<@/>"'),
        ("netconf", '{rpc: <a/>, unless: {rpc: {xml: "<@/>"}}}'),
        ("salt", 'enrol: {name: a, public_key: "@"}'),
    ],
)
def test_a_value_that_only_the_worker_knows_refuses_no_job(tmp_path, driver, step, value):
    check_in_every_way(source(tmp_path, driver, step.replace("@", f"{{{{ {value} }}}}")))


@pytest.mark.parametrize(
    ("driver", "step", "keys"),
    [
        ("netconf", 'rpc: "{{ secrets.t }}"', ""),
        ("cisco_ios", 'config: "banner motd ^{{ secrets.t }}"', ""),
        ("frr", "run: vlan {{ secrets.s.split(':')[1] | int }}", 'port: "{{ secrets.s }}"'),
        ("frr", "run: b", 'transport: "{{ secrets.s }}"'),
        ("http", "request: /b", 'transport: http, ca_cert: "{{ inputs.ca }}"'),
    ],
)
def test_other_valid_jobs(tmp_path, driver, step, keys):
    check_in_every_way(source(tmp_path, driver, step, keys))


@pytest.mark.parametrize(
    ("driver", "step", "keys", "words"),
    [
        ("linux", 'put: {path: a, base64: "{{ secrets.s }}", mode: 999}', "", "mode in octal"),
        ("linux", 'put: {path: a, base64: "{{ secrets.s }}", content: b}', "", "exactly one"),
        ("linux", 'put: {path: "{{ secrets.s }}", base64: "A"}', "", "not valid base64"),
        ("linux", 'put: {path: a, content: "{{ secrets.s }}"}', "transport: telnet", "transport: ssh"),
        ("paloalto_panos", 'run: "a {{ secrets.s }} ?"', "", "cannot be sent"),
        ("http", 'request: {path: /a, base64: "{{ secrets.s }}"}', "", "GET has no body"),
        ("http", "request: /b", "transport: http, ca_cert: \"{{ inputs.ca or 'x' }}\"", "no certificate"),
        (
            "http",
            '{request: /b, unless: {request: {method: POST, path: "/{{ captured.c }}"}}}',
            "",
            "only read",
        ),
        ("linux", "run: echo {{ secrets.t }} {{ 1 / 0 }}", "", "division"),
        ("netconf", 'config: "<a>{{ secrets.s }}</b>"', "", "XML"),
    ],
)
def test_a_mistake_beside_a_secret_is_still_found(tmp_path, driver, step, keys, words):
    with pytest.raises(Mistake, match=words):
        validate(source(tmp_path, driver, step, keys), {})
