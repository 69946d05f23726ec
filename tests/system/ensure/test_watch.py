"""A watch whose members' job uses `ensure`: the shipped one, on real FRR, for a group in moto."""

import re

import pytest
import yaml

from bootstrapper._shared.paths import shipped
from tests.lab.fake_hooks import FakeHooks
from tests.lab.moto import MotoServer
from tests.lab.scaling_group import Group

EXAMPLES = shipped("templates") / "watch"


@pytest.fixture
def group(router, cli, tmp_path):
    """In the router's network namespace."""
    with MotoServer(tmp_path) as moto, FakeHooks(moto) as hooks:
        moto.point(cli.environment)
        cli.environment["AWS_ENDPOINT_URL_AUTO_SCALING"] = hooks.url
        yield Group(moto, hooks, size=3)


@pytest.mark.vm
def test_members_share_a_section_until_the_last_has_left(group, router, cli):
    def neighbours():
        return dict(found[::-1] for found in re.findall(r"neighbor (\S+) description (\S+)", router.saved()))

    watch = yaml.safe_load((EXAMPLES / "autoscaling.yaml").read_text())
    watch["source"]["autoscaling"] = {"group": group.name, "queue": group.url}
    watch["inputs"] |= {"router": "127.0.0.1", "port": router.ssh_port}
    file = cli.write(yaml.safe_dump(watch | {"job": str(EXAMPLES / watch["job"])}), name="watch.yaml")
    found, members = router.running(), group.members()

    cli("watch", file, "--once").succeeded()
    assert neighbours() == members

    # Whoever has joined first has made the section.
    *_, first = cli("list", "--json").json
    cli("prune", "--older-than", "0").succeeded()
    for leaving in ([first["member"]], set(members) - {first["member"]}):
        for member in leaving:
            group.fire("leave", member)
            group.scaling.terminate_instance_in_auto_scaling_group(
                InstanceId=member, ShouldDecrementDesiredCapacity=True
            )
            del members[member]
        cli("watch", file, "--once").succeeded()
        assert neighbours() == members
    assert router.running() == found
    assert "router bgp" not in router.saved()
