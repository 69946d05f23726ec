"""On sushy-tools, OpenStack's Redfish emulator, with TLS and passwords."""

import re
import subprocess
from types import SimpleNamespace

import bcrypt
import pytest
import requests

from tests.lab import parts
from tests.lab.http_server import Certificate
from tests.lab.waiting import wait_until

PASSWORD = "Bmc-p4ss:w0rd"
UUID = "27946b59-9e44-4fa7-8e91-f3527a1ef094"


@pytest.fixture(scope="module")
def bmc(tmp_path_factory):
    program, folder = parts.tool("sushy", "sushy-emulator"), tmp_path_factory.mktemp("sushy")
    certificate, log = Certificate(folder, "bmc"), folder / "log"
    (folder / "users").write_bytes(b"admin:" + bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)))
    settings = {
        "LISTEN_PORT": 0,
        "STATE_DIR": str(folder),
        "AUTH_FILE": str(folder / "users"),
        "SSL_CERT": str(certificate.file),
        "SSL_KEY": str(certificate.key_file),
    }
    # The power changes after a random time of up to 11 seconds, and with this seed after one.
    lines = ["import random; random.seed(2)", *(f"SUSHY_EMULATOR_{k} = {v!r}" for k, v in settings.items())]
    (folder / "config").write_text("\n".join(lines))
    environment = {"SUSHY_EMULATOR_CONFIG": str(folder / "config"), "TMPDIR": str(folder)}
    with log.open("w") as output:
        command = [program, "--fake", "-i", "127.0.0.1"]
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        port = wait_until(lambda: re.search(r"https://127.0.0.1:(\d+)\s", log.read_text()), 90)[1]
        yield SimpleNamespace(host="127.0.0.1", port=port, context=True, certificate=certificate)
    finally:
        process.kill()
        process.wait()


def system_of(bmc):
    with requests.Session() as session:
        session.trust_env = False
        url = f"https://127.0.0.1:{bmc.port}/redfish/v1/Systems/{UUID}"
        return session.get(url, auth=("admin", PASSWORD), verify=bmc.certificate.file, timeout=30).json()


@pytest.mark.vm
def test_the_example_boots_a_server_from_the_network(cli, direct, bmc):
    example = parts.CHECKOUT / "templates/jobs/redfish-boot.yaml"
    found = system_of(bmc)
    assert (found["PowerState"], found["Boot"]["BootSourceOverrideTarget"]) == ("Off", "Hdd")
    cli.environment["BMC_PASSWORD"] = direct.secrets["bmc"] = PASSWORD
    result = (
        cli("run", example, "-i", "address=127.0.0.1", "-i", f"port={bmc.port}", "--json").succeeded().json
    )
    system = system_of(bmc)
    assert (system["PowerState"], system["Boot"]["BootSourceOverrideTarget"]) == ("On", "Pxe")
    assert result["outputs"] == {"uuid": UUID}
    assert result["host_keys"] == {f"127.0.0.1:{bmc.port}": bmc.certificate.fingerprint}
    assert PASSWORD not in cli.everything_written()
    again = direct(example.read_text(), inputs={"address": "127.0.0.1", "port": bmc.port}, action="UPDATE")
    assert again.succeeded().statuses == ["done", "done", "skipped", "done"]
    cli("run", example, "-i", "address=127.0.0.1", "-i", f"port={bmc.port}", "--action=delete").succeeded()
    system = system_of(bmc)
    assert (system["PowerState"], system["Boot"]) == ("Off", found["Boot"])


def test_its_refusals_are_quoted(run, bmc):
    keys = {"on": bmc, "ca_cert": bmc.certificate.pem, "username": "admin"}
    wrong = run("- request: /redfish/v1/Systems", password="wrong-one", **keys)
    assert "Incorrect username or" in wrong.failed("login_refused")
    reset = f"/redfish/v1/Systems/{UUID}/Actions/ComputerSystem.Reset"
    bad = run(
        f"- request: {{method: POST, path: {reset}, json: {{ResetType: Warp}}}}", password=PASSWORD, **keys
    )
    assert '"Power state Warp is not supported' in bad.failed("rejected")
