"""`ensure` from CREATE to DELETE in each style of command line. The appliances are fakes."""

import copy
import json

import pytest

from bootstrapper._shared.protocol.state import apply_changes
from tests.drivers.fake_configurations import FakeIos, FakeJunos, FakePanOs
from tests.drivers.fake_fortigate import FakeFortiGate

HEAD = "name: site\ntimeout: 20s\nsecrets: {admin: env:A, ops: env:B}"
SSH = "set system services ssh"
WEB = "set address web ip-netmask 192.0.2.10/32"


@pytest.fixture
def run(direct, fake):
    direct.secrets |= {"admin": "admin-Old-7", "ops": "Zq7xK2m9-ops"}

    def run(driver, lines, action="CREATE", *, check=False, then=(), **keys):
        job = fake.job("username: admin", 'password: "{{ secrets.admin }}"', head=HEAD)
        steps = "".join(f"- {json.dumps(step)}\n" for step in ({"ensure": lines, **keys}, *then))
        return direct(job.replace("frr", driver), steps, action=action, check=check)

    return run


def go_through_life(run, driver, state, first, second, rejected):
    """Yields after the CREATE, and after the UPDATE."""
    found = state()
    assert run(driver, first, check=True).succeeded().json["steps"][0]["diff"]
    assert state() == found
    run(driver, first).succeeded()
    yield
    created = state()
    assert not run(driver, first, "UPDATE", check=True).succeeded().json["steps"][0].get("diff")
    assert "could not be undone" not in run(driver, rejected, "UPDATE").failed("rejected")
    assert state() == created
    later = {"run": "show version" if "forti" not in driver else "get system status", "expect": "never"}
    assert "could not be undone" not in run(driver, second, "UPDATE", then=[later]).failed(
        "expectation_failed"
    )
    assert state() == created
    run(driver, second, "UPDATE").succeeded()
    yield
    assert "stays" not in run(driver, second, "DELETE").succeeded().json["steps"][0]["note"]
    assert state() == found


def test_junos(run, fake):
    junos = FakeJunos(fake, SSH, 'set snmp location "old hall"', "set interfaces ge-0/0/1 unit 0 family inet")
    both = [f"{SSH} root-login deny", "set interfaces ge-0/0/1.0 family inet address 192.0.2.1/24"]
    first = [
        *both,
        'set snmp location "new hall"',
        "set system login user ops class operator",
        "set system login user ops authentication plain-text-password-value {{ secrets.ops }}",
        "set protocols bgp group up neighbor 192.0.2.2 peer-as 65001",
    ]
    second = [*both, "set protocols bgp group up neighbor 192.0.2.3 peer-as 65002"]
    rejected = [*second, "set system login user classless full-name Nobody"]
    life = go_through_life(
        run, "juniper_junos", lambda: sorted(junos.shown().splitlines()), first, second, rejected
    )
    next(life)
    assert "user ops authentication encrypted-password" in junos.shown()
    next(life)
    assert set(junos.shown().splitlines()) == {
        both[0],
        "set interfaces ge-0/0/1 unit 0 family inet address 192.0.2.1/24",
        'set snmp location "old hall"',
        second[-1],
    }
    assert list(life) == []
    assert (junos.unconfirmed, junos.pending()) == (None, "")


def test_a_line_that_two_of_ours_have_hidden_outlasts_both(run, fake):
    junos = FakeJunos(fake, bare := "set interfaces ge-0/0/1 unit 0 family inet")
    one, other = (f"{bare} address 192.0.2.{number}/24" for number in (1, 2))
    for lines, action in [(one, "CREATE"), ([one, other], "UPDATE"), (other, "UPDATE"), (other, "DELETE")]:
        run("juniper_junos", lines, action).succeeded()
    assert junos.shown() == bare


def cut_off(direct, done):
    """Leaves the state that a worker does which is killed as it sends its change."""
    first = next(event for event in done.events if type(event).__name__ == "StateChanged")
    direct.states = apply_changes([], [first])


def test_a_commit_that_a_killed_worker_has_left_unconfirmed_is_confirmed(run, fake, direct):
    junos = FakeJunos(fake, SSH)
    found = copy.deepcopy(junos.running)
    cut_off(direct, run("juniper_junos", "set system host-name a").succeeded())
    junos.unconfirmed = found
    run("juniper_junos", "set system host-name a", "UPDATE").succeeded()
    assert (junos.unconfirmed, "host-name a" in junos.shown()) == (None, True)


def test_panos(run, fake):
    panos = FakePanOs(fake, "set deviceconfig system hostname PA-VM", "set address dns ip-netmask 192.0.2.53")
    rule = 'set rulebase security rules "Allow web"'
    first = [
        "set deviceconfig system hostname fw1",
        WEB,
        f"{rule} destination [ dns web ]",
        f"{rule} action allow",
    ]
    second = [f"{rule} destination dns", f"{rule} action deny"]
    rejected = [*second, f"{rule} destination nowhere"]
    life = go_through_life(
        run, "paloalto_panos", lambda: copy.deepcopy(panos.running), first, second, rejected
    )
    next(life)
    assert set(first) < set(panos.shown().splitlines())
    next(life)
    assert panos.shown().splitlines()[2:] == second
    assert list(life) == []


@pytest.mark.parametrize("check", [False, True])
def test_what_another_has_not_committed_does_not_pass_for_being_in_force(run, fake, check):
    panos = FakePanOs(fake, "set deviceconfig system hostname PA-VM")
    panos.change(WEB)
    reason = run("paloalto_panos", WEB, check=check, timeout="0.5s").failed("busy")
    assert reason.endswith("commit or discard them")
    assert panos.pending() == f"+{WEB}"


def test_what_a_killed_worker_has_not_committed_is_sent_again(run, fake, direct):
    panos = FakePanOs(fake, "set deviceconfig system hostname PA-VM")
    found = copy.deepcopy(panos.running)
    cut_off(direct, run("paloalto_panos", WEB).succeeded())
    panos.running = found
    run("paloalto_panos", WEB, "UPDATE").succeeded()
    assert WEB in panos.shown()


@pytest.mark.parametrize(("vdoms", "has_transactions"), [(False, True), (True, False)])
def test_fortios(run, fake, vdoms, has_transactions):
    gate = FakeFortiGate(fake, vdoms=vdoms)
    gate.has_transactions = has_transactions

    def lines(address, *settings):
        own = ["config firewall address", f"edit {address}", "set subnet 192.0.2.0/24", "next", "end"]
        own += ["config firewall policy", "edit 1", f"set dstaddr {address}", *settings, "next", "end"]
        admin = ["config system admin", "edit new", "set password {{ secrets.ops }}", "next", "end"]
        return [*gate.in_root, *own, *["end"] * vdoms, *gate.in_global, *admin, *["end"] * vdoms]

    gate.running[(*gate.in_root, "config firewall address", "edit theirs")] = {"comment": "kept"}
    first, second = lines("web", "set name out", "set nat enable"), lines("mail", "set nat disable")
    policy = (*gate.in_root, "config firewall policy", "edit 1")
    life = go_through_life(
        run,
        "fortinet_fortios",
        lambda: copy.deepcopy(gate.running),
        first,
        second,
        lines("mail", "set colour 3"),
    )
    next(life)
    assert gate.running[gate.account("new")] == {"password": "Zq7xK2m9-ops"}
    next(life)
    assert gate.running[policy] == {"dstaddr": "mail", "nat": "disable"}
    assert (*gate.in_root, "config firewall address", "edit web") not in gate.running
    gate.running[policy]["nat"] = "enable"
    run("fortinet_fortios", second, "UPDATE").succeeded()
    assert gate.running[policy]["nat"] == "disable"
    assert list(life) == []


IOS = """\
username ops privilege 15 secret 0 {{ secrets.ops }}
vlan 10
vlan 12
interface GigabitEthernet2
 description uplink
 ip address 192.0.2.1 255.255.255.0
 no shutdown
interface Loopback1
 description own
router bgp 65000
 neighbor 192.0.2.2 remote-as 65001
 neighbor 192.0.2.2 description up
ip access-list extended IN
 permit tcp any any eq 22
 deny ip any any
ip access-list extended OUT
 10 permit icmp any any
banner motd #
New
#
"""


@pytest.mark.vm
@pytest.mark.parametrize("has_archive", [True, False])
def test_ios(run, fake, has_archive):
    ios = FakeIos(fake, has_archive=has_archive)
    second = IOS.partition("vlan 10\n")[2].partition("banner")[0].replace("192.0.2.2", "192.0.2.3")
    second = second.replace("permit tcp any any eq 22", "permit udp any any").replace("icmp", "gre")

    def run_and_save(*arguments, then=({"save": True},), **keys):
        done = run(*arguments, then=then, **keys)
        assert ("repeating" in done.log, ios.saved or ios.shown()) == (False, ios.shown())
        return done

    life = go_through_life(run_and_save, "cisco_ios", ios.shown, IOS, second, f"{second}bogus\n")
    next(life)
    assert "vlan 10-12" in ios.shown()
    next(life)
    assert "vlan 11-12\nbanner motd ^C\nOld\n^C" in ios.shown()
    entries = sorted(ios.running["ip access-list extended IN"])
    assert [each.split()[1:3] for each in entries] == [["permit", "udp"], ["deny", "ip"]]
    assert ios.running["ip access-list extended OUT"] == ["10 permit gre any any"]
    assert ("192.0.2.2" in ios.shown(), "username" in ios.shown()) == (False, False)
    assert list(life) == []


@pytest.mark.parametrize(
    "driver", ["linux", "bird", "mikrotik_routeros", "netmiko:cisco_ios", "script", "haproxy"]
)
def test_a_driver_that_cannot_read_its_configuration_refuses_before_a_launch(direct, driver):
    where = "" if driver == "script" else ", host: 127.0.0.1, port: 1"
    where += "" if driver in ("script", "haproxy") else ", username: a"
    job = f"version: 1\nname: a\nappliances: {{a: {{driver: '{driver}'{where}}}}}\nsteps: [ensure: a]"
    assert "operation 'ensure'" in direct(job).failed("invalid_job", 2)
