"""A later run refuses another host key or certificate, before it sends a password."""

import re
import shlex

import pytest

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.watch.member_jobs import _forget_machines
from bootstrapper._control.watch.source import Member
from tests.lab.http_server import Certificate, Server

pytestmark = pytest.mark.in_process

JOB = """\
version: 1
timeout: 60s
secrets: {ssh: env:ROUTER_PASSWORD}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.ssh }}"}
steps:
  - run: show version
"""


@pytest.fixture(autouse=True)
def address(cli, router):
    cli.environment["ADDRESS"] = "127.0.0.1"


def replace_keys(router):
    router.new_host_keys()
    router.start_sshd()


def advice_in(reason):
    return shlex.split(re.search("bootstrapper (forget .*)", reason)[1])


def test_another_key_gets_no_password_until_it_is_forgotten(cli, router):
    cli.run(JOB, options=["--check"]).succeeded()
    cli("prune", "--older-than", "0").succeeded()
    replace_keys(router)
    other_job = JOB.replace("version: 1", "version: 1\nname: other").replace("127.0.0.1", "localhost")
    refused = cli.run(other_job)
    assert "password" not in router.sshd_log()
    assert advice_in(refused.failed("host_key_mismatch")) == ["forget", "127.0.0.1:2222"]
    cli("forget", "127.0.0.1").succeeded()
    cli("rerun", refused.json["run"]).succeeded()
    replace_keys(router)
    cli.run(JOB).failed("host_key_mismatch")


def test_a_key_in_the_job_replaces_the_recorded_one(cli, router):
    cli.run(JOB).succeeded()
    replace_keys(router)
    pin = router.host_keys["ecdsa"].with_suffix(".pub").read_text().strip()
    cli.run(JOB.replace("port:", f"host_key: {pin}, port:")).succeeded()
    cli.run(JOB).succeeded()


def test_an_address_that_only_the_worker_learns_is_checked_too(cli, router):
    cli.run(JOB).succeeded()
    replace_keys(router)
    late = JOB.replace("127.0.0.1", '"{{ captured.host }}"').replace(
        "steps:\n  - run:",
        "  finder: {driver: script}\nsteps:\n"
        "  - {appliance: finder, run: [echo, 127.0.0.1], capture: {host: '[0-9.]+'}}\n"
        "  - appliance: router\n    run:",
    )
    assert advice_in(cli.run(late).failed("host_key_mismatch")) == ["forget", "127.0.0.1:2222"]
    assert "password" not in router.sshd_log()


def test_a_secret_address_is_recorded_by_its_reference(cli, router):
    secret = JOB.replace("127.0.0.1", '"{{ secrets.address }}"').replace(
        "{ssh:", "{address: env:ADDRESS, ssh:"
    )
    cli.run(secret).succeeded()
    replace_keys(router)
    reason = cli.run(secret).failed("host_key_mismatch")
    assert "127.0.0.1" not in cli.everything_written()
    cli(*advice_in(reason)).succeeded()
    cli.run(secret).succeeded()


def test_a_member_that_joins_brings_its_own_key_and_one_that_leaves_keeps_its_own(cli, router):
    job = JOB.replace("- run: show version", "- {run: show version, actions: [CREATE, DELETE]}")
    cli.run(job, options=["--member", "w:a"]).succeeded()
    replace_keys(router)
    _forget_machines(Ledger(cli.home), Member("b", "b", "127.0.0.1"))
    cli.run(job, options=["--member", "w:b"]).succeeded()
    cli.run(job, options=["--member", "w:a", "--action", "delete"]).failed("host_key_mismatch")
    cli.run(job, options=["--member", "w:b", "--action", "delete"]).succeeded()


def test_a_first_seen_certificate_is_kept_apart_from_the_ssh_key(cli, tmp_path):
    with Server(Certificate(tmp_path, "first")) as server:
        server.routes["GET /"] = 200
        job = f"""\
            version: 1
            appliances: {{api: {{driver: http, host: 127.0.0.1, port: {server.port}, host_key: first_seen}}}}
            steps: [request: /]
        """
        cli.run(JOB).succeeded()
        cli.run(job).succeeded()
        server.show(Certificate(tmp_path, "second"))
        cli(*advice_in(cli.run(job).failed("host_key_mismatch"))).succeeded()
        assert server.lines == ["GET /"]
        cli.run(job).succeeded()
