"""What a worker's credential can do, and where a secret's value is never found."""

import base64
import json
import os
import random
import secrets
import threading

import pytest

from bootstrapper._shared.protocol.events import Finished
from bootstrapper._shared.protocol.signals import Signal, sign
from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import job_resource
from tests.system.cloud.thief import call, log_in

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(600)]


def held(fake, command):
    """Keeps the appliance from answering `command` until the event is set."""
    release = threading.Event()
    fake.on(command, lambda line: release.wait(300))
    return release


def test_the_credential_reads_this_runs_copy_alone_and_ends_with_the_run(tenant, fake):
    planted = f"Pl4nted{secrets.token_hex(8)}"
    (name, href), (_, other) = tenant.store(planted), tenant.store("another")
    release = held(fake, "key")
    steps = "- run: key {{ secrets.s }}\n- run: bad {{ secrets.s }}"
    fake.on("bad", f"% Unknown command: bad {planted}")
    stack = tenant.stack({"job": job_resource(fake.job(head=f"secrets: {{s: 'barbican:{name}'}}"), steps)})
    wait_until(lambda: fake.commands == [f"key {planted}"], 60)

    server = tenant.worker()
    order, console = tenant.order(server), tenant.console(server)
    token = log_in(order["handover"]["options"]).headers["X-Subject-Token"]
    assert call("GET", order["handover"]["url"], token).status_code == 200
    compute, heat = (tenant.connection.endpoint_for(service) for service in ("compute", "orchestration"))
    for url in (
        f"{other}/payload",
        f"{href}/payload",
        href.rpartition("/")[0],
        f"{compute}/servers",
        heat + stack.path,
    ):
        assert call("GET", url, token).status_code == 403, url
    assert call("PUT", order["signal"]["url"].replace("job", "other"), json={}).status_code == 403
    during = control.dump_database("heat")

    release.set()
    assert "`bad [redacted]`" in stack.ends("CREATE_FAILED")
    assert log_in(order["handover"]["options"]).status_code == 401
    assert call("GET", order["handover"]["url"], token).status_code in (401, 404)
    assert not call("PUT", order["signal"]["url"], json={}).ok
    seen = [
        json.dumps(order),
        console,
        during,
        control.dump_database("heat"),
        json.dumps(stack.attributes("job")),
    ]
    seen += [*stack.events("job"), *map(control.log, ("heat-engine", "heat-api-cfn", "nova-compute"))]
    assert not any(planted in text for text in seen)
    assert order["handover"]["options"]["password"] not in during
    stack.delete().ends("DELETE_COMPLETE")


def test_a_repeated_stale_or_unsigned_signal_changes_nothing(tenant, fake):
    release = held(fake, "slow")
    stack = tenant.stack({"job": job_resource(fake.job(), "- run: slow")})
    wait_until(lambda: fake.commands, 60)
    order = tenant.order(tenant.worker())
    key = base64.b64decode(order["signing_key"])

    def receipt(body):
        return call("PUT", order["signal"]["url"], json=body).json()["metadata"].get("bootstrapper_receipt")

    assert receipt({"signal": sign(Signal(1, Finished("rejected", "a repeat")), key)}) == "stored"
    assert receipt({"signal": sign(Signal(3, Finished()), bytes(32))}) == "forged"
    assert [receipt(body) for body in ({}, {"status": "SUCCESS"}, {"signal": 1})] == [None] * 3
    assert stack.status() == "CREATE_IN_PROGRESS"
    release.set()
    stack.ends("CREATE_COMPLETE")

    release = held(fake, "slow")
    stack.update({"job": job_resource(fake.job(), "- run: slow", rerun="1")})
    wait_until(lambda: len(fake.commands) == 2, 60)
    stack.signal("job", {"signal": sign(Signal(3, Finished("rejected", "stale")), key)})
    release.set()
    stack.ends("UPDATE_COMPLETE")
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.parametrize("size", [5, pytest.param(20, marks=pytest.mark.crowd)])
@pytest.mark.long
def test_members_made_at_once_through_a_trust_share_one_secret_and_generate_one(tenant, fake, size):
    name, _ = tenant.store("shared-by-all")
    head = f"secrets: {{s: 'barbican:{name}', g: {{from: 'barbican:{name}-made', generate: true}}}}"
    member = job_resource(fake.job(head=head), "- run: key {{ secrets.s }} {{ secrets.g }}", timeout=400)
    group = {"min_size": 0, "max_size": size, "resource": member}
    policy = {"auto_scaling_group_id": {"get_resource": "group"}, "adjustment_type": "exact_capacity"}
    stack = tenant.stack(
        {
            "group": {"type": "OS::Heat::AutoScalingGroup", "properties": group},
            "grow": {"type": "OS::Heat::ScalingPolicy", "properties": {**policy, "scaling_adjustment": size}},
        }
    )
    stack.ends("CREATE_COMPLETE")
    assert call("POST", stack.attributes("grow")["alarm_url"], json={}).ok
    wait_until(lambda: len(fake.commands) == size, 400, 0.5)
    wait_until(
        lambda: any(event.startswith("Unknown") or "alarm" in event for event in stack.events("grow")), 200, 2
    )
    [made] = tenant.stored(f"{name}-made")
    assert fake.commands == [f"key shared-by-all {made}"] * size
    assert tenant.leftovers() == {}
    stack.delete().ends("DELETE_COMPLETE")


def test_secrets_are_rotated_and_captured_in_barbican(tenant, fake):
    name, _ = tenant.store("the-first-password")
    tenant.store("a near namesake", name=name.upper())
    device = {"password": "the-first-password"}

    def read_login(line):
        while line.ask("Password: ") != device["password"]:
            pass

    fake.greet = read_login
    fake.on("password", lambda line: device.update(password=fake.commands[-1].split()[1]))
    fake.on("token", lambda line: line.send(f"token {device.setdefault('token', secrets.token_hex(12))}\n"))
    head = f"""\
secrets:
  admin: {{from: 'barbican:{name}', rotate: true}}
  api: {{from: 'barbican:{name}-api', captured: true}}"""
    steps = "- config: password {{ secrets.admin }}\n- {run: token, capture: {api: 'token (.+)'}}"
    job = fake.job('password: "{{ secrets.admin }}"', head=head), steps
    stack = tenant.stack({"job": job_resource(*job)})
    stack.ends("CREATE_COMPLETE")
    values = [device.pop("token"), device["password"]]
    stack.update({"job": job_resource(*job, rerun="again")}).ends("UPDATE_COMPLETE")

    assert len({"the-first-password", values[1], device["password"]}) == 3
    assert sorted(tenant.stored(name)) == sorted([device["password"], "a near namesake"])
    assert tenant.stored(f"{name}-api") == [device["token"]]
    assert tenant.stored(f"{name}.pending") == []
    assert [*tenant.stored(f"{name}-api.previous"), *tenant.stored(f"{name}.previous")] == values
    database = control.dump_database("heat")
    assert not any(value in database for value in (*values, *device.values()))
    stack.delete().ends("DELETE_COMPLETE")


def test_a_secret_that_is_missing_or_ambiguous_is_named_and_no_host_in_an_href_is_used(tenant, fake):
    name, href = tenant.store("one")
    tenant.store("two", name=name)
    job = fake.job(head="secrets: {s: 'env:REPLACED'}"), "- run: key {{ secrets.s }}"
    stack = tenant.stack({"job": job_resource(*job, secrets={"s": "barbican:absent"})})
    assert "secret_unavailable: secret 's' (barbican:absent): it does not exist" in stack.ends(
        "CREATE_FAILED"
    )
    stack.update({"job": job_resource(*job, secrets={"s": f"barbican:{name}"})})
    assert "2 secrets have this name" in stack.ends("UPDATE_FAILED")
    elsewhere = f"http://{fake.address}:{fake.port}/v1/secrets/{href.rpartition('/')[2]}"
    stack.update({"job": job_resource(*job, secrets={"s": elsewhere})}).ends("UPDATE_COMPLETE")
    assert (fake.commands, len(fake.lines)) == (["key one"], 1)
    stack.delete().ends("DELETE_COMPLETE")


def test_an_order_too_large_for_user_data_runs(tenant, fake):
    noise = random.Random(1)
    lines = [f"remark {base64.b32encode(noise.randbytes(120)).decode()}" for _ in range(2000)]
    text = fake.job() + "- config: |\n" + "".join(f"   {line}\n" for line in lines)
    assert len(text) > 400_000
    stack = tenant.stack({"job": job_resource(text)})
    stack.ends("CREATE_COMPLETE")
    assert fake.commands == lines
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.long
def test_a_job_that_outlasts_every_token_still_signals_and_is_cleaned_up(tenant, fake):
    control.set_token_lifetime(25)
    try:
        fresh = type(tenant)()
        release = held(fake, "slow")
        stack = fresh.stack({"job": job_resource(fake.job(), "- run: slow")})
        wait_until(lambda: fake.commands, 60)
        token = control.connect().auth_token
        identity = os.environ["OS_AUTH_URL"].removesuffix("/v3") + "/v3/auth/catalog"
        wait_until(lambda: call("GET", identity, token).status_code == 401, 60, 1)
        release.set()
        stack.ends("CREATE_COMPLETE")
    finally:
        control.set_token_lifetime()
    stack.delete().ends("DELETE_COMPLETE")
