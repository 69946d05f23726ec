"""Real salt-ssh in the image that `--with salt --apt openssh-client` makes, against real OpenSSH."""

from pathlib import Path

import pytest

from tests.lab import images
from tests.lab.frr import make_key

pytestmark = [pytest.mark.vm, pytest.mark.long, pytest.mark.timeout(1200)]

JOB = """
version: 1
timeout: 10m
inputs:
  port: {type: number}
  username: {type: string}
  host_key: {type: string}
secrets:
  admin: env:HOST_PASSWORD
appliances:
  host: {driver: script}
steps:
  - name: state
    run:
      command: [salt-ssh, --config-dir=., --out=json, appliance, state.apply, site]
      files:
        master: |
          root_dir: /tmp/salt
          file_roots: {base: [states]}
        known_hosts: "appliance {{ inputs.host_key }}"
        roster: |
          appliance:
            host: 10.0.2.2
            port: {{ inputs.port }}
            user: {{ inputs.username }}
            passwd: "{{ secrets.admin }}"
            thin_dir: /home/{{ inputs.username }}/thin
            ssh_options: [StrictHostKeyChecking=yes, HostKeyAlias=appliance, UserKnownHostsFile=known_hosts]
        states/site.sls: |
          /home/{{ inputs.username }}/managed:
            file.managed:
              - contents: {% raw %}{{ grains.kernel }}{% endraw %}
"""


@pytest.fixture(scope="module", autouse=True)
def image():
    """Before the others, which leave no route to a mirror."""
    return images.salt_image()


@pytest.fixture
def run(cli, image, sshd, user):
    def run(host_key):
        public = Path(f"{host_key}.pub").read_text().strip()
        inputs = [f"--input=port={sshd.port}", f"--input=username={user.name}", f"--input=host_key={public}"]
        return cli.run(JOB, options=[*inputs, "--on", "qemu", "--image", image])

    return run


def test_a_state_is_applied(run, machine, user):
    run(machine.host_key).succeeded()
    assert (user.home / "managed").read_text() == "Linux\n"


def test_a_host_with_another_key_gets_no_login(run, cli, sshd, user, tmp_path):
    failed = run(make_key(tmp_path / "another"))
    failed.failed("rejected")
    assert "Host key verification failed" in cli("logs", failed.json["run"]).out
    assert user.name not in sshd.log
