"""Real Ansible in the image that `--with ansible-core --apt openssh-client` makes, against real OpenSSH."""

from pathlib import Path

import pytest
import yaml

from bootstrapper._shared.paths import shipped
from tests.lab import images
from tests.lab.frr import make_key

pytestmark = [pytest.mark.vm, pytest.mark.long, pytest.mark.timeout(900)]

PLAYBOOK = """
- hosts: all
  tasks:
    - copy: {content: "{{ inputs.greeting }}", dest: ~/copied}
    - template: {src: facts.j2, dest: ~/rendered}
    - command: touch commanded
    - shell: hostname && echo ~ >/tmp/home
      delegate_to: localhost
      register: worker
    - copy: {content: "{{ worker.stdout }} {{ lookup('file', '/tmp/home') }}", dest: ~/delegated}
"""
FILES = {"site.yml": PLAYBOOK, "facts.j2": "{{ ansible_facts.user_id }}\n"}


@pytest.fixture(scope="module", autouse=True)
def image():
    """Before the others, which leave no route to a mirror."""
    return images.ansible_image()


@pytest.fixture
def job(cli):
    """The shipped job, with a playbook among its files."""
    for name, text in FILES.items():
        cli.write(text, name=name)
    job = yaml.safe_load((shipped("templates") / "jobs/ansible-playbook.yaml").read_text())
    return job | {"files": list(FILES)}


@pytest.fixture
def run(cli, image, job, sshd, user):
    def run(host_key):
        inputs = {
            "address": "127.0.0.1",
            "port": sshd.port,
            "username": user.name,
            "host_key": Path(f"{host_key}.pub").read_text().strip(),
            "playbook": "site.yml",
        }
        options = [f"--input={name}={value}" for name, value in inputs.items()]
        return cli.run(yaml.safe_dump(job), options=[*options, "--on", "qemu", "--image", image])

    return run


def assert_configured(user):
    assert (user.home / "copied").read_text() == "Welcome"
    assert (user.home / "rendered").read_text() == f"{user.name}\n"
    assert (user.home / "commanded").exists()
    assert (user.home / "delegated").read_text() == "worker /root"


def test_the_shipped_job_runs_a_playbook_by_password(run, machine, sshd, user):
    assert run(machine.host_key).succeeded().json["outputs"] == {"changed": "5"}
    assert_configured(user)
    assert f"Accepted password for {user.name}" in sshd.log


def test_a_playbook_runs_by_key(run, cli, job, machine, sshd, user):
    cli.environment["HOST_KEY"] = machine.key.read_text()
    job["secrets"] = {"key": {"from": "env:HOST_KEY", "type": "text"}}
    del job["appliances"]["host"]["password"]
    job["appliances"]["host"]["private_key"] = "{{ secrets.key }}"
    step = job["steps"][0]["run"]
    inventory = step["files"]["inventory.yml"].replace("ansible_password", "ansible_private_key_file")
    step["files"]["inventory.yml"] = inventory.replace("_PASSWORD", "_PRIVATE_KEY_FILE")
    run(machine.host_key).succeeded()
    assert_configured(user)
    assert f"Accepted publickey for {user.name}" in sshd.log


def test_a_host_with_another_key_gets_no_login(run, cli, sshd, user, tmp_path):
    failed = run(make_key(tmp_path / "another"))
    failed.failed("rejected")
    assert "Host Key checking is enabled" in cli("logs", failed.json["run"]).out
    assert user.name not in sshd.log
    assert not list(user.home.iterdir())
