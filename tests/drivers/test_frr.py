"""The `frr` driver against real FRR. The router's state is read back over its own sockets."""

import subprocess

import pytest

from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.portable import actions_of, check_portable
from bootstrapper._shared.paths import shipped
from tests.lab.frr import DAEMONS, make_key
from tests.lab.waiting import wait_until

pytestmark = [pytest.mark.vm, pytest.mark.in_process]

EXAMPLE = shipped("templates") / "jobs/edge-router.yaml"
ADDRESS = ("-i", "address=127.0.0.1", "-i", "port=2222", "--json")


def job(*appliance_lines, timeout="60s"):
    lines = "".join(f"    {line}\n" for line in ("driver: frr", "host: 127.0.0.1", *appliance_lines))
    return (
        f"version: 1\ntimeout: {timeout}\n"
        "secrets: {ssh: env:ROUTER_PASSWORD, vty: env:VTY_PASSWORD,\n"
        "          enable: env:ENABLE_PASSWORD, key: file:key}\n"
        f"appliances:\n  router:\n{lines}steps:\n"
    )


SSH = ("port: 2222", "username: netops", 'password: "{{ secrets.ssh }}"')
KEY = ("port: 2222", "username: netops", 'private_key: "{{ secrets.key }}"')
TELNET = (
    "transport: telnet",
    "port: 2605",
    'password: "{{ secrets.vty }}"',
    'enable_password: "{{ secrets.enable }}"',
)
BGP = "- config: router bgp 65000\n"
over_each = pytest.mark.parametrize("way", [SSH, KEY, TELNET], ids=["ssh-password", "ssh-key", "telnet"])


@pytest.fixture(autouse=True)
def key_file(cli, router):
    (cli.folder / "key").write_text(router.key.read_text())


def fingerprint_line(key):
    return subprocess.check_output(["ssh-keygen", "-l", "-f", key], text=True).strip()


def test_the_example_is_created_updated_and_deleted(cli, router):
    created = cli("run", EXAMPLE, *ADDRESS).succeeded().json
    assert created["outputs"]["release"] in router.vtysh("show version")
    assert "neighbor 198.51.100.1 remote-as 65001" in router.running()
    assert cli("run", EXAMPLE, *ADDRESS).succeeded().json["changed"] is False

    peers = "peers=[{address: 198.51.100.2, asn: 65002}]"
    cli("run", EXAMPLE, *ADDRESS, "-i", peers, "--action", "update").succeeded()
    assert "198.51.100.1" not in router.saved()
    assert "neighbor 198.51.100.2 remote-as 65002" in router.saved()

    assert cli("run", EXAMPLE, *ADDRESS, "--action", "Delete").succeeded().statuses == ["done", "done"]
    assert "router bgp" not in router.running() + router.saved()
    assert "has no state" in cli("run", EXAMPLE, *ADDRESS, "--action", "DELETE").failed("invalid_job", 2)
    assert router.password not in cli.everything_written()
    assert cli.workers() == []


def test_the_portable_example_removes_a_peer_that_has_left_its_list(cli, router):
    example = EXAMPLE.with_stem("edge-router-portable")
    check_portable(job := load_job(example.read_text()))
    assert actions_of(job, []) == {"CREATE", "UPDATE"}
    cli("run", example, *ADDRESS).succeeded()
    peers = "peers=[{address: 198.51.100.2, asn: 65002}]"
    cli("run", example, *ADDRESS, "-i", peers, "--action", "update").succeeded()
    assert ["198.51.100.1" in router.saved(), "198.51.100.2" in router.saved()] == [False, True]


@over_each
def test_every_line_arrives_through_a_new_hostname_and_a_line_wider_than_the_terminal(cli, router, way):
    wide = "bgp as-path access-list WIDE seq 5 permit " + "1" * 700
    lists = [f"bgp community-list standard L{n} seq 5 permit 65000:{n}" for n in range(200)]
    steps = f"""\
        - config: [hostname edge9, router bgp 65000, {wide}, end, "{'", "'.join(lists)}"]
        - run: show running-config
          expect: permit 65000:199$
        - save: true
    """
    cli.run(job(*way), steps).succeeded()
    assert {*lists, wide} <= set(router.running().splitlines())


@pytest.mark.parametrize("way", [SSH, TELNET], ids=["ssh", "telnet"])
@pytest.mark.parametrize(
    ("line", "words"),
    [("bogus line", "Unknown command"), ("router bgp 5", "BGP is already running; AS is 65000")],
)
def test_a_rejected_line_stops_the_job_and_is_named(cli, router, way, line, words):
    steps = (
        f"- name: base\n  config: [router bgp 65000, {line}, ip prefix-list LATE permit any]\n- save: true\n"
    )
    outcome = cli.take(job(*way), steps)
    reason = outcome.failed("rejected")
    assert f"router, step 'base': line 2 `{line}`" in reason
    assert words in reason
    assert outcome.statuses == ["failed", "not_run"]
    assert "LATE" not in router.running()
    assert router.saved() == ""


def test_a_notice_is_no_error_and_a_daemon_that_is_not_running_is_one(cli, router):
    cli.take(job(*SSH), "- config: [router bgp 65000, bgp graceful-restart]").succeeded()
    assert "bgp graceful-restart" in router.running()
    assert "ospfd is not running" in cli.take(job(*SSH), "- config: router ospf").failed("rejected")


def test_a_save_that_fails_is_no_success(cli, router):
    (router.folder / "frr").chmod(0o555)
    assert "write memory" in cli.take(job(*SSH), "- save: true").failed("rejected")
    assert router.saved() == ""


def test_it_waits_for_sshd_and_then_for_the_daemons(cli, router):
    router.stop("sshd", *DAEMONS)
    running = cli.start("run", cli.write(job(*SSH), BGP), "--json")
    assert any("connection refused" in line for line in running.stderr)
    router.start_sshd()
    assert any("failed to connect to any daemons" in line for line in running.stderr)
    router.stop("sshd")
    router.start_frr()
    router.start_sshd()
    cli.finish(running).succeeded()
    assert "router bgp 65000" in router.running()


def test_a_wrong_password_is_tried_twice_and_no_more(cli, router):
    cli.environment["ROUTER_PASSWORD"] = "not-the-right-one"
    assert "netops" in cli.take(job(*SSH), BGP).failed("login_refused")
    assert router.sshd_log().count("Failed password") == 2


@pytest.mark.parametrize(("variable", "words"), [("VTY_PASSWORD", "password"), ("ENABLE_PASSWORD", "enable")])
def test_a_wrong_telnet_password_is_refused(cli, router, variable, words):
    cli.environment[variable] = "not-the-right-one"
    assert words in cli.take(job(*TELNET), BGP).failed("login_refused")
    assert "router bgp" not in router.running()


def test_a_missing_enable_password_is_named(cli, router):
    assert "'enable_password'" in cli.take(job(*TELNET[:3]), BGP).failed("login_refused")


def test_a_key_that_is_unknown_locked_or_no_key_is_explained(cli, router):
    make_key(cli.folder / "key", "ecdsa")
    assert "refused the key" in cli.take(job(*KEY), BGP).failed("login_refused")
    make_key(cli.folder / "key", "ed25519", "-N", "locked away")
    assert "passphrase" in cli.take(job(*KEY), BGP).failed("invalid_job")
    (cli.folder / "key").write_text(router.key.with_suffix(".pub").read_text())
    assert "only a public key" in cli.take(job(*KEY), BGP).failed("invalid_job")


def test_keyboard_interactive_serves_where_passwords_are_off(cli, router):
    router.start_sshd("PasswordAuthentication no", "KbdInteractiveAuthentication yes")
    cli.take(job(*SSH), BGP).succeeded()
    assert "Accepted keyboard-interactive" in router.sshd_log()


@pytest.mark.parametrize("interactive", ["yes", "no"])
def test_an_expired_factory_password_is_replaced(cli, router, interactive):
    by_password = "no" if interactive == "yes" else "yes"
    router.start_sshd(f"KbdInteractiveAuthentication {interactive}", f"PasswordAuthentication {by_password}")
    router.inside("chage", "-d", "0", router.username)
    cli.environment |= {"ROUTER_PASSWORD": "Ch0sen-for-this-test", "VTY_PASSWORD": router.password}
    cli.take(job(*SSH, 'factory_password: "{{ secrets.vty }}"'), BGP).succeeded()
    cli.take(job(*SSH), "- save: true").succeeded()
    assert "router bgp 65000" in router.saved()


def test_the_wrong_protocol_or_algorithms_fail_without_waiting(cli, router):
    assert "speaks SSH" in cli.take(job("transport: telnet", "port: 2222"), BGP).failed("incompatible")
    assert "speaks telnet" in cli.take(job("port: 2605", *SSH[1:]), BGP).failed("incompatible")
    router.start_sshd("KexAlgorithms sntrup761x25519-sha512@openssh.com")
    assert "algorithm" in cli.take(job(*SSH), BGP).failed("incompatible")


def test_what_a_vty_would_drop_is_refused_before_the_launch(cli, router):
    steps = "- config: [interface lo, description café]"
    assert "line 2 holds 'é'" in cli.take(job(*TELNET), steps).failed("invalid_job", 2)
    cli.take(job(*SSH), steps).succeeded()
    assert "description café" in router.running()


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
@pytest.mark.parametrize("form", ["fingerprint", "whole"])
def test_a_pinned_host_key_of_any_type_is_accepted(cli, router, kind, form):
    key = router.host_keys[kind]
    pin = fingerprint_line(key).split()[1] if form == "fingerprint" else key.with_suffix(".pub").read_text()
    result = cli.take(job(*SSH, f"host_key: {pin.strip()}"), BGP).succeeded().json
    assert result["host_keys"] == {"127.0.0.1:2222": fingerprint_line(key).split()[1]}


def test_another_host_key_than_the_pinned_one_gets_no_password(cli, router):
    cli.take(job(*SSH, f"host_key: {fingerprint_line(router.key)}"), BGP).failed("host_key_mismatch")
    assert "netops" not in router.sshd_log()


def test_a_later_run_refuses_another_host_key_than_the_first_seen(cli, router):
    run = cli.run(job(*SSH), "- config: bogus").json["run"]
    router.new_host_keys()
    router.start_sshd()
    cli("rerun", run, "--json").failed("host_key_mismatch")
    cli("rerun", run, "--from-start", "--json").failed("host_key_mismatch")
    cli.run(job(*SSH), BGP, options=["--previous", run]).failed("host_key_mismatch")
    # The end of the first run's session may be logged late, with the user's name.
    assert "password" not in router.sshd_log()


def test_a_rotated_password_is_promoted_only_once_it_opens_the_router(cli, router):
    store = cli.folder / "vty"
    store.write_text(router.vty_password + "\n")
    head = job(*TELNET).replace("vty: env:VTY_PASSWORD", "vty: {from: 'file:vty', rotate: true}")

    assert "in force" in cli.run(head, BGP).failed("login_refused")
    elsewhere = "- config: ip prefix-list P description {{ secrets.vty }}"
    assert "in force" in cli.run(head, elsewhere).failed("login_refused")
    assert store.read_text() == router.vty_password + "\n"
    pending = (cli.folder / "vty.pending").read_text()

    cli.run(head, "- config: password {{ secrets.vty }}").succeeded()
    assert store.read_text() == pending
    assert f"password {pending}\n" in router.vtysh("show running-config bgpd")
    assert not (cli.folder / "vty.pending").exists()
    assert pending not in cli.everything_written()


def test_an_enable_password_is_rotated(cli, router):
    store = cli.folder / "enable"
    store.write_text(router.enable_password)
    head = job(*TELNET).replace("env:ENABLE_PASSWORD", "{from: 'file:enable', rotate: true}")
    elsewhere = "- config: ip prefix-list P description {{ secrets.enable }}"
    assert "enable password" in cli.run(head, elsewhere).failed("login_refused")
    cli.run(head, "- config: enable password {{ secrets.enable }}").succeeded()
    assert f"enable password {store.read_text()}\n" in router.vtysh("show running-config bgpd")
    assert (cli.folder / "enable.previous").read_text() == router.enable_password


def test_a_step_that_cuts_the_connection_goes_on_in_a_new_one(cli, router):
    steps = "- run: exit\n  reconnect: true\n" + BGP
    cli.take(job(*SSH), steps).succeeded()
    assert router.sshd_log().count("Accepted password") == 2
    assert "router bgp 65000" in router.running()


def test_a_router_that_dies_in_mid_step_leaves_the_outcome_unknown(cli, router):
    lines = ", ".join(f"ip prefix-list P{n} permit any" for n in range(20_000))
    running = cli.start("run", cli.write(job(*TELNET, timeout="12s"), f"- config: [{lines}]"), "--json")
    wait_until(lambda: "prefix-list P1 " in router.running())
    router.stop("bgpd")
    outcome = cli.finish(running)
    outcome.failed("outcome_unknown")
    assert outcome.statuses == ["outcome_unknown"]


@pytest.mark.parametrize("pipeline", ["false", "true"])
def test_a_question_mark_arrives_as_text_or_is_refused(cli, router, pipeline):
    lines = [f"bgp as-path access-list Q{n} seq 5 permit ^6500({n})?$" for n in range(6)]
    lines += [f"bgp as-path access-list P{n} seq 5 permit ^6500{n}$" for n in range(6)]
    lines += ["router bgp 65000", "neighbor 192.0.2.9 remote-as 9", "neighbor 192.0.2.9 description who ?"]
    step = f"- config: {{pipeline: {pipeline}, lines: {lines}}}\n"
    assert "cannot be sent" in cli.take(job(*TELNET), step).failed("invalid_job", 2)
    cli.take(job(*SSH), step).succeeded()
    running = [line.strip() for line in router.running().splitlines()]
    assert [line for line in lines if line not in running] == []


NEIGHBOR = ("router bgp 65000", "neighbor 198.51.100.1 remote-as 65001")
NETMIKO = "driver: netmiko:cisco_ios"


@pytest.mark.parametrize("driver", ["driver: frr", NETMIKO])
def test_a_backup_is_the_routers_own_text_and_restores_it(cli, router, driver):
    lists = "".join(f"bgp community-list standard L{n} seq 5 permit 65000:{n}\n" for n in range(5000))
    router.inside("vtysh", "-f", "/dev/stdin", input=lists)
    router.vtysh("configure terminal", *NEIGHBOR, "neighbor 198.51.100.1 password Bgp-s3cret")
    before = router.running()
    text = job(*SSH).replace("driver: frr", driver)
    done = cli.run(text, "- config: no router bgp 65000", options=["--backup", "kept", "-v"]).succeeded()

    [file] = (cli.folder / "kept").iterdir()
    assert (file.read_text(), file.stat().st_mode & 0o777) == (before, 0o600)
    assert "password Bgp-s3cret" in before
    assert before.count("\n") > 5000
    cli("logs", done.json["run"])
    assert "Bgp-s3cret" not in cli.everything_written() + router.running()
    router.inside("vtysh", "-f", "/dev/stdin", input=file.read_text().partition("Current configuration:")[2])
    assert router.running() == before


def test_a_backup_comes_before_the_factorys_password_is_replaced(cli, router):
    cli.environment["NEW_PASSWORD"] = "The-n3w-one"
    keys = [key.replace('password: "{{ secrets.vty', 'factory_password: "{{ secrets.vty') for key in TELNET]
    text = job(*keys, 'password: "{{ secrets.ssh }}"').replace("env:ROUTER_PASSWORD", "env:NEW_PASSWORD")
    cli.run(text, "- run: show version", options=["--backup", "kept"]).succeeded()
    [file] = (cli.folder / "kept").iterdir()
    assert f"\npassword {router.vty_password}\n" in file.read_text()
    assert "password The-n3w-one" in router.running()


def test_a_template_of_the_jobs_makes_a_table_of_the_peers(cli, router):
    template = r"""
        Value NEIGHBOR (\d+\.\S+)
        Value AS (\d+)

        Start
          ^Neighbor\s+V\s+AS -> Peers

        Peers
          ^${NEIGHBOR}\s+4\s+${AS}\s -> Record
          ^Total number
          ^. -> Error
    """
    cli.write(template.removeprefix("\n"), name="peers.textfsm")
    router.vtysh("configure terminal", *NEIGHBOR, "neighbor 198.51.100.2 remote-as 65002")
    step = """
        - run: show bgp summary
          textfsm: peers.textfsm
          until: "{{ reply.table | length == 2 }}"
          capture: {peers: "{{ reply.table }}"}
        files: [peers.textfsm]
        outputs: {peers: "{{ captured.peers }}"}
    """
    assert cli.run(job(*SSH), step).succeeded().json["outputs"]["peers"] == [
        {"neighbor": "198.51.100.1", "as": "65001"},
        {"neighbor": "198.51.100.2", "as": "65002"},
    ]
    other = cli.run(job(*SSH), step.replace("bgp summary", "version").replace("until", "expect"))
    assert "peers.textfsm finds no row" in other.failed("expectation_failed")
