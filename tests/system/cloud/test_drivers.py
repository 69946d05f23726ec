"""A driver that the image does not have travels through both resources, and files through the plugin."""

import random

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


@pytest.mark.long
def test_a_changed_file_is_an_update_and_a_delete_has_the_stored_files(tenant, fake):
    step = """- {run: "{% include 'parts/say.j2' %}", actions: [CREATE, UPDATE, DELETE]}"""
    job = fake.job(head="files: [parts/*]"), step
    # Too large for user-data.
    noise = random.Random(1).randbytes(30_000).hex()

    def stack_with(word):
        given = {"parts/say.j2": {"get_file": "say.j2"}, "parts/noise": noise}
        text = "\ufeff" + word + " {{ action }} {{ files['parts/noise'] | length }}\r\n"
        return {"resources": {"job": job_resource(*job, files=given)}, "files": {"say.j2": text}}

    with pytest.raises(AssertionError, match="matches no file"):
        tenant.stack({"job": job_resource(*job, files={"say.j2": "x"})})
    stack = tenant.stack(**stack_with("first"))
    stack.ends("CREATE_COMPLETE")
    stack.update(**stack_with("second")).ends("UPDATE_COMPLETE")
    stack.delete().ends("DELETE_COMPLETE")
    said = [command for command in fake.commands if command.endswith("60000")]
    assert said == ["first CREATE 60000", "second UPDATE 60000", "second DELETE 60000"]
