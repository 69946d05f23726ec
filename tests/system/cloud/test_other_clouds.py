"""Clouds that are set up otherwise than the lab: their CAs, endpoints, policies and users."""

import json
import secrets
import ssl
from contextlib import ExitStack, contextmanager
from pathlib import Path

import certifi
import openstack
import pytest
import requests

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.launchers.openstack.probes import probe_handover, probe_reader
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.protocol.portable import decode_grant
from tests.lab.authorities import Authority
from tests.lab.openstack import configuration, control, faults, layout
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, Tenant, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(600)]

ON = ("--on", "openstack", "--image", PROCESS)
KEYSTONE = layout.url("keystone", "/v3")


@contextmanager
def configured(project, service, sections, without=None):
    file = configuration.path(project)
    before = file.read_text()
    try:
        file.write_text("".join(line for line in before.splitlines(True) if line.split(" ")[0] != without))
        configuration.change(project, sections)
        control.restart(service)
        yield
    finally:
        file.write_text(before)
        control.restart(service)


@contextmanager
def endpoints_changed(tenant, types, change):
    """Yields a tenant with a new token, since Heat remembers the catalog of an old one."""
    identity = tenant.admin.identity
    services = {service.id for service in identity.services() if service.type in types}
    with ExitStack() as undo:
        for endpoint in list(identity.endpoints()):
            if endpoint.service_id in services and (fields := change(endpoint)):
                undo.callback(identity.update_endpoint, endpoint.id, url=endpoint.url, is_enabled=True)
                identity.update_endpoint(endpoint.id, **fields)
        yield Tenant()


def connected(auth_type, **auth):
    options = {"load_envvars": False, "load_yaml_config": False, "cacert": str(layout.CA_CERT)}
    return Cloud(openstack.connect(auth_type=auth_type, auth={"auth_url": KEYSTONE, **auth}, **options))


def refusal(probe, cloud):
    with pytest.raises(Failure) as raised:
        probe(cloud)
    return raised.value.reason


@pytest.fixture
def without_barbican(tenant):
    with endpoints_changed(tenant, ["key-manager"], lambda _: {"is_enabled": False}) as user:
        yield user


@pytest.fixture
def huge_bundle(cli):
    """The system's, with the lab's CA amid far more private ones than user-data could take."""
    strangers = [Authority(f"stranger {number}").pem for number in range(200)]
    system = Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_text()
    bundle = cli.folder / "bundle.pem"
    bundle.write_text("".join([system, *strangers[:100], layout.CA_CERT.read_text(), *strangers[100:]]))
    return str(bundle)


def test_a_huge_bundle_puts_one_ca_into_user_data(tenant, cli, fake, release, huge_bundle):
    cli.environment["OS_CACERT"] = huge_bundle
    running = cli.start("run", cli.write(fake.job(), "- run: slow"), *ON)
    wait_until(lambda: fake.commands or running.poll() is not None, 120)
    order = tenant.order(tenant.worker())
    release.set()
    cli.finish(running).succeeded()
    assert json.dumps(order).count("BEGIN CERTIFICATE") == 1
    assert order["signal"]["options"]["ca"] == layout.CA_CERT.read_text()


def test_a_grant_has_the_one_ca_of_a_bundle_that_requests_was_given(cli, fake, huge_bundle):
    del cli.environment["OS_CACERT"]
    cli.environment["REQUESTS_CA_BUNDLE"] = huge_bundle
    printed = cli("grant", cli.write(fake.job(), "- run: x")).succeeded().out
    assert decode_grant(printed).options == {"ca": layout.CA_CERT.read_text()}


def test_the_plugin_goes_by_heats_client_sections_and_the_worker_by_public_endpoints(
    tenant, cli, fake, release, huge_bundle
):
    def under_prefix(endpoint):
        root = "/".join(endpoint.url.split("/")[:3])
        return endpoint.interface == "internal" and {"url": endpoint.url.replace(root, f"{root}/internal")}

    wrong = cli.folder / "wrong.pem"
    wrong.write_text(Authority("wrong").pem)
    sections = {
        f"clients_{name}": {"ca_file": huge_bundle} for name in ("keystone", "nova", "neutron", "heat")
    }
    sections["clients"] = {"endpoint_type": "internalURL", "ca_file": wrong}
    sections["clients_glance"] = {"endpoint_type": "publicURL", "ca_file": huge_bundle}
    sections["clients_barbican"] = {"insecure": True}
    types = ("identity", "compute", "image", "network", "key-manager", "cloudformation")
    engine = configured("heat", "heat-engine", sections, without="heat_waitcondition_server_url")
    with engine, endpoints_changed(tenant, types, under_prefix) as user:
        with faults.injected() as asked:
            stack = user.stack({"job": job_resource(fake.job(), "- {run: slow, actions: CREATE}")})
            wait_until(lambda: fake.commands or "FAILED" in stack.status(), 120, 0.3)
            order = user.order(user.worker())
            release.set()
            stack.ends("CREATE_COMPLETE")
        stack.delete().ends("DELETE_COMPLETE")

    # A login goes to the URL that heat.conf names.
    lines = [each.line for each in asked if not each.by_worker]
    lines = [line for line in lines if not line.endswith(("/auth/tokens", "GET /v3", "GET /v3/", "GET /"))]
    used = {(line.split()[0], " /internal/" in line) for line in lines}
    assert used == {
        ("keystone", True),
        ("barbican", True),
        ("nova-api", True),
        ("neutron", True),
        ("glance", False),
    }
    assert "/internal" not in json.dumps(order)
    assert order["signal"]["options"] == {"ca": layout.CA_CERT.read_text()}
    assert order["handover"]["options"]["insecure"] == "true"


def test_without_barbican_a_job_with_no_secrets_is_created_updated_and_deleted(without_barbican, fake):
    def job(number):
        steps = "- ensure: ip route 10.{{ inputs.n }}.0.0/16 blackhole"
        head = "name: route\ninputs: {n: number}"
        return {"job": job_resource(fake.job(head=head), steps, input_values={"n": number})}

    fake.on("no ip route", lambda line: fake.configuration.remove(fake.commands[-1].removeprefix("no ")))
    fake.configuration.append("hostname fake")
    stack = without_barbican.stack(job(1))
    stack.ends("CREATE_COMPLETE")
    assert fake.configuration == ["hostname fake", "ip route 10.1.0.0/16 blackhole"]
    stack.update(job(2)).ends("UPDATE_COMPLETE")
    assert fake.configuration == ["hostname fake", "ip route 10.2.0.0/16 blackhole"]
    stack.delete().ends("DELETE_COMPLETE")
    assert fake.configuration == ["hostname fake"]


@pytest.mark.parametrize(
    ("secret", "step"),
    [
        ("'barbican:s'", "run: '{{ secrets.s }}'"),
        ("{from: 'barbican:s', captured: true}", "{run: x, capture: {s: .+}}"),
    ],
    ids=["read", "captured"],
)
def test_without_barbican_a_job_with_a_secret_launches_nothing(without_barbican, fake, secret, step):
    before = control.sql("SELECT COUNT(*) FROM nova.instances")
    job = fake.job(head=f"secrets: {{s: {secret}}}"), f"- {step}\n- {{run: undo, actions: DELETE}}"
    resource = job_resource(*job)
    with pytest.raises(AssertionError, match=r"the job has secrets.*\(Barbican\)"):
        without_barbican.stack({"job": resource})
    # A text from another resource is not there to be validated.
    text = {"type": "OS::Heat::Value", "properties": {"value": resource["properties"]["job"]}}
    resource["properties"]["job"] = {"get_attr": ["text", "value"]}
    stack = without_barbican.stack({"text": text, "job": resource})
    assert "no public key-manager service (Barbican)" in stack.ends("CREATE_FAILED")
    stack.delete().ends("DELETE_COMPLETE")
    assert control.sql("SELECT COUNT(*) FROM nova.instances") == before
    assert "key-manager service (Barbican)" in refusal(probe_handover, Cloud(without_barbican.connection))


def test_a_barbican_without_its_service_type_is_named_before_a_worker_is_launched(tenant, cli, fake):
    before = control.sql("SELECT COUNT(*) FROM nova.instances")
    with configured("barbican", "barbican", {}, without="service_type"):
        probe_handover(Cloud(tenant.connection))
        assert "service_type = key-manager" in refusal(probe_reader, Cloud(tenant.connection))
        assert "service_type = key-manager" in cli.run(fake.job(), "- run: x", options=ON).failed(
            "launch_failed"
        )
    assert control.sql("SELECT COUNT(*) FROM nova.instances") == before


def test_barbicans_older_policy_wants_creator_except_of_a_stack_with_no_secrets(tenant, fake):
    identity, project = tenant.admin.identity, tenant.connection.current_project_id
    with ExitStack() as undo:
        role = identity.create_role(name="creator")
        undo.callback(identity.delete_role, role)
        user = identity.create_user(name="creator", password=layout.PASSWORD, domain_id="default")
        undo.callback(identity.delete_user, user)
        identity.assign_project_role_to_user(project, user, role)
        older = {"oslo_policy": {"enforce_new_defaults": False}}
        undo.enter_context(configured("barbican", "barbican", older))

        assert "ask for the role 'creator'" in refusal(probe_handover, Cloud(tenant.connection))
        probe_reader(connected("password", user_id=user.id, password=layout.PASSWORD, project_id=project))
        stack = tenant.stack({"job": job_resource(fake.job(), "- {run: x, actions: CREATE}")})
        stack.ends("CREATE_COMPLETE")
        stack.delete().ends("DELETE_COMPLETE")
    assert fake.commands == ["x"]


def test_only_a_restricted_application_credential_is_blamed_for_being_one(tenant):
    identity, user = tenant.connection.identity, tenant.connection.current_user_id
    clouds = {}
    with ExitStack() as undo:
        for unrestricted in (False, True):
            made = identity.create_application_credential(
                user, f"mine-{unrestricted}", unrestricted=unrestricted
            )
            undo.callback(identity.delete_application_credential, user, made)
            login = {"application_credential_id": made.id, "application_credential_secret": made.secret}
            clouds[unrestricted] = connected("v3applicationcredential", **login)
        assert "a restricted application credential" in refusal(probe_reader, clouds[False])
        probe_reader(clouds[True])

    policy = layout.ETC / "keystone-policy.yaml"
    policy.write_text('"identity:create_application_credential": "!"')
    with configured("keystone", "keystone", {"oslo_policy": {"policy_file": policy}}):
        reason = refusal(probe_reader, Cloud(tenant.connection))
    assert "not authorized to perform the requested action: identity:create_application_credential" in reason


def test_a_federated_user_needs_member_as_a_role_of_their_own(tenant):
    """The identity provider is a fake: Keystone takes a header for its assertion."""
    identity, project = tenant.admin.identity, tenant.connection.current_project_id
    name = f"idp-{secrets.token_hex(4)}"
    with ExitStack() as undo:
        group = identity.create_group(name=name, domain_id="default")
        undo.callback(identity.delete_group, group)
        extra = identity.create_role(name=name)
        undo.callback(identity.delete_role, extra)
        member = identity.find_role("member")
        for role in (member, extra):
            identity.assign_project_role_to_group(project, group, role)
        local = [{"user": {"name": "{0}"}}, {"group": {"id": group.id}}]
        identity.create_mapping(id=name, rules=[{"local": local, "remote": [{"type": "HTTP_X_LAB_USER"}]}])
        undo.callback(identity.delete_mapping, name)
        identity.create_identity_provider(id=name, is_enabled=True, domain_id="default")
        undo.callback(identity.delete_identity_provider, name)
        identity.create_federation_protocol(name, id="mapped", mapping_id=name)
        url = f"{KEYSTONE}/OS-FEDERATION/identity_providers/{name}/protocols/mapped/auth"

        def log_in():
            answer = requests.post(url, headers={"X-Lab-User": name}, verify=layout.CA_CERT, timeout=60)
            return connected("v3token", token=answer.headers["X-Subject-Token"], project_id=project)

        cloud = log_in()
        probe_handover(cloud)
        assert "only from a federated group" in refusal(probe_reader, cloud)
        identity.assign_project_role_to_user(project, cloud.log_in().user_id, member)
        probe_reader(log_in())
