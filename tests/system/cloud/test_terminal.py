"""`--on openstack`, `image upload` and `reap`, from a terminal."""

import base64
import json
import random
import signal
import subprocess
import threading
import zlib

import pytest
import yaml

from bootstrapper._shared.paths import shipped
from bootstrapper._shared.protocol.console_lines import signals_in
from tests.lab import parts
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS
from tests.system.cloud.thief import call, log_in

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

ON = ("--on", "openstack", "--image", PROCESS)


@pytest.mark.long
def test_an_uploaded_image_configures_a_real_router_with_clouds_yaml(tenant, cli, router, address):
    auth = {k[3:].lower(): cli.environment.pop(k) for k in list(cli.environment) if k.startswith("OS_")}
    cloud = {
        key: auth.pop(key)
        for key in ("cacert", "auth_type", "interface", "region_name", "identity_api_version")
        if key in auth
    }
    assert "OS_*" in cli("image", "upload").err
    cli.write(yaml.safe_dump({"clouds": {"lab": {"auth": auth, **cloud}}}), name="clouds.yaml")
    cli.environment |= {"OS_CLOUD": "lab", "ROUTER_PASSWORD": router.password}

    upload = ("image", "upload", parts.CACHE / "worker.qcow2", "--name", "mine")
    image = cli(*upload).succeeded().out
    assert cli(*upload).succeeded().out == image
    job = shipped("templates") / "jobs/edge-router.yaml"
    inputs = ("-i", f"address={address}", "-i", "port=2222")
    done = cli("run", job, *inputs, "--on", "openstack", "--image", "mine", "--json", "-v").succeeded()
    assert "the server is SSH-2.0-OpenSSH" in done.err
    result = done.json
    assert result["outputs"]["release"] in router.vtysh("show version")
    assert "router bgp 65000" in router.saved()
    assert "(config)# router bgp 65000" in cli("logs", result["run"]).out
    assert router.password not in cli.everything_written()
    tenant.connection.image.delete_image(image.strip())


def test_a_new_upload_keeps_the_earlier_image_and_spares_a_strangers(tenant, cli):
    ids = []
    for size in ("1M", "2M"):
        subprocess.run(["qemu-img", "create", "-q", "-f", "qcow2", cli.folder / "disk", size], check=True)
        ids.append(cli("image", "upload", "disk", "--name", "twice").succeeded().out.strip())
    images = tenant.connection.image
    assert [images.get_image(each).name for each in ids] == [f"twice.{ids[0][:8]}", "twice"]
    assert "did not upload" in cli("image", "upload", "disk", "--name", PROCESS).err
    for each in ids:
        images.delete_image(each)


def test_secrets_go_in_and_out_through_the_cloud_under_a_narrow_credential(tenant, cli, fake):
    name, href = tenant.store("Fr0m-barbican")
    cli.environment["MINE"] = "Fr0m-the-operator"
    release = threading.Event()
    fake.on("key", lambda line: (release.wait(100), line.send("token Fr0m-the-appliance\n")))
    fake.on("show noise", random.Random(1).randbytes(300_000).hex("\n", 40))
    head = f"secrets: {{a: 'barbican:{name}', b: 'env:MINE', c: {{from: 'file:c', captured: true}}}}"
    steps = "- {run: 'key {{ secrets.a }} {{ secrets.b }}', capture: {c: 'token (.+)'}}\n- run: show noise"
    running = cli.start("run", cli.write(fake.job(head=head), steps), *ON, "--network", "private", "--json")
    wait_until(lambda: fake.commands, 60)

    order = tenant.order(tenant.worker())
    options = order["handover"]["options"]
    token = log_in(options).headers["X-Subject-Token"]
    assert call("GET", order["handover"]["url"], token).status_code == 200
    for url in (f"{href}/payload", tenant.connection.endpoint_for("compute") + "/servers"):
        assert call("GET", url, token).status_code == 401
    release.set()

    cli.finish(running).succeeded()
    assert fake.commands[0] == "key Fr0m-barbican Fr0m-the-operator"
    assert (cli.folder / "c").read_text() == "Fr0m-the-appliance"
    assert "Fr0m" not in json.dumps(order) + cli.everything_written()
    assert not log_in(options).ok


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_worker_goes_when_its_launcher_does_and_a_rerun_goes_on(tenant, cli, fake, how):
    fake.on("slow", lambda line: line.hang())
    running = cli.start("run", cli.write(fake.job(), "- config: first\n- config: slow"), *ON)
    wait_until(lambda: "slow" in fake.commands, 60)
    running.send_signal(how)
    cli.finish(running)
    if how == signal.SIGKILL:
        assert "reaped" in cli("reap").succeeded().out
    assert tenant.leftovers() == {}
    [run] = cli("list", "--json").json
    assert [step["status"] for step in run["steps"]] == ["done", "outcome_unknown"]
    del fake.handlers["slow"]
    cli("rerun", run["run"]).succeeded()
    assert fake.commands == ["first", "slow", "slow"]


@pytest.mark.parametrize("option", ["--image", "--flavor", "--network", "--security-group"])
def test_what_the_cloud_lacks_is_named(tenant, cli, fake, option):
    outcome = cli.run(fake.job(), "- run: x", options=[*ON, option, "absent"])
    assert f"no {option[2:].replace('-', ' ')} 'absent'" in outcome.failed("launch_failed")


def test_a_wrong_password_for_the_cloud_launches_nothing(tenant, cli, fake):
    cli.environment["OS_PASSWORD"] = "wrong"
    assert "cannot log in" in cli.run(fake.job(), "- run: x", options=ON).failed("launch_failed")
    assert cli("list", "--json").json == []


@pytest.mark.long
def test_backups_come_over_the_console_and_one_that_cannot_be_written_fails_its_row(tenant, cli, fake):
    fake.configuration = [f"password {random.randbytes(8).hex()}" for _ in range(5000)]
    folder, moved, consoles = cli.folder / "kept", cli.folder / "moved", []
    fake.on("clear a", lambda line: folder.rename(moved))
    fake.greet = lambda line: len(fake.lines) == 3 and moved.rename(folder)
    read_console = tenant.connection.compute.get_server_console_output
    fake.on("clear c", lambda line: consoles.append(read_console(tenant.worker())["output"]))
    cli.write("site\na\nb\nc", name="rows.csv")
    job = (fake.job(head="inputs: {site: string}"), "- run: clear {{ inputs.site }}")
    rows = cli.run(*job, options=[*ON, "--each", "rows.csv", "--backup", folder]).json["rows"]

    assert [row["error"] for row in rows] == [None, "launch_failed", None]
    assert fake.commands == ["clear a", "clear c"]
    assert [file.read_text().splitlines() for file in folder.iterdir()] == [fake.configuration] * 2
    signals = [zlib.decompress(base64.b64decode(each)[64:]).decode() for each in signals_in(*consoles)]
    assert "backuppart" in "".join(signals)
    assert fake.configuration[0].split()[1] not in "".join([*signals, *consoles, cli.everything_written()])
