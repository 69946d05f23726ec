"""A job's relative paths start at its folder."""

import pytest

from tests.lab.http_server import Certificate, Server

HEAD = "secrets: {key: {from: 'file:key', generate: true}}"
STEP = "- run: say {{ secrets.key }}"


@pytest.fixture
def site(cli):
    (cli.folder / "site").mkdir()
    return cli.folder / "site"


def test_a_job_has_one_secret_also_through_a_link_and_in_a_rerun(cli, fake, site):
    (cli.folder / "link.yaml").symlink_to(cli.write(fake.job(head=HEAD), STEP, name="site/job.yaml"))
    run = cli("run", "link.yaml", "--json").succeeded().json["run"]
    assert not (cli.folder / "key").exists()
    (cli.folder / "key").write_text("a stray one")
    cli("rerun", run, "--from-start").succeeded()
    assert fake.commands == [f"say {(site / 'key').read_text()}"] * 2
    moved = cli("rerun", run, "--json", "--job", cli.write(fake.job(head=HEAD), STEP))
    assert f"there is {site / 'key'}" in moved.failed("invalid_job", 2)


@pytest.mark.parametrize("command", ["run", "validate"])
def test_a_secret_in_the_current_folder_is_not_passed_by(cli, fake, site, command):
    (cli.folder / "key").write_text("the one in force")
    job = cli.write(fake.job(head=HEAD), STEP, name="site/job.yaml")
    reason = cli(command, job, "--json").failed("invalid_job", 2)
    assert all(str(folder / "key") in reason for folder in (site, cli.folder))
    assert not fake.commands
    assert not (site / "key").exists()


@pytest.mark.vm
def test_a_certificate_and_a_program_are_found_beside_the_job(cli, site):
    certificate = Certificate(site, "ca")
    (site / "tool").write_text("#!/bin/sh\necho found\n")
    (site / "tool").chmod(0o755)
    with Server(certificate) as server:
        server.routes["GET /"] = 200
        text = f"""\
            version: 1
            appliances:
              api: {{driver: http, host: 127.0.0.1, port: {server.port}, ca_cert: ca.crt}}
              here: {{driver: script}}
            steps:
              - {{request: {{path: /}}, appliance: api}}
              - {{run: ./tool, expect: found, appliance: here}}
        """
        cli("run", cli.write(text, name="site/job.yaml")).succeeded()
    Certificate(cli.folder, "ca")
    assert "'ca_cert' of api" in cli("run", "site/job.yaml", "--json").failed("invalid_job", 2)
