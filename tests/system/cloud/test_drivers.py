"""A driver that the image does not have travels through both resources."""

import pytest

from bootstrapper._shared.paths import shipped
from tests.system.cloud.tenant import job_resource
from tests.system.cloud.test_portable import settle

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]


@pytest.mark.long
def test_a_carried_driver_is_used_and_a_change_to_it_is_an_update(tenant, cli, fake):
    credential = cli("grant", cli.write(fake.job(), "- run: x")).succeeded().out
    job = fake.job().replace("driver: frr", "driver: acme"), '- run: "{{ action }}"'

    def stack_with(setup):
        text = (shipped("drivers") / "frr/driver.yaml").read_text().replace("terminal length 0", setup)
        drivers = {"acme": {"get_file": "driver.yaml"}}
        resources = {
            "plugin": job_resource(*job, drivers=drivers),
            "portable": job_resource(
                *job, kind="Bootstrapper::PortableJob", drivers=drivers, credential=credential
            ),
        }
        return {"resources": resources, "files": {"driver.yaml": text}}

    stack = tenant.stack(**stack_with("first"))
    stack.ends("CREATE_COMPLETE")
    assert sorted(fake.commands) == ["CREATE", "CREATE", "first", "first"]
    settle(tenant)
    stack.update(**stack_with("second")).ends("UPDATE_COMPLETE")
    assert sorted(fake.commands[4:]) == ["UPDATE", "UPDATE", "second", "second"]
    settle(tenant)
    stack.delete().ends("DELETE_COMPLETE")
