"""What a user of the lab's cloud does, and an administrator's view of what is left behind."""

import base64
import gzip
import json
import re
import secrets
import textwrap

from bootstrapper._shared.paths import shipped
from tests.lab.openstack import control
from tests.lab.waiting import wait_until

PROCESS = "bootstrapper-process"
PORTABLE = shipped("templates") / "heat/portable"


def job_resource(*job, kind="Bootstrapper::Job", **properties):
    placement = {"image": PROCESS, "flavor": "worker", "networks": [{"network": "private"}]}
    text = "".join(map(textwrap.dedent, job))
    return {"type": kind, "properties": {"job": text, **placement, **properties}}


class Stack:
    def __init__(self, tenant, name=None):
        self.heat = tenant.connection.orchestration
        self.name = name or f"s{secrets.token_hex(4)}"
        self.path = f"/stacks/{self.name}"

    def call(self, method, path, **options):
        response = self.heat.request(path, method, raise_exc=False, **options)
        if response.status_code >= 500:
            # The answer does not name the cause.
            print(control.log("heat-engine")[-8000:])
        assert response.ok, response.text
        return response

    def _body(self, resources, files=None, outputs=None, **options):
        template = {"heat_template_version": "2018-08-31", "resources": resources, "outputs": outputs or {}}
        portable = {file.name: file.read_text() for file in PORTABLE.iterdir()}
        environment = {"resource_registry": {"Bootstrapper::PortableJob": "job.yaml"}}
        return {
            "template": template,
            "files": {**portable, **(files or {})},
            "environment": environment,
        } | options

    def create(self, resources, **more):
        made = self.call("POST", "/stacks", json={"stack_name": self.name, **self._body(resources, **more)})
        self.path += "/" + made.json()["stack"]["id"]
        return self

    def update(self, resources, **more):
        return self._change("PUT", self.path, json=self._body(resources, **more))

    def change_parameters(self, **parameters):
        return self._change("PATCH", self.path, json={"parameters": parameters})

    def act(self, action):
        return self._change("POST", f"{self.path}/actions", json={action: None})

    def delete(self):
        return self._change("DELETE", self.path)

    def _change(self, method, path, **options):
        """Returns once the operation has begun, so that `ends` cannot see the one before."""
        before = len(self.events(self.name))
        self.call(method, path, **options)
        wait_until(lambda: len(self.events(self.name)) > before or "DELETE_C" in self.status(), 60, 0.2)
        return self

    def show(self, **query):
        return self.call("GET", self.path, params={"resolve_outputs": False, **query}).json()["stack"]

    def status(self):
        return self.show()["stack_status"]

    def ends(self, status, timeout=90):
        """The status reason. Before a rollback, the stack is UPDATE_FAILED for a moment."""
        passing = ("IN_PROGRESS", "UPDATE_FAILED") if status.startswith("ROLLBACK") else ("IN_PROGRESS",)
        wait_until(lambda: not self.status().endswith(passing), timeout, 0.5)
        stack = self.show()
        assert stack["stack_status"] == status, stack["stack_status_reason"]
        return stack["stack_status_reason"]

    def output(self, key):
        outputs = self.show(resolve_outputs=True)["outputs"]
        return next(each["output_value"] for each in outputs if each["output_key"] == key)

    def attributes(self, resource):
        return self.call("GET", f"{self.path}/resources/{resource}").json()["resource"]["attributes"]

    def signal(self, resource, body):
        self.call("POST", f"{self.path}/resources/{resource}/signal", json=body)

    def events(self, resource):
        events = self.call("GET", f"{self.path}/events", params={"resource_name": resource}).json()["events"]
        return [event["resource_status_reason"] for event in events]


class Tenant:
    def __init__(self):
        self.connection = control.connect()
        self.admin = control.connect("admin")

    def stack(self, resources, **more):
        return Stack(self).create(resources, **more)

    def store(self, value, name=None):
        """A new Barbican secret's name and href."""
        name = name or f"secret-{secrets.token_hex(4)}"
        body = {"name": name, "payload": value, "payload_content_type": "text/plain"}
        return name, self.connection.key_manager.post("/secrets", json=body).json()["secret_ref"]

    def payload(self, href):
        return self.connection.key_manager.get(f"{href}/payload", headers={"Accept": "text/plain"}).text

    def stored(self, name):
        listed = self.connection.key_manager.get("/secrets", params={"name": name}).json()["secrets"]
        return [self.payload(each["secret_ref"]) for each in listed]

    def servers(self):
        return list(self.admin.compute.servers(all_projects=True))

    def worker(self):
        [server] = wait_until(lambda: [s for s in self.servers() if s.status == "ACTIVE" and s.tags], 60, 0.3)
        return server

    def order(self, server):
        text = re.search(r"<<'ORDER'\n(.*)\nORDER", base64.b64decode(server.user_data).decode(), re.DOTALL)[1]
        return json.loads(text if text.startswith("{") else gzip.decompress(base64.b64decode(text)))

    def console(self, server):
        return self.connection.compute.get_server_console_output(server)["output"]

    def describe(self, server):
        """Its status, and the end of its console or Nova's reason for giving none."""
        body = {"os-getConsoleOutput": {"length": 60}}
        answer = self.admin.compute.post(f"/servers/{server.id}/action", json=body, raise_exc=False)
        return f"{server.name} is {server.status}:\n{answer.json().get('output', answer.text)}"

    def leftovers(self):
        """Whatever a worker may have had, by the services' own databases."""
        queries = {
            "servers": "SELECT display_name FROM {nova}.instances WHERE deleted = 0",
            "ports": "SELECT id FROM neutron.ports WHERE device_owner NOT LIKE 'network:%'",
            "users": "SELECT name FROM keystone.local_user WHERE name LIKE 'bootstrapper-%'",
            "projects": "SELECT name FROM keystone.project WHERE name LIKE 'bootstrapper-%'",
            "credentials": "SELECT name FROM keystone.application_credential WHERE name NOT LIKE '%-grant-%'",
            "copies": "SELECT name FROM barbican.secrets WHERE NOT deleted AND name LIKE 'bootstrapper-%'",
            "acls": "SELECT id FROM barbican.secret_acls WHERE NOT deleted",
            "acl users": "SELECT user_id FROM barbican.secret_acl_users WHERE NOT deleted",
        }
        found = {what: control.sql(query.format(nova="nova")) for what, query in queries.items()}
        return {what: rows for what, rows in found.items() if rows}
