"""Faults at the narrow moments that the campaign would seldom hit, each brought about on purpose."""

import os
import signal
import sqlite3
import threading

import pytest

from bootstrapper._control.stores.file import Files
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.secrets.keyring import Keyring
from bootstrapper._worker.transports import ssh
from bootstrapper._worker.transports.ssh_session import SshTransport
from tests.lab.fake_appliance import FakeAppliance
from tests.lab.machine import Machine
from tests.lab.network import isolated_network
from tests.lab.vault import VaultServer
from tests.lab.waiting import wait_until
from tests.system.faults.proxies import ADDRESS, Link
from tests.worker.transports.calls import endpoint, failure, soon

pytestmark = pytest.mark.vm

ROTATED = "secrets: {key: {from: 'file:key', rotate: true}}"
FLEET = f"inputs: {{name: {{type: string, identity: true}}}}\n{ROTATED}"


def hang_up(line):
    line.connection.close()


def forget_from(cli, words):
    """Leave the ledger as a crash would have, just before the last event with `words` was stored."""
    with sqlite3.connect(cli.home / "ledger.sqlite") as ledger:
        last = "SELECT max(number) FROM events WHERE instr(event, ?)"
        assert ledger.execute(f"DELETE FROM events WHERE number >= ({last})", [words]).rowcount
        ledger.execute("UPDATE attempts SET finished = 0, reaped = 0")
    ledger.close()


@pytest.mark.parametrize("move", ["confirmed", "unconfirmed", "unconfirmed, and never made"])
def test_a_rerun_finds_an_appliance_that_a_step_has_moved(direct, move):
    with FakeAppliance() as old, FakeAppliance() as new:
        steps = f"""\
            - config: before
            - {{config: [prepare, move], reconnect: {{port: {new.port}}}}}
            - run: after
        """
        new.on("after", "% Not yet")
        if move != "confirmed":
            old.on("prepare", hang_up)
        first = direct(old.job(head="timeout: 20s"), steps)
        first.failed("rejected" if move == "confirmed" else "outcome_unknown")
        for appliance in (old, new):
            appliance.handlers.clear()
            appliance.commands.clear()
            appliance.configuration.clear()  # It has restarted, too.
        if "never" not in move:
            old.__exit__()
        direct(
            old.job(head="timeout: 20s"), steps, memory=apply_events(Checkpoint(), first.events)
        ).succeeded()
    again = ["before"] if move == "confirmed" else ["before", "prepare", "move"]
    assert (old.commands, new.commands) == (
        (again, ["after"]) if "never" in move else ([], [*again, "after"])
    )


def test_what_a_restart_has_lost_is_repeated_after_a_step_that_timed_out(direct, fake):
    def silent_once(line):
        del fake.handlers["show slow"]
        fake.configuration.clear()
        line.hang()

    fake.on("show slow", silent_once)
    steps = "- config: unsaved\n- {run: show slow, timeout: 1s, retries: 3}\n- save: true"
    direct(fake.job(), steps).succeeded()
    assert fake.commands == ["unsaved", "show slow", "unsaved", "show slow", "write memory"]


def test_a_rerun_does_not_trust_a_configuration_that_was_read_after_a_restart(direct, fake):
    def restart(line):
        fake.handlers = {"unsaved": "% Still starting"}
        fake.configuration.clear()
        hang_up(line)

    fake.on("show restart", restart)
    steps = "- config: unsaved\n- run: show restart\n- save: true"
    first = direct(fake.job(), steps)
    assert "Still starting" in first.failed("rejected")
    fake.handlers, fake.commands = {}, []
    direct(fake.job(), steps, memory=apply_events(Checkpoint(), first.events)).succeeded()
    assert fake.commands == ["unsaved", "show restart", "write memory"]


def test_a_link_that_is_cut_while_the_host_key_is_reported_is_tried_again():
    with isolated_network(), Machine() as machine:
        link = Link(machine.sshd().port)
        link.meddle = lambda deliver: deliver()
        before = set(threading.enumerate())

        def cut(_):
            link.cut()
            wait_until(
                lambda: not any(isinstance(each, SshTransport) for each in {*threading.enumerate()} - before)
            )

        to = endpoint(link.port, machine.user(), host=ADDRESS, host_key_seen=cut)
        failure(Kind.UNREACHABLE, ssh.logged_in, to, soon(), passing=True)


def test_a_crash_just_after_a_promotion_does_not_start_another_rotation(cli, fake):
    store = cli.folder / "key"
    store.write_text("the-old-value")
    run = cli.run(fake.job(head=ROTATED), "- run: set {{ secrets.key }}").succeeded().json["run"]
    forget_from(cli, "secretrotated")
    cli("rerun", run).succeeded()
    assert fake.commands == [f"set {store.read_text()}"]


def test_a_store_that_has_gone_is_not_taken_for_a_finished_promotion(tmp_path):
    with pytest.raises(Failure, match="vanished"):
        Keyring({"key": "file:unmounted/key"}, lambda _: Files(tmp_path)).promote("key")


def test_a_fleets_shared_secret_is_promoted_once_whatever_comes_between(cli, fake):
    store = cli.folder / "key"
    store.write_text("the-old-value")
    rows = ["--each", cli.write("name\na\nb", name="rows.csv"), "--parallel", "1"]
    first = cli.run(fake.job(head=FLEET), "- run: set {{ secrets.key }}", options=rows).succeeded().json
    assert [row["status"] for row in first["rows"]] == ["SUCCESS"] * 2
    forget_from(cli, "secretrotated")
    store.rename(cli.folder / "key.pending")
    store.write_text("the-old-value")
    cli("rerun", first["run"]).succeeded()
    assert fake.commands == [f"set {store.read_text()}"] * 2

    cli("rerun", first["run"], "--each", cli.write("name\na\nb\nc", name="rows.csv")).succeeded()
    assert fake.commands == [f"set {store.read_text()}"] * 3


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with VaultServer(tmp_path_factory.mktemp("vault")) as started:
        started.put("net/edge", key="from-the-vault")
        yield started


@pytest.mark.parametrize("default_policy", [True, False])
def test_a_killed_workers_token_is_revoked_if_its_policies_allow(cli, fake, vault, default_policy):
    vault.client.write_data("auth/approle/role/net", data={"token_no_default_policy": not default_policy})
    cli.environment |= vault.approle()
    before, release = vault.live_tokens(), threading.Event()
    fake.on("set", lambda line: release.wait(60))
    head = "timeout: 100s\nsecrets: {key: 'vault:secret/net/edge#key'}"
    running = cli.start("run", cli.write(fake.job(head=head), "- run: set {{ secrets.key }}"), "--json")
    wait_until(lambda: fake.commands == ["set from-the-vault"], 90)
    [own] = vault.live_tokens() - before
    assert (vault.client.auth.token.lookup_accessor(own)["data"]["ttl"] <= 101) == default_policy
    os.kill(cli.worker_pid(), signal.SIGKILL)
    cli.finish(running).failed("worker_lost")
    release.set()
    assert (own not in vault.live_tokens()) == default_policy


def test_a_step_whose_capture_cannot_be_stored_is_not_repeated_unasked(cli, fake, vault):
    policy = 'path "secret/data/fixed/*" { capabilities = ["read"] }'
    vault.client.sys.create_or_update_policy("reader", policy)
    token = vault.client.auth.token.create(policies=["reader"], wrap_ttl="5m")["wrap_info"]["token"]
    cli.environment |= {"VAULT_ADDR": vault.address, "VAULT_WRAPPED_TOKEN": token}
    fake.on("mint", "made-by-the-appliance")
    head = "secrets: {made: {from: 'vault:secret/fixed/a#b', captured: true}}"
    outcome = cli.run(fake.job(head=head), "- {run: mint, capture: {made: .+}}")
    assert "refused to write" in outcome.failed("secret_unavailable")
    assert outcome.statuses == ["outcome_unknown"]
