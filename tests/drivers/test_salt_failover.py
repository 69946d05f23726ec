"""templates/jobs/group-member.yaml with a backup master, on two real masters and real minions."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.step import StepRun
from tests.lab.direct import Direct
from tests.lab.haproxy import Haproxy
from tests.lab.network import isolated_network
from tests.lab.salt import EXAMPLE, Master, Masters, Member, Membership, new_key
from tests.lab.waiting import wait_until

pytestmark = [pytest.mark.vm, pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def masters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("salt")
    # So a master changes its AES key within a second of each deletion, and not within a minute.
    with isolated_network(), Masters(folder, loop_interval=1) as started, Haproxy(folder) as started.haproxy:
        yield started


@pytest.fixture
def new_member(masters, tmp_path_factory):
    addresses = (f"127.0.0.{number}" for number in itertools.count(2))
    with ExitStack() as machines:

        def new_member(address=None):
            machine = machines.enter_context(Member(address or next(addresses)))
            return Membership(machine, masters, Direct(tmp_path_factory.mktemp("member")))

        yield new_member


@pytest.fixture
def down(monkeypatch):
    @contextmanager
    def down(master):
        """Meanwhile, a run waits only a few seconds for an appliance."""
        real = ApplianceConnection.session
        master.stop()
        try:
            with monkeypatch.context() as patch:
                patch.setattr(ApplianceConnection, "session", lambda self, until: real(self, until.within(5)))
                yield
        finally:
            master.start()

    return down


def traces(masters, name):
    return [master.traces(name) for master in masters]


def accepted_by_both(member):
    return [{"accepted": member.machine.minion_key()}] * 2


def answers_through(master, name):
    return wait_until(lambda: master.answering(name, 2), 90)


def has_exited(member):
    return wait_until(lambda: not member.machine.systemctl("is-active"), interval=0.2)


def minion_process(member):
    return member.machine.inside("cat", "/etc/salt/pid")


def before_step(patch, name, act):
    real = StepRun._execute

    def execute(self):
        if self.step.name == name:
            act()
        return real(self)

    patch.setattr(StepRun, "_execute", execute)


def test_a_minion_fails_over_and_leaves_while_the_first_master_is_down(
    masters, new_member, down, monkeypatch
):
    member, at_start = new_member(), []
    with monkeypatch.context() as patch:
        before_step(patch, "start the minion", lambda: at_start.extend(traces(masters, "web")))
        member.run("web").succeeded()
    assert at_start == accepted_by_both(member)
    assert masters.first.answering("web") == {"web"}
    assert masters.backup.answering("web", 2) == set()

    with down(masters.first):
        answers_through(masters.backup, "web")
        member.leave("web").failed("unreachable")
        has_exited(member)
        assert traces(masters, "web") == [{"accepted": member.machine.minion_key()}, {}]
    with down(masters.backup):
        member.run("web", "DELETE").succeeded()
    assert traces(masters, "web") == [{}, {}]
    assert "web" not in masters.haproxy.pool()


@pytest.mark.long
def test_a_minion_that_has_yet_to_fail_over_leaves_no_key_on_the_backup(masters, new_member, down):
    member = new_member()
    member.run("slow").succeeded()
    with down(masters.first):
        member.leave("slow", patience="60s").failed("unreachable")
        has_exited(member)
    member.run("slow", "DELETE").succeeded()
    assert traces(masters, "slow") == [{}, {}]


@pytest.mark.long
def test_a_minion_keeps_its_name_and_is_stopped_whichever_master_it_is_on(masters, new_member, down):
    holder = new_member()
    holder.run("held").succeeded()
    process = minion_process(holder)

    def refuses_a_newcomer():
        newcomer = new_member()
        assert "belongs to a minion that is alive" in newcomer.run("held").failed("rejected")
        assert traces(masters, "held") == accepted_by_both(holder)
        newcomer.leave("held").succeeded()
        assert traces(masters, "held") == accepted_by_both(holder)

    refuses_a_newcomer()
    with down(masters.first):
        answers_through(masters.backup, "held")
    assert masters.first.answering("held", 2) == set()
    refuses_a_newcomer()

    holder.run("held", "UPDATE").succeeded()
    assert minion_process(holder) == process
    holder.leave("held").succeeded()
    has_exited(holder)
    assert traces(masters, "held") == [{}, {}]


@pytest.mark.long
def test_a_member_with_a_new_disk_takes_the_name_and_a_late_leave_does_not_take_it_back(masters, new_member):
    old = new_member()
    old.run("again").succeeded()
    old.machine.kill()
    (masters.backup.key_folder("denied") / "again").write_text(new_key()[1])
    new = new_member(old.machine.address)
    new.run("again").succeeded()
    assert traces(masters, "again") == accepted_by_both(new)
    old.leave("again").succeeded()
    assert traces(masters, "again") == accepted_by_both(new)
    assert masters.first.answering("again") == {"again"}

    new.machine.kill()
    new.leave("again").succeeded()
    assert traces(masters, "again") == [{}, {}]


def test_a_join_needs_both_masters_and_goes_on_when_the_second_is_back(masters, new_member, down):
    member = new_member()
    with down(masters.backup):
        member.run("early").failed("unreachable")
    assert traces(masters, "early") == [{}, {}]
    assert not member.machine.systemctl("is-active")
    assert "early" not in masters.haproxy.pool()
    member.run("early").succeeded()
    assert traces(masters, "early") == accepted_by_both(member)


@pytest.mark.parametrize(
    ("step", "others"),
    [
        ("read its public key", "accepted"),
        ("read its public key", "pending"),
        ("offer the key", "accepted"),
        ("accept", "accepted"),
        ("accept", "pending"),
        ("accept", None),
        ("accept on the backup", None),
        ("start the minion", None),
        ("wait for it to log in", None),
    ],
)
@pytest.mark.long
def test_a_cancelled_join_leaves_nothing_of_its_own_and_takes_nothing_of_anothers(
    masters, new_member, monkeypatch, step, others
):
    name = f"{step}-{others}".replace(" ", "-")
    if others:
        key = new_key()[1]
        for master in masters:
            (master.key_folder(others) / name).write_text(key)
    before = traces(masters, name)

    def cancel():
        raise Failure(Kind.CANCELLED, "the member has left")

    member = new_member()
    before_step(monkeypatch, step, cancel)
    member.run(name).failed("cancelled")
    member.leave(name, patience="8s").succeeded()
    has_exited(member)
    assert traces(masters, name) == before


@pytest.mark.long
def test_an_update_adds_a_backup_and_another_changes_nothing(masters, new_member, down, cli):
    member = new_member()
    cli.environment |= {
        "MEMBER_SSH_KEY": member.machine.key.read_text(),
        "SALT_API_PASSWORD": masters.password,
    }

    def run(*options, **inputs):
        given = member.inputs | {"name": "grown"} | inputs
        words = [word for pair in given.items() for word in ("-i", "=".join(pair))]
        return cli("run", EXAMPLE, *words, "--json", *options).succeeded()

    run(backup_master="", backup_master_ca="")
    key = member.machine.minion_key()
    assert traces(masters, "grown") == [{"accepted": key}, {}]
    run("--action", "UPDATE")
    assert traces(masters, "grown") == [{"accepted": key}] * 2

    process = minion_process(member)
    run("--action", "UPDATE")
    check = run("--action", "UPDATE", "--check")
    assert check.json["changed"] is False, check.err
    assert minion_process(member) == process
    with down(masters.first):
        answers_through(masters.backup, "grown")

    run("--action", "DELETE", backup_master="", backup_master_ca="")
    has_exited(member)
    assert traces(masters, "grown") == [{}, {}]
    assert member.machine.minion_key("pem").splitlines()[5] not in cli.everything_written()


def test_a_minion_that_exits_fails_the_join_at_once(new_member, monkeypatch):
    member = new_member()
    before_step(monkeypatch, "wait for it to log in", lambda: member.machine.systemctl("stop"))
    assert "the minion has exited" in member.run("broken").failed("expectation_failed")


def test_a_backup_with_a_key_pair_of_its_own_is_refused(masters, new_member, tmp_path):
    member = new_member()
    with Master(tmp_path, "127.0.2.1", masters.password) as stranger:
        inputs = {"backup_master": stranger.host, "backup_master_ca": stranger.certificate.read_text()}
        assert "with the master's key pair" in member.run("odd", **inputs).failed("expectation_failed")
        assert stranger.traces("odd") == masters.first.traces("odd") == {}


@pytest.mark.long
def test_members_join_while_others_leave_and_the_aes_keys_change(masters, new_member):
    leavers = {f"churn-old-{number}": new_member() for number in range(4)}
    joiners = {f"churn-new-{number}": new_member() for number in range(4)}
    decoy = new_key()[1]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: leavers[name].run(name).succeeded(), leavers))
        runs = [threads.submit(each.leave, name, patience="30s") for name, each in leavers.items()]
        runs += [threads.submit(each.run, name) for name, each in joiners.items()]

        def delete_until_done():
            for master in masters:
                (master.key_folder("pending") / "decoy").write_text(decoy)
                master.call(client="wheel", fun="key.delete", match="decoy")
            return all(run.done() for run in runs)

        wait_until(delete_until_done, 200, 2)
    for run in runs:
        run.result().succeeded()
    for name, member in leavers.items():
        has_exited(member)
        assert traces(masters, name) == [{}, {}]
    for name, member in joiners.items():
        assert traces(masters, name) == accepted_by_both(member)
