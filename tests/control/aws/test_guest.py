"""The worker image as EC2 would boot it, against real FRR, in a network with no route out."""

import shutil
import subprocess

import pytest

from bootstrapper._shared.paths import shipped
from tests.control.aws.cloud import Cloud
from tests.control.image.guests import boot, machine, report, reports
from tests.control.image.metadata_service import metadata_service
from tests.lab.frr import Router
from tests.lab.images import worker_image
from tests.lab.moto import MotoServer
from tests.lab.network import isolated_network

pytestmark = [pytest.mark.vm, pytest.mark.timeout(700)]

METADATA, S3, ROUTER = "169.254.169.254", "192.0.2.3", "192.0.2.1"
# QEMU has no ENA, so the test can only load its driver.
NITRO = ["-device", "nvme,drive=root,serial=vol0,bootindex=0", "-nic", "user,model=virtio-net-pci"]


@pytest.fixture
def image(tmp_path):
    return shutil.copyfile(worker_image(), tmp_path / "worker.qcow2")


@pytest.fixture
def vpc(image):
    with isolated_network():
        for address in (METADATA, S3, ROUTER):
            subprocess.run(["ip", "address", "add", f"{address}/32", "dev", "lo"], check=True)
        yield


@pytest.mark.long
def test_the_image_boots_from_nvme_and_does_the_job_that_imdsv2_gives_it(image, vpc, cli, tmp_path):
    with MotoServer(tmp_path, S3) as moto, Router(ROUTER) as router:
        cloud = Cloud(moto)
        moto.point(cli.environment)
        cloud.secrets.create_secret(Name="edge", SecretString=router.password)
        example = (shipped("templates") / "jobs/edge-router.yaml").read_text()
        job = cli.write(example.replace("env:ROUTER_PASSWORD", "aws:edge"))
        running = cli.start("run", job, "-i", f"address={ROUTER}", "-i", "port=2222", "-v", *cloud.options)
        script = cloud.user_data(*cloud.launched_by(running))
        script += report(modules="modprobe ena; cut -d ' ' -f 1 /proc/modules")
        with metadata_service(METADATA, 80, ec2=script, needs_token=True):
            console = boot(machine(image, tmp_path, "pc") + NITRO)
        assert "the server is SSH-2.0-OpenSSH" in cli.finish(running).succeeded().err

        assert "neighbor 198.51.100.1 remote-as 65001" in router.saved()
        assert {"ena", "nvme"} <= set(reports(console)["modules"].split())
        assert router.password not in console
        assert (cloud.live(), cloud.objects()) == ([], {})
