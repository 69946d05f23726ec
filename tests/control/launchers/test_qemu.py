"""The main job from a real virtual machine, against real FRR, in a network with no route out."""

import hashlib
import os
import signal
import subprocess
from pathlib import Path

import pytest

from bootstrapper._shared.paths import shipped
from tests.lab import images
from tests.lab.command import is_running
from tests.lab.http_server import Server
from tests.lab.machine import Machine
from tests.lab.network import isolated_network
from tests.lab.vault import VaultServer
from tests.lab.waiting import wait_until
from tests.worker.transports.test_put_jobs import job, put

pytestmark = [pytest.mark.vm, pytest.mark.timeout(700)]

EXAMPLE = shipped("templates") / "jobs/edge-router.yaml"
ON_QEMU = ("-i", "address=127.0.0.1", "-i", "port=2222", "--on", "qemu", "--json")


@pytest.fixture(scope="module")
def worker_image():
    return images.worker_image()


@pytest.fixture(scope="module")
def cloud_init_image():
    return images.cloud_init_image()


def started_guest(cli):
    """The process id of QEMU, and the bytes of its config drive."""
    [folder] = wait_until(
        lambda: [w for w in cli.workers() if (w / "pid").exists() and (w / "pid").read_text()]
    )
    [drive] = folder.glob("*.iso")
    return cli.worker_pid(), drive.read_bytes()


def test_the_built_image_configures_the_router_and_is_deleted_with_its_disks(worker_image, cli, router):
    # The image fixture has filled this cache, so the build needs no network.
    cli.environment["XDG_CACHE_HOME"] = str(worker_image.parent)
    built = cli("image", "build").succeeded().out.strip()
    before = router.running()
    running = cli.start("run", EXAMPLE, *ON_QEMU, "--backup", "kept")
    pid, config_drive = started_guest(cli)
    result = cli.finish(running).succeeded().json

    assert [Path(each["file"]).read_text() for each in result["backups"]] == [before]
    assert result["outputs"]["release"] in router.vtysh("show version")
    assert "neighbor 198.51.100.1 remote-as 65001" in router.saved()
    assert not is_running(pid)
    assert cli.workers() == []
    assert b"bootstrapper worker" in config_drive
    Path(built).unlink()
    assert router.password not in cli.everything_written() + config_drive.decode("latin-1")


def test_the_guest_fetches_its_secret_from_vault(worker_image, cli, router, tmp_path):
    with VaultServer(tmp_path, tls=True) as vault:
        vault.put("net/edge", admin=cli.environment.pop("ROUTER_PASSWORD"))
        cli.environment |= vault.approle()
        job = cli.write(EXAMPLE.read_text().replace("env:ROUTER_PASSWORD", "vault:secret/net/edge#admin"))
        cli("run", job, *ON_QEMU, "--image", worker_image).succeeded()
    assert "router bgp 65000" in router.saved()


@pytest.mark.long
def test_the_same_user_data_works_with_stock_cloud_init(cloud_init_image, cli, router):
    cli("run", EXAMPLE, *ON_QEMU, "--image", cloud_init_image).succeeded()
    assert "neighbor 198.51.100.1 remote-as 65001" in router.saved()
    assert cli.workers() == []


@pytest.mark.parametrize("error", ["worker_lost", "cancelled", "timeout"])
def test_a_guest_is_removed_however_its_run_ends(worker_image, cli, router, error):
    job = cli.write(EXAMPLE.read_text().replace("10m", "2s" if error == "timeout" else "5h"))
    running = cli.start("run", job, *ON_QEMU, "--image", worker_image)
    pid, _ = started_guest(cli)
    if error == "cancelled":
        running.send_signal(signal.SIGINT)
    else:
        os.kill(pid, signal.SIGKILL if error == "worker_lost" else signal.SIGSTOP)
    cli.finish(running).failed(error, 3 if error == "timeout" else 1)
    assert not is_running(pid)
    assert cli.workers() == []


@pytest.mark.long
def test_the_guest_has_known_hosts_and_the_templates_for_a_table(worker_image, cli):
    with isolated_network(), Machine() as machine:
        user, port = machine.user(), machine.sshd().port
        cli.environment |= {"HOST_PASSWORD": user.password, "HOME": str(cli.folder)}
        (cli.folder / ".ssh").mkdir()
        known = subprocess.check_output(["ssh-keyscan", "-H", "-p", str(port), "127.0.0.1"])
        (cli.folder / ".ssh/known_hosts").write_bytes(known)
        text = f"""
            version: 1
            secrets: {{login: env:HOST_PASSWORD}}
            appliances:
              host: {{driver: linux, host: 127.0.0.1, port: {port}, username: {user.name},
                     password: "{{{{ secrets.login }}}}", host_key: known_hosts}}
            steps: [{{run: ip address show, capture: {{first: "{{{{ reply.table[0] }}}}"}}}}]
            outputs: {{first: "{{{{ captured.first }}}}"}}
        """
        done = cli.run(text, options=["--on", "qemu", "--image", worker_image]).succeeded()
    first = done.json["outputs"]["first"]
    assert (first["interface"], first["ip_addresses"]) == ("lo", ["127.0.0.1"])


@pytest.mark.long
def test_a_guest_downloads_from_its_hosts_loopback(worker_image, cli):
    data = os.urandom(10**6)
    with isolated_network(), Machine() as machine, Server() as web:
        user = machine.user()
        cli.environment["IT"] = user.password
        web.routes["GET /fw"] = (200, data)
        step = put(url=f"http://127.0.0.1:{web.port}/fw", sha256=hashlib.sha256(data).hexdigest())
        text = job(step, port=machine.sshd().port, username=user.name)
        cli.run(text, options=["--on", "qemu", "--image", worker_image]).succeeded()
        assert hashlib.sha256((user.home / "fw").read_bytes()).hexdigest() == step["put"]["sha256"]
