"""`host_key: known_hosts`, on real OpenSSH servers. Real `ssh` judges each file too."""

import json
import shutil
import subprocess
from dataclasses import replace

import paramiko
import pytest

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.protocol.order import KnownHost
from bootstrapper._worker.transports.ssh_known_hosts import check_known_host
from tests.lab import parts
from tests.lab.frr import make_key
from tests.lab.netconfd import Netconfd
from tests.worker.transports.calls import fingerprint_of

pytestmark = pytest.mark.in_process


def keygen(*arguments):
    program = parts.program("ssh-keygen", "apt-get install openssh-client")
    subprocess.run([program, "-q", *arguments], check=True, capture_output=True)


def public(key):
    return " ".join(key.with_name(f"{key.name}.pub").read_text().split()[:2])


@pytest.fixture(scope="module")
def keys(machine):
    kinds = {"ecdsa": ["ecdsa"], "rsa": ["rsa", "-b", "2048"], "other": ["ed25519"], "ca": ["ed25519"]}
    return {"ed": machine.host_key} | {name: make_key(machine.folder / name, *kinds[name]) for name in kinds}


@pytest.fixture(scope="module")
def server(machine, keys):
    return machine.sshd(f"HostKey {keys['ecdsa']}", f"HostKey {keys['rsa']}")


@pytest.fixture(scope="module")
def stranger(machine, keys):
    return machine.sshd(host_key=keys["other"])


@pytest.fixture
def site(cli, machine, user, keys, server):
    return Site(cli, machine, user, keys, server)


class Site:
    def __init__(self, cli, machine, user, keys, server):
        self.cli, self.machine, self.user, self.keys, self.server = cli, machine, user, keys, server
        self.file = cli.folder / "operator/.ssh/known_hosts"
        self.file.parent.mkdir(parents=True)
        cli.environment |= {"HOME": str(cli.folder / "operator"), "LOGIN": user.password}

    def write(self, text, **more):
        keys = {name: public(key) for name, key in self.keys.items()}
        port = self.server.port
        self.file.write_text(text.format(at=f"[127.0.0.1]:{port}", port=port, **keys, **more) + "\n")

    def run(self, steps=({"run": "touch done"},), options=(), inputs=None, **keys):
        box = {"driver": "linux", "host": "127.0.0.1", "port": self.server.port, "host_key": "known_hosts"}
        box |= {"username": self.user.name, "password": "{{ secrets.login }}"} | keys
        job = {"version": 1, "timeout": 60, "inputs": inputs or {}, "secrets": {"login": "env:LOGIN"}}
        return self.cli.run(json.dumps(job | {"appliances": {"box": box}, "steps": steps}), options=options)

    def ssh_trusts(self, host="127.0.0.1"):
        options = [f"UserKnownHostsFile={self.file}", "GlobalKnownHostsFile=/dev/null", "BatchMode=yes"]
        options += ["StrictHostKeyChecking=yes", "UpdateHostKeys=no", "PreferredAuthentications=none"]
        options += ["IdentityFile=none", "IdentityAgent=none", "KexAlgorithms=curve25519-sha256"]
        ssh = parts.program("ssh", "apt-get install openssh-client")
        command = [ssh, "-F/dev/null", *(f"-o{each}" for each in options), f"-p{self.server.port}"]
        said = subprocess.run([*command, f"nobody@{host}"], capture_output=True, text=True, timeout=60).stderr
        assert ("Permission denied" in said) != ("Host key verification failed" in said), said
        return "Permission denied" in said

    def agrees_with_ssh(self, words, host="127.0.0.1"):
        """`words` are those of the refusal, if there must be one."""
        done = self.run(host=host)
        assert self.ssh_trusts(host) == (not words)
        assert (self.user.home / "done").exists() == (not words), done.out
        if words == UNLISTED:
            assert words in done.failed("invalid_job", code=2)
        elif words:
            assert words in done.failed("host_key_mismatch")
            assert self.user.name not in self.server.log

    def certify(self, *options, key="ed", ca="ca"):
        copy = shutil.copy(self.keys[key], self.cli.folder / "certified")
        shutil.copy(f"{self.keys[key]}.pub", f"{copy}.pub")
        keygen("-s", self.keys[ca], "-I", "box", *options, f"{copy}.pub")
        self.server = self.machine.sshd(f"HostCertificate {copy}-cert.pub", host_key=copy)


UNLISTED = "has no key in"
CHANGED = "ssh-keygen -R"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.vm)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# mine\r\n\r\n  edge1,{at}\t{rsa} a comment\r", ""),
        ("{at} {other}\n{at} {ecdsa}", CHANGED),
        ("{at} {ed}\n@revoked * {ed}", "@revoked"),
        slow("{at} {ecdsa}", ""),
        slow("{at} {other}\n{at} {ed}", ""),
        slow("127.0.0.1 {ed}", ""),
        slow("127.0.0.1 {ed}\n{at} {other}", CHANGED),
        slow("[127.0.0.?]:* {ed}", ""),
        slow("[127.*]:{port},!{at} {ed}", UNLISTED),
        slow("[127.0.0.1]:1 {ed}", UNLISTED),
        slow("#{at} {ed}\n@unknown {at} {ed}", UNLISTED),
        slow("{at} ssh-ed25519 AAAA\n{at}\n|1|x|y {ed}\n{at} {ed}", ""),
        slow("{at} {ed}\n@revoked elsewhere {ed}", ""),
        slow("{at} {rsa}\n@revoked * {ed}", ""),
        slow("@cert-authority * {ed}", "nor signed by an authority"),
        slow("@cert-authority * {ca}\n{at} {rsa}", ""),
    ],
)
def test_a_file_means_what_it_means_to_ssh(site, text, words):
    site.write(text)
    site.agrees_with_ssh(words)


@pytest.mark.vm
@pytest.mark.parametrize(
    ("host", "written", "port"),
    [("LocalHost", "LOCALHOST", None), ("0:0:0:0:0:0:0:1", "::1", 2999)],
)
def test_a_name_is_spelled_as_ssh_spells_it(site, machine, host, written, port):
    if port:
        site.server = replace(machine.sshd(f"ListenAddress [::1]:{port}"), port=port)
    site.write("[{name}]:{port} {ed}", name=written)
    site.agrees_with_ssh("", host)


FOR_BOX = ("-h", "-n", "edge1,127.0.0.1")


@pytest.mark.parametrize(
    ("options", "text", "words"),
    [
        (FOR_BOX, "@cert-authority 127.* {ca}", ""),
        (("-h", "-n", "edge1"), "@cert-authority * {ca}", "does not name 127.0.0.1"),
        slow(("-h",), "@cert-authority {at} {ca}", ""),
        slow((*FOR_BOX, "-V", "-2d:-1d"), "@cert-authority * {ca}", "expired at"),
        slow((*FOR_BOX, "-V", "-2d:-1d"), "@cert-authority * {ca}\n{at} {ed}", ""),
        slow((*FOR_BOX, "-V", "+1d:+2d"), "@cert-authority * {ca}", "not valid yet"),
        slow((*FOR_BOX, "-O", "critical:odd=1"), "@cert-authority * {ca}", "critical options"),
        slow(FOR_BOX, "@cert-authority * {other}", "nor signed by an authority"),
        slow(FOR_BOX, "{at} {ca}", CHANGED),
        slow(FOR_BOX, "@cert-authority * {ca}\n@revoked * {ca}\n{at} {ed}", "@revoked"),
        slow(FOR_BOX, "@cert-authority * {ca}\n@revoked * {ed}", "@revoked"),
    ],
)
def test_a_certificate_means_what_it_means_to_ssh(site, options, text, words):
    site.certify(*options)
    site.write(text)
    site.agrees_with_ssh(words)


@pytest.mark.vm
@pytest.mark.parametrize(
    ("key", "ca", "options", "words"),
    [("rsa", "ecdsa", (), ""), ("ecdsa", "rsa", (), ""), ("ed", "rsa", ("-t", "ssh-rsa"), "SHA-1")],
)
def test_certificates_of_every_type(site, key, ca, options, words):
    site.certify(*FOR_BOX, *options, key=key, ca=ca)
    site.write("@cert-authority * {signer}", signer=public(site.keys[ca]))
    site.agrees_with_ssh(words)


@pytest.mark.parametrize(("kind", "words"), [((), "a user's certificate"), (("-h",), "nor signed by")])
def test_a_users_or_a_forged_certificate_is_refused(keys, kind, words):
    """sshd would show neither."""
    keygen("-s", keys["ca"], "-I", "genuine", *kind, f"{keys['other']}.pub")
    blob = paramiko.PublicBlob.from_file(f"{keys['other']}-cert.pub").key_blob
    if kind:
        blob = blob.replace(b"genuine", b"altered")
    known = KnownHost("box", "box", authorities=[fingerprint_of(keys["ca"])])
    with pytest.raises(Failure, match=words):
        check_known_host(paramiko.Ed25519Key(paramiko.Message(blob)), known, (), legacy=False)


def test_the_file_overrides_the_ledger_and_a_rerun_reads_it_anew(site, keys):
    site.run([{"run": "true"}], host_key="first_seen").succeeded()
    site.write("{at} {other}\nelsewhere {ca}")
    keygen("-H", "-f", site.file)
    done = site.run()
    name = f"[127.0.0.1]:{site.server.port}"
    assert done.failed("host_key_mismatch").endswith(f"ssh-keygen -R '{name}' -f ~/.ssh/known_hosts")
    assert fingerprint_of(keys["ca"]) not in site.cli.everything_written()

    keygen("-R", name, "-f", site.file)
    assert "ssh-keyscan" in site.cli("rerun", done.json["run"], "--json").failed("invalid_job", code=2)
    site.write("{at} {rsa}")
    keygen("-H", "-f", site.file)
    site.cli("rerun", done.json["run"]).succeeded()
    assert (site.user.home / "done").exists()


def test_each_row_is_held_to_its_own_entry(site, stranger):
    site.write("{at} {ed}")
    rows = f"name,port,key\na,{site.server.port},known_hosts\nb,{stranger.port},Known_Hosts\nc,1,first_seen\n"
    given = {"port": "{{ inputs.port }}", "host_key": "{{ inputs.key }}"}
    given["inputs"] = dict.fromkeys(["name", "port", "key"], "string")
    reason = site.run(options=["--each", site.cli.write(rows, name="rows.csv")], **given).json["reason"]
    assert f"row 2 (b): box, at [127.0.0.1]:{stranger.port}, has no key in {site.file};" in reason
    assert reason.endswith(f"ssh-keyscan -p {stranger.port} 127.0.0.1 >> {site.file}")
    assert site.cli("list", "--json").out.count('"run"') == 0

    site.write("[127.0.0.1]:* {ed}")
    site.cli.write(rows.partition("c,1")[0], name="rows.csv")
    done = site.run(options=["--each", "rows.csv"], **given)
    assert "1 of 2 rows failed; row 2 (b)" in done.failed("host_key_mismatch")
    assert (site.user.home / "done").exists()
    assert site.user.name not in stranger.log


def test_a_jump_host_is_looked_up_with_its_appliance(site, stranger):
    hop = {"host": "127.0.0.1", "port": stranger.port, "password": "{{ secrets.login }}"}
    site.write("{at} {ed}")
    assert "the jump host of box" in site.run(jump_host=hop).failed("invalid_job", code=2)
    site.write("[127.0.0.1]:* {ed}")
    assert "jump host 127.0.0.1" in site.run(jump_host=hop).failed("host_key_mismatch")
    assert site.user.name not in stranger.log
    site.write("{at} {ed}\n127.0.0.1 {other}")
    site.run([{"put": {"path": "file", "content": "sent"}}], jump_host=hop).succeeded()
    assert (site.user.home / "file").read_text() == "sent"


@pytest.mark.vm
def test_an_appliance_that_moves_must_show_its_own_key_also_in_a_rerun(site, sshd, stranger):
    def move_to(port):
        return [{"run": "exit", "reconnect": {"port": port}}, {"run": "test -e go && touch done"}]

    site.write("{at} {ed}\n[127.0.0.1]:{stranger} {other}", stranger=stranger.port)
    site.run(move_to(stranger.port)).failed("host_key_mismatch")
    assert site.user.name not in stranger.log

    done = site.run(move_to(sshd.port))
    done.failed("rejected")
    site.cli("rerun", done.json["run"], "--json").failed("rejected")
    (site.user.home / "go").touch()
    site.write("[127.0.0.1]:{new} {ed}", new=sshd.port)
    site.cli("rerun", done.json["run"]).succeeded()
    assert (site.user.home / "done").exists()


@pytest.mark.vm
@pytest.mark.parametrize("driver", ["netmiko:linux", "netconf", "software_config"])
def test_every_kind_of_driver_is_held_to_the_file(site, machine, driver):
    step, port, inputs = {"run": "true"}, site.server.port, {}
    if driver == "netconf":
        step, port = {"get": {}}, Netconfd(machine, site.user, "--target=running").port
    elif driver == "software_config":
        site.cli.environment["PATH"] += f":{parts.tool('ansible', 'ansible-playbook').parent}"
        playbook = "[{hosts: all, gather_facts: false, tasks: [{raw: 'true'}]}]"
        inputs = {"config": {"default": json.dumps({"group": "ansible", "config": playbook})}}
        step = {"deploy": {"config": "{{ inputs.config }}"}}
    site.write("127.0.0.1 {other}")
    site.run([step], driver=driver, port=port, inputs=inputs).failed("host_key_mismatch")
    site.write("127.0.0.1 {ed}" if driver == "netconf" else "127.0.0.1 {rsa}")
    site.run([step], driver=driver, port=port, inputs=inputs).succeeded()


@pytest.mark.vm
@pytest.mark.parametrize("text", ["{at} {ed}", "@cert-authority 127.* {ca}"])
def test_a_script_is_given_a_file_for_its_ssh(site, text):
    parts.program("ssh", "apt-get install openssh-client")
    options = '-F/dev/null -oStrictHostKeyChecking=yes -oUserKnownHostsFile="$BOOTSTRAPPER_KNOWN_HOSTS_FILE"'
    login = f"-i {site.machine.key} -oBatchMode=yes -p $BOOTSTRAPPER_PORT {site.user.name}@$BOOTSTRAPPER_HOST"
    steps = [{"run": {"command": ["sh", "-c", f"ssh {options} {login} touch done"]}}]
    site.certify(*FOR_BOX)
    site.write("{at} {other}")
    assert "verification failed" in site.run(steps, driver="script").failed("rejected")
    site.write(text)
    site.run(steps, driver="script").succeeded()
    assert (site.user.home / "done").exists()
