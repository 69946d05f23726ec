"""A `save` succeeds only if what the run has configured is in the saved configuration. On real FRR."""

import shutil

import pytest

from tests.drivers.test_whole_frr import HEAD
from tests.lab.logins import kill_logins

BGP = "- {name: bgp, config: [router bgp 65000, neighbor 192.0.2.1 remote-as 65001]}\n"
GO = "ip route 203.0.113.0/24 blackhole"
# It waits without a word to bgpd, so nothing but the save can notice a restart.
WAIT = "- {name: wait, run: show running-config staticd, until: 203.0.113.0}\n"
SAVE = "- save: true\n"


def run_with(cli, router, steps, meanwhile, head=HEAD):
    running = cli.start("run", cli.write(head, steps), "--json")
    assert any("wait ..." in line for line in running.stderr)
    meanwhile()
    router.vtysh("configure terminal", GO)
    return cli.finish(running)


@pytest.mark.vm
@pytest.mark.parametrize("driver", ["frr", "netmiko:cisco_ios"])
def test_what_a_daemon_has_lost_behind_the_session_is_repeated(cli, router, driver):
    head = HEAD.replace("driver: frr", f"driver: '{driver}'")
    run_with(cli, router, BGP + WAIT + SAVE, lambda: router.restart("bgpd"), head).succeeded()
    assert "neighbor 192.0.2.1 remote-as 65001" in router.saved()
    assert router.sshd_log().count("Accepted password") == 1


def test_so_is_a_line_that_cannot_be_seen(cli, router):
    with (router.folder / "frr/bgpd.conf").open("a") as file:
        file.write("router bgp 65000\n")
    steps = "- config: [router bgp 65000, no bgp ebgp-requires-policy]\n" + WAIT + SAVE
    run_with(cli, router, steps, lambda: router.restart("bgpd")).succeeded()
    assert "no bgp ebgp-requires-policy" in router.saved()


def test_so_is_a_line_that_someone_has_removed(cli, router):
    def remove():
        router.vtysh("configure terminal", "router bgp 65000", "no neighbor 192.0.2.1")

    run_with(cli, router, BGP + WAIT + SAVE, remove).succeeded()
    assert "neighbor 192.0.2.1 remote-as 65001" in router.saved()


def test_nothing_is_saved_while_a_daemon_is_down(cli, router):
    cli.take(HEAD, BGP, SAVE).succeeded()
    saved = router.saved()
    steps = "- config: ip route 198.51.100.0/24 blackhole\n" + WAIT + SAVE
    assert "bgpd" in run_with(cli, router, steps, lambda: router.stop("bgpd")).failed("rejected")
    assert router.saved() == saved


def test_what_is_lost_across_a_reconnection_is_repeated(cli, router):
    """The second login takes place after bgpd's restart, so its vtysh has nothing to warn of."""
    steps = BGP + "- {name: wait, run: show version, reconnect: true}\n" + SAVE
    running = cli.start("run", cli.write(HEAD, steps), "--json")
    assert any("wait ..." in line for line in running.stderr)
    router.restart("bgpd")
    kill_logins(router, router.username)
    assert "repeating 'bgp'" in cli.finish(running).succeeded().err
    assert "neighbor 192.0.2.1 remote-as 65001" in router.saved()


def test_a_step_is_repeated_without_the_last_line_that_cut_the_connection(direct, fake):
    def restart(line):
        fake.configuration.clear()
        line.connection.close()

    fake.on("reload", restart)
    direct(fake.job(), "- {config: [ip router-id 192.0.2.1, reload], reconnect: true}\n", SAVE).succeeded()
    assert fake.commands == ["ip router-id 192.0.2.1", "reload", "ip router-id 192.0.2.1", "write memory"]


def test_a_later_step_may_take_back_what_an_earlier_one_has_set(cli, router):
    steps = BGP + "- config: [router bgp 65000, no neighbor 192.0.2.1]\n" + SAVE
    assert not any("repeating" in note for note in cli.take(HEAD, steps).succeeded().notes)
    assert "router bgp 65000" in router.saved()
    assert "192.0.2.1" not in router.saved()


def test_a_save_that_one_daemon_fails_is_rejected_in_its_words(cli, router):
    etc = router.folder / "frr"
    (etc / "vtysh.conf").write_text("no service integrated-vtysh-config\n")
    cli.take(HEAD, SAVE).succeeded()
    shutil.chown(etc / "bgpd.conf", "root", "root")
    (etc / "bgpd.conf").chmod(0o600)
    etc.chmod(0o1775)
    shutil.chown(etc, "root", "frr")
    assert "Can't" in cli.take(HEAD, BGP, SAVE).failed("rejected")
    assert "router bgp" not in (etc / "bgpd.conf").read_text()
