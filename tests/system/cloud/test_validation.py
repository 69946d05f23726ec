"""What Heat refuses in a preview, what it must not, and stacks whose workers cannot be launched."""

import io

import pytest

from tests.lab.openstack import control, layout
from tests.system.cloud.tenant import Stack, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

JOB = """\
version: 1
inputs: {name: string, vlan: {type: number, default: 1}}
secrets: {pin: 'barbican:pin'}
appliances: {box: {driver: frr, host: 127.0.0.1, username: u, password: '{{ secrets.pin }}'}}
steps: [{run: x}]
"""
STEPS = "- run: add\n- {run: remove, actions: DELETE}"
LATER = {"get_attr": ["later", "value"]}
MEMBER = {
    "heat_template_version": "2018-08-31",
    "parameters": {"name": {"type": "string"}},
    "resources": {"net": {"type": "OS::Neutron::Net", "properties": {"name": {"get_param": "name"}}}},
}


def value(text):
    return {"type": "OS::Heat::Value", "properties": {"value": text}}


def job(**properties):
    return job_resource(JOB, **{"input_values": {"name": "a"}} | properties)


def preview(tenant, resources):
    """The complaint, if there is one."""
    stack = Stack(tenant)
    body = stack._body({"later": value("x"), **resources}, files={"member.yaml": str(MEMBER)})
    response = stack.heat.post("/stacks/preview", json={"stack_name": stack.name, **body}, raise_exc=False)
    return "" if response.ok else response.json()["error"]["message"]


def test_a_preview_names_each_mistake(tenant):
    private = {"network": "private"}
    for properties, words in [
        ({"input_values": {}}, "input 'name' is missing"),
        ({"input_values": {"vlan": LATER}}, "input 'name' is missing"),
        ({"input_values": {"name": "a", "vlan": "ten"}}, "input 'vlan'"),
        ({"input_values": {"name": LATER, "vlan": "ten"}}, "input 'vlan'"),
        ({"input_values": {}, "each": [{"name": "a"}, {"vlan": 2}]}, "row 2: input 'name' is missing"),
        ({"input_values": {"name": LATER}, "secrets": {"pin": "in clear"}}, "must be a Barbican secret"),
        ({"image": "absent", "networks": [{"network": LATER}]}, "no image 'absent'"),
        ({"flavor": "absent"}, "no flavor 'absent'"),
        ({"networks": [{"network": LATER}, {"network": "absent"}]}, "no network 'absent'"),
        ({"networks": [{"port": "absent"}]}, "no port 'absent'"),
        ({"security_groups": [LATER, "absent"]}, "no security group 'absent'"),
        ({"networks": [{"subnet": "absent"}]}, "no subnet 'absent'"),
        ({"networks": [{"subnet": "private", "port": "p"}]}, "takes no 'subnet'"),
        ({"availability_zone": "absent"}, "no availability zone 'absent'"),
        ({"networks": [{"fixed_ip": "10.0.0.9"}]}, "gives a 'network', 'subnet' or 'port'"),
        ({"networks": [{"uuid": "1"}]}, "give the id as 'network'"),
        ({"networks": [private | {"floating_ip": LATER}]}, "takes no 'floating_ip'"),
        ({"networks": [private | {"port_extra_properties": {"mac_address": "m"}}]}, "OS::Neutron::Port"),
    ]:
        other = {"type": "OS::Neutron::Net", "properties": {"name": "other"}}
        assert words in preview(tenant, {"job": job(**properties), "other": other}), properties


def test_a_preview_takes_what_is_not_known_or_not_made_yet(tenant):
    def made(kind, **properties):
        return {"type": kind, "properties": {"name": "new", **properties}}

    joined = {"list_join": ["-", ["a", LATER]]}
    member = job(image="image-%index%", input_values={"name": LATER, "vlan": "%index%"})
    image = {"location": "http://127.0.0.1/image", "disk_format": "raw", "container_format": "bare"}
    resources = {
        "inputs": job(input_values={"name": LATER, "vlan": joined}, secrets={"pin": LATER}),
        "merged": job(input_values={"map_merge": [{"vlan": 2}, LATER]}),
        "rows": job(input_values={}, each=LATER),
        "text": job(job={"list_join": ["", ["version: ", LATER]]}),
        "unknown": job(flavor=joined, networks=[{"subnet": LATER}], availability_zone=joined),
        "reference": job(image={"get_resource": "image"}, networks=[{"network": {"get_resource": "net"}}]),
        "named": job(networks=[{"network": "new"}], security_groups=["new", "default"]),
        "existing": job(
            availability_zone="nova", config_drive=False, networks=[{"allocate_network": "none"}]
        ),
        "subnet": job(networks=[{"subnet": "private"}]),
        "uploaded": job(image="new"),
        "net": made("OS::Neutron::Net"),
        "rules": made("OS::Neutron::SecurityGroup"),
        "image": made("OS::Glance::WebImage", **image),
        "group": {"type": "OS::Heat::ResourceGroup", "properties": {"count": 2, "resource_def": member}},
    }
    assert preview(tenant, resources) == ""
    assert preview(tenant, {"nested": made("member.yaml"), "job": job(networks=[{"network": "new"}])}) == ""


def test_a_service_that_is_down_refuses_no_stack(tenant):
    with control.stopped("glance"):
        assert preview(tenant, {f"job{number}": job(image=f"absent{number}") for number in range(8)}) == ""


def test_a_stack_whose_workers_never_started_is_deleted_without_one(tenant, fake):
    mistakes = {
        "image": LATER,
        "flavor": LATER,
        "networks": [{"network": LATER}],
        "security_groups": [LATER],
        "availability_zone": LATER,
    }
    jobs = {key: job_resource(fake.job(), STEPS, **{key: given}) for key, given in mistakes.items()}
    stack = tenant.stack({"later": value("absent"), **jobs})
    assert "launch_failed" in stack.ends("CREATE_FAILED")
    stack.delete().ends("DELETE_COMPLETE")
    assert fake.lines == []


def test_an_update_that_cannot_launch_workers_does_not_spoil_the_delete(tenant, fake):
    def resources(**properties):
        steps = f"{STEPS}\n- {{run: change, actions: UPDATE}}"
        return {"later": value("absent"), "job": job_resource(fake.job(), steps, **properties)}

    stack = tenant.stack(resources())
    stack.ends("CREATE_COMPLETE")
    with pytest.raises(AssertionError, match="no image 'absent'"):
        stack.update(resources(image="absent"))
    assert "no image 'absent'" in stack.update(resources(image=LATER)).ends("UPDATE_FAILED")
    # The flavor exists, but is more than the quota.
    huge = tenant.admin.compute.create_flavor(name=stack.name, ram=10**7, vcpus=1, disk=1)
    assert "launch_failed" in stack.update(resources(flavor=huge.id, rerun="1")).ends("UPDATE_FAILED")
    stack.delete().ends("DELETE_COMPLETE")
    tenant.admin.compute.delete_flavor(huge)
    assert fake.commands == ["add", "remove"]


def test_a_delete_that_is_owed_waits_for_its_image_to_come_back(tenant, fake):
    def upload():
        fields = {"disk_format": "raw", "container_format": "bare", "os_distro": layout.PROCESS_DISTRO}
        return tenant.connection.image.create_image("removed", data=io.BytesIO(bytes(1024)), **fields)

    image = upload()
    placement = {"image": "removed", "networks": [{"subnet": "private"}]}
    resources = {"job": job_resource(fake.job(), STEPS, **placement)}
    stack = tenant.stack(resources)
    stack.ends("CREATE_COMPLETE")
    tenant.connection.image.delete_image(image)
    resources["job"]["properties"]["timeout"] = 200
    stack.update(resources).ends("UPDATE_COMPLETE")
    reason = stack.delete().ends("DELETE_FAILED")
    assert "no image 'removed'" in reason
    assert '{"on_delete_failure": "continue"}' in reason
    image = upload()
    stack.delete().ends("DELETE_COMPLETE")
    tenant.connection.image.delete_image(image)
    assert fake.commands == ["add", "remove"]
