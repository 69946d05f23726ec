"""The lab itself: python -m tests.lab.openstack pytest tests/lab/openstack"""

import base64
import json
import os
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from keystoneauth1 import session
from keystoneauth1.identity import v3

from tests.lab import parts
from tests.lab.openstack import control, layout
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.cloud


@pytest.fixture(scope="module", autouse=True)
def cloud():
    if "LAB_DIR" not in os.environ:
        parts.missing("needs the OpenStack lab: make test-cloud")
    with control.connect() as connection:
        yield connection


@pytest.fixture
def boot(cloud):
    servers = []

    def boot(script, networks="auto"):
        server = cloud.compute.create_server(
            name="guest",
            image_id=cloud.image.find_image("bootstrapper-process", ignore_missing=False).id,
            flavor_id=cloud.compute.find_flavor("worker", ignore_missing=False).id,
            networks=networks,
            user_data=base64.b64encode(f"#!/bin/sh\n{script}\n".encode()).decode(),
        )
        servers.append(server)
        return server

    yield boot
    for server in servers:
        cloud.compute.delete_server(server)
    for server in servers:
        cloud.compute.wait_for_delete(server, interval=0.2, wait=30)
        assert not (layout.GUESTS / server.id).exists()


@pytest.fixture
def fetch_greeting():
    """A shell command that prints what a server on the lab's address says."""

    class Greeter(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"hello from the lab")

    with ThreadingHTTPServer((os.environ["LAB_ADDRESS"], 0), Greeter) as server:
        threading.Thread(target=server.serve_forever).start()
        address = "http://{}:{}".format(*server.server_address)
        yield f"python3 -c 'import urllib.request as r; print(r.urlopen(\"{address}\", timeout=20).read())'"
        server.shutdown()


def console_with(cloud, server, words):
    cloud.compute.wait_for_server(server, interval=0.3, wait=30)
    wait_until(lambda: words in cloud.compute.get_server_console_output(server)["output"])
    return cloud.compute.get_server_console_output(server)["output"]


def test_there_is_no_route_out():
    routes = json.loads(subprocess.check_output(["ip", "-json", "route"]))
    assert [(route["dst"], route["dev"]) for route in routes] == [("172.24.4.0/24", "br-ex")]
    ports = subprocess.check_output(["ovs-vsctl", "list-ports", "br-ex"], text=True).split()
    assert [port.partition("-")[0] for port in ports] == ["patch"]


def test_the_command_line_client_logs_in_as_a_member():
    for listing in (["stack", "list"], ["secret", "list"]):
        subprocess.run(["openstack", *listing], check=True)
    assert subprocess.run(["openstack", "user", "list"]).returncode != 0


def test_keystone_judges_each_of_several_requests_by_its_own_token(cloud):
    """Only a project's token may list trusts. Meanwhile a domain's grants roles, as for a worker."""
    login = v3.Password(
        os.environ["OS_AUTH_URL"],
        username="heat_domain_admin",
        password=layout.PASSWORD,
        user_domain_name="heat",
        domain_name="heat",
    )
    admin = session.Session(login, verify=os.environ["OS_CACERT"])
    access = login.get_access(admin)
    own_role = f"/domains/{access.domain_id}/users/{access.user_id}/roles/{access.role_ids[0]}"
    trusts = f"/OS-TRUST/trusts?trustor_user_id={cloud.current_user_id}"

    def statuses(client, method, path):
        address = layout.url("keystone", f"/v3{path}")
        return {client.request(address, method, raise_exc=False).status_code for _ in range(30)}

    with ThreadPoolExecutor() as pool:
        grants = pool.submit(statuses, admin, "PUT", own_role)
        lists = [pool.submit(statuses, client, "GET", trusts) for client in (cloud.session, admin) * 2]
    assert grants.result() == {204}
    assert [each.result() for each in lists] == [{200}, {403}] * 2


def test_the_image_with_ansible_is_there(cloud):
    image = cloud.image.find_image("bootstrapper-ansible", ignore_missing=False)
    assert image.status == "active"
    assert image.size > cloud.image.find_image("bootstrapper-worker").size


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_image_with_salt_comes_when_a_test_asks(cloud):
    assert cloud.image.find_image(control.upload_salt_image(), ignore_missing=False).status == "active"


SIGNAL = """#!/bin/sh
python3 - <<'END'
import ssl, urllib.request
body = b'{"Status": "SUCCESS", "Reason": "done", "UniqueId": "1", "Data": "hello"}'
# A body sent as a form, which is the default, would count in the signature.
request = urllib.request.Request("URL", body, {"Content-Type": "application/json"}, method="PUT")
urllib.request.urlopen(request, context=ssl.create_default_context(cadata='''AUTHORITY'''))
END
"""


def test_a_guest_signals_a_wait_condition_after_the_engine_was_killed(cloud):
    control.restart("heat-engine")
    values = {"URL": {"get_resource": "handle"}, "AUTHORITY": layout.CA_CERT.read_text()}
    server = {
        "image": "bootstrapper-process",
        "flavor": "worker",
        "networks": [{"network": "private"}],
        "user_data_format": "RAW",
        "user_data": {"str_replace": {"template": SIGNAL + "sleep infinity", "params": values}},
    }
    wait = {"Handle": {"get_resource": "handle"}, "Timeout": 60}
    template = {
        "heat_template_version": "2021-04-16",
        "resources": {
            "handle": {"type": "AWS::CloudFormation::WaitConditionHandle"},
            "wait": {"type": "AWS::CloudFormation::WaitCondition", "properties": wait},
            "server": {"type": "OS::Nova::Server", "properties": server},
        },
        "outputs": {"data": {"value": {"get_attr": ["wait", "Data"]}}},
    }
    heat = cloud.orchestration
    stack = heat.create_stack(name=f"signal-{uuid.uuid4()}", template=template)
    try:
        heat.wait_for_status(stack, "CREATE_COMPLETE", ["CREATE_FAILED"], interval=0.3, wait=70)
        assert json.loads(heat.get_stack(stack.id).outputs[0]["output_value"]) == {"1": "hello"}
        assert stack.id in control.dump_database("heat")
    finally:
        heat.delete_stack(stack)
        heat.wait_for_delete(stack, interval=0.3, wait=40)


def test_only_a_guest_with_a_network_reaches_the_lab(cloud, boot, fetch_greeting):
    script = f"{fetch_greeting}; echo ended; sleep infinity"
    connected, alone = boot(script), boot(script, networks="none")
    assert "hello from the lab" in console_with(cloud, connected, "ended")
    assert "Network is unreachable" in console_with(cloud, alone, "ended")


def test_a_process_guest_is_unprivileged_and_has_no_console_once_it_is_killed(cloud, boot):
    server = boot("id -un >/dev/stderr; grep CapBnd /proc/self/status; sleep infinity")
    assert console_with(cloud, server, "CapBnd").split() == ["nobody", "CapBnd:", "0000000000000004"]
    control.kill_guest(server.id)
    cloud.compute.wait_for_server(server, status="SHUTOFF", interval=0.3, wait=30)
    assert (
        cloud.compute.post(f"/servers/{server.id}/action", json={"os-getConsoleOutput": {}}).status_code
        == 404
    )


def test_access_rules_hold_a_credential_to_one_secret(cloud):
    def store(payload):
        expiry = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
        body = {"payload": payload, "payload_content_type": "text/plain", "expiration": expiry}
        return cloud.key_manager.post("/secrets", json=body).json()["secret_ref"] + "/payload"

    allowed, other = store("allowed"), store("other")
    rule = {"service": "key-manager", "method": "GET", "path": allowed.removeprefix(layout.url("barbican"))}
    credential = cloud.identity.create_application_credential(
        cloud.current_user_id, name=str(uuid.uuid4()), access_rules=[rule]
    )
    login = v3.ApplicationCredential(
        os.environ["OS_AUTH_URL"],
        application_credential_id=credential.id,
        application_credential_secret=credential.secret,
    )
    token = session.Session(login, verify=os.environ["OS_CACERT"]).get_token()

    def get(address):
        return requests.get(address, headers={"X-Auth-Token": token}, verify=layout.CA_CERT, timeout=30)

    try:
        assert get(allowed).text == "allowed"
        assert get(other).status_code == 401
    finally:
        cloud.identity.delete_application_credential(cloud.current_user_id, credential)
