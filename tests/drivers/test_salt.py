"""The salt driver and templates/jobs/group-member.yaml, on one real master and real minions."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._worker.sessions.handle import ApplianceHandle
from bootstrapper.driver import Reply
from tests.lab.direct import Direct
from tests.lab.haproxy import Haproxy
from tests.lab.network import isolated_network
from tests.lab.salt import EXAMPLE, USERNAME, Master, Member, Membership, new_key
from tests.lab.waiting import wait_until

pytestmark = [pytest.mark.vm, pytest.mark.timeout(400)]

JOB = """
version: 1
inputs:
  master: string
  master_port: number
  master_ca: text
  master_eauth: string
  username: string
  key: {type: text, default: ""}
secrets: {master_password: "env:SALT_API_PASSWORD"}
appliances:
  master:
    driver: salt
    host: "{{ inputs.master }}"
    port: "{{ inputs.master_port }}"
    ca_cert: "{{ inputs.master_ca }}"
    username: "{{ inputs.username }}"
    password: "{{ secrets.master_password }}"
    options: {eauth: "{{ inputs.master_eauth }}"}
steps:
"""
# The minion runs first, and `enrol` accepts the key that it offers.
ENROLLING_JOB = (
    EXAMPLE.read_text().partition("\nsteps:\n")[0]
    + """
steps:
  - {appliance: master, show_key: "{{ inputs.name }}", capture: {finger: "{{ reply.json.master_finger }}"}}
  - appliance: member
    config: |
      mkdir -p /etc/salt/minion.d
      cat >/etc/salt/minion.d/member.conf <<'END'
      id: '{{ inputs.name }}'
      master: '{{ inputs.master }}'
      rejected_retry: true
      acceptance_wait_time: 2
      master_finger: '{{ captured.finger }}'
      END
      systemctl start salt-minion
  - appliance: member
    run: cat /etc/salt/pki/minion/minion.pub
    until: END PUBLIC KEY
    capture: {public_key: '-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----'}
  - appliance: master
    enrol: {name: "{{ inputs.name }}", public_key: "{{ captured.public_key }}", patience: 1s}
  - appliance: master
    revoke: {name: "{{ inputs.name }}", public_key: "{{ captured.public_key | default('') }}", stop: true}
    actions: [DELETE]
"""
)
# It cuts the worker's connection after the command whose turn it is.
CUTTING_SUDO = """#!/bin/sh
"$@"; status=$?
if [ -s /run/cut ] && echo "$*" | grep -qf /run/cut; then rm /run/cut; kill -KILL $PPID; fi
exit $status
"""


@pytest.fixture(scope="module")
def master(tmp_path_factory):
    folder = tmp_path_factory.mktemp("salt")
    with isolated_network(), Master(folder) as started, Haproxy(folder) as started.haproxy:
        yield started


@pytest.fixture
def members(master, tmp_path_factory):
    with ExitStack() as machines:

        def member(number):
            machine = machines.enter_context(Member(f"127.0.0.{number + 2}"))
            return Membership(machine, master, Direct(tmp_path_factory.mktemp("member")))

        yield lambda count: [member(number) for number in range(count)]


@pytest.fixture
def ask(master, direct):
    def ask(step, key="", username=USERNAME, password=master.password):
        direct.secrets = {"master_password": password}
        inputs = {name: str(value) for name, value in master.inputs().items()}
        return direct(JOB, step, inputs=inputs | {"username": username, "key": key})

    return ask


def after_wheel(monkeypatch, function, act, before=False):
    """Do something once, beside one of the driver's calls to the real master."""
    kind = find_driver("salt", {}).module._Name
    real = kind.wheel

    def wheel(self, called, **arguments):
        if called != function:
            return real(self, called, **arguments)
        monkeypatch.setattr(kind, "wheel", real)
        if before:
            act()
            return real(self, called, **arguments)
        result = real(self, called, **arguments)
        act()
        return result

    monkeypatch.setattr(kind, "wheel", wheel)


def test_a_member_joins_with_a_key_of_its_own_which_is_written_nowhere_else(master, members, cli):
    [member] = members(1)
    baked_private, baked = new_key()
    script = 'mkdir -p $0; echo "$1" >$0/minion.pem; echo "$2" >$0/minion.pub'
    member.machine.inside("sh", "-ec", script, "/etc/salt/pki/minion", baked_private, baked)
    cli.environment |= {
        "MEMBER_SSH_KEY": member.machine.key.read_text(),
        "SALT_API_PASSWORD": master.password,
    }
    inputs = [word for pair in (member.inputs | {"name": "007"}).items() for word in ("-i", "=".join(pair))]

    cli("run", EXAMPLE, *inputs, "--json").succeeded()
    assert master.answering("007") == {"007"}
    assert master.keys()["007"] == member.machine.minion_key() != baked
    assert master.haproxy.pool()["007"] == f"{member.machine.address}:2200"

    cli.environment["BOOTSTRAPPER_HOME"] = str(cli.folder / "another ledger")
    stranger = cli("run", EXAMPLE, *inputs, "--action", "DELETE", "--json")
    cli.environment["BOOTSTRAPPER_HOME"] = str(cli.home)
    assert "stays because 'public_key' is blank" in stranger.succeeded().out
    assert master.answering("007") == {"007"}

    cli("run", EXAMPLE, *inputs, "--action", "DELETE").succeeded()
    assert master.answering("007") == set()
    wait_until(lambda: not member.machine.systemctl("is-active"), interval=0.2)
    assert "007" not in master.keys() | master.keys("pending") | master.haproxy.pool()
    written = cli.everything_written()
    assert member.machine.minion_key().splitlines()[1] in written
    assert not [
        line
        for line in [*member.machine.minion_key("pem").splitlines()[2:-2], master.password]
        if line in written
    ]


@pytest.mark.long
def test_a_name_passes_from_a_dead_member_and_never_from_a_live_one(master, members, ask):
    old, new = members(2)
    old.run("web").succeeded()

    assert "the name 'web' belongs to a minion that is alive" in new.run("web", patience="60s").failed(
        "rejected"
    )
    new.leave("web").succeeded()
    assert "is alive" in ask("- revoke: {name: web, any_key: true}").failed("rejected")
    assert master.traces("web") == {"accepted": old.machine.minion_key()}
    assert master.haproxy.pool()["web"] == f"{old.machine.address}:2200"

    old.machine.systemctl("stop")
    assert "it replaces a minion of that name" in new.run("web").succeeded().out
    assert "belongs to another key, which stays" in old.leave("web").succeeded().out
    assert master.keys()["web"] == new.machine.minion_key()
    assert master.haproxy.pool()["web"] == f"{new.machine.address}:2200"
    assert master.answering("web") == {"web"}
    assert "web" not in master.keys("denied")

    # The minion runs on, so only the revocation can silence it.
    ask('- revoke: {name: web, public_key: "{{ inputs.key }}"}', new.machine.minion_key()).succeeded()
    assert master.answering("web") == set()
    assert new.machine.systemctl("is-active")
    assert master.keys().get("web") is None


def test_a_minion_that_is_slow_to_answer_is_not_taken_for_dead(master, members, ask):
    [member] = members(1)
    member.run("slow").succeeded()
    member.machine.systemctl("stop")
    # The master asks a silent minion for its jobs, so that has to be slow too.
    folder = "/etc/salt/var/extension_modules/modules"
    for module, function in (("test", "ping"), ("saltutil", "find_job")):
        code = f"import time\ndef {function}(*_, **__):\n    time.sleep(5)\n    return True\n"
        member.machine.inside("sh", "-c", f"mkdir -p {folder}; echo '{code}' >{folder}/{module}.py")
    member.machine.systemctl("start")
    assert "is alive" in ask("- revoke: {name: slow, any_key: true}").failed("rejected")
    assert master.keys()["slow"] == member.machine.minion_key()
    member.leave("slow").succeeded()


def test_enrolling_goes_on_after_a_crash_at_each_point_where_something_has_changed(
    master, members, monkeypatch
):
    [member] = members(1)
    (master.key_folder("accepted") / "crashing").write_text(new_key()[1])
    member.machine.inside("sh", "-c", "cat >/run/bin/sudo", input=CUTTING_SUDO)
    for command in ("systemctl stop", "rm -f", "mkdir", "ssh-keygen -q", "tee", "cp -RL", "rm -r "):
        member.machine.inside("sh", "-c", "cat >/run/cut", input=f"^{command}\n")
        member.run("crashing").failed("outcome_unknown")

    def crash():
        raise Failure(Kind.OUTCOME_UNKNOWN, "the worker has died")

    for function in ("key.delete_dict", "key.accept_dict"):
        after_wheel(monkeypatch, function, crash)
        assert "the worker has died" in member.run("crashing").failed("outcome_unknown")
    for command in ("tee .*member.new", "mv", "systemctl start"):
        member.machine.inside("sh", "-c", "cat >/run/cut", input=f"^{command}\n")
        member.run("crashing").failed("outcome_unknown")
    member.run("crashing").succeeded()
    key = member.machine.minion_key()
    assert master.keys()["crashing"] == key

    # Even with no record of the runs before.
    member.memory = Checkpoint()
    again = member.run("crashing").succeeded()
    assert "key.accept_dict" not in again.log
    assert "key.delete_dict" not in again.log
    assert master.keys()["crashing"] == member.machine.minion_key() == key
    assert master.answering("crashing") == {"crashing"}


@pytest.mark.long
def test_twenty_members_that_join_at_once_all_arrive_and_all_leave(master, members):
    group = {f"many-{number}": member for number, member in enumerate(members(20))}

    def until_done(name, action):
        """`direct` ends a run after 100 s, which a busy machine may need twice."""
        done = group[name].run(name, action)
        return (group[name].run(name, action) if done.json["error"] == "timeout" else done).succeeded()

    with ThreadPoolExecutor(20) as threads:
        list(threads.map(until_done, group, ["CREATE"] * 20))
        assert master.answering("many-*", 60) == group.keys()
        assert (
            master.keys().items()
            >= {name: member.machine.minion_key() for name, member in group.items()}.items()
        )
        assert all(
            master.haproxy.pool()[name].startswith(f"{each.machine.address}:") for name, each in group.items()
        )
        list(threads.map(until_done, group, ["DELETE"] * 20))
    assert not group.keys() & {*master.keys(), *master.keys("pending"), *master.haproxy.pool()}


def test_a_read_that_gets_500_is_tried_again_and_a_change_is_not(master, ask, monkeypatch):
    """The 500 is a fake: the real salt-api gives it only now and then, under load."""
    real, faults = ApplianceHandle.call, []

    def call(self, name, **arguments):
        if faults[:1] == [arguments["json"][0]["fun"]]:
            faults.pop(0)
            return Reply(status=500)
        return real(self, name, **arguments)

    monkeypatch.setattr(ApplianceHandle, "call", call)
    key = new_key()[1]
    (master.key_folder("pending") / "shaky").write_text(key)
    step = '- {enrol: {name: shaky, public_key: "{{ inputs.key }}"}, timeout: 30s}'

    faults += ["key.print"] * 3
    assert "key.print got 500" in ask(step, key).failed("rejected")
    faults += ["key.print", "key.print", "key.accept_dict"]
    assert "key.accept_dict got 500" in ask(step, key).failed("rejected")
    assert "shaky" in master.keys("pending")


def test_another_pending_key_of_the_name_is_never_left_accepted(master, ask, monkeypatch):
    (_, ours), (_, other) = new_key(), new_key()
    pending, bystander = (master.key_folder("pending") / name for name in ("wanted", "wanted-2"))
    step = '- {enrol: {name: wanted, public_key: "{{ inputs.key }}"}, timeout: 30s}'

    def give_up():
        raise Failure(Kind.CANCELLED, "it has deleted a key")

    pending.write_text(other)
    bystander.write_text(other)
    after_wheel(monkeypatch, "key.delete_dict", give_up)
    done = ask(step, ours)
    done.failed("cancelled")
    assert "key.accept_dict" not in done.log
    assert "wanted" not in master.keys() | master.keys("pending")

    # The key changes between the look and the acceptance.
    pending.write_text(ours)
    after_wheel(monkeypatch, "key.delete_dict", give_up)
    after_wheel(monkeypatch, "key.accept_dict", lambda: pending.write_text(other), before=True)
    ask(step, ours).failed("cancelled")
    assert "wanted" not in master.keys() | master.keys("pending")
    assert master.keys("pending")["wanted-2"] == other


@pytest.mark.long
def test_a_running_minion_is_enrolled_and_the_example_takes_it_over_without_a_restart(master, members):
    first, rival = members(2)
    first.job = rival.job = ENROLLING_JOB
    (master.key_folder("accepted") / "running").write_text(new_key()[1])
    assert "it replaces a minion of that name" in first.run("running").succeeded().out
    held = {"accepted": first.machine.minion_key()}
    assert master.traces("running") == held

    assert "belongs to a minion that is alive" in rival.run("running").failed("rejected")
    rival.machine.kill()
    rival.leave("running").succeeded()
    assert master.traces("running") == held

    process = first.machine.inside("cat", "/etc/salt/pid")
    first.job = EXAMPLE.read_text()
    first.run("running", "UPDATE").succeeded()
    assert first.machine.inside("cat", "/etc/salt/pid") == process
    assert master.answering("running") == {"running"}

    first.job = ENROLLING_JOB
    first.leave("running").succeeded()
    wait_until(lambda: not first.machine.systemctl("is-active"), interval=0.2)
    assert master.traces("running") == {}


@pytest.mark.parametrize("state", ["accepted", "pending", "denied"])
def test_a_key_is_deleted_by_its_name_alone_only_if_that_is_asked_for(master, ask, state):
    (_, ours), (_, other) = new_key(), new_key()
    (master.key_folder(state) / "theirs").write_text(other)
    for key in ("", ours):
        ask('- revoke: {name: theirs, public_key: "{{ inputs.key }}", stop: true}', key).succeeded()
        assert master.traces("theirs") == {state: other}
    assert "or 'any_key: true'" in ask("- revoke: {name: theirs}").failed("rejected")
    assert master.traces("theirs")
    ask("- revoke: {name: theirs, any_key: true, patience: 1s}").succeeded()
    ask("- revoke: {name: theirs}").succeeded()
    assert master.traces("theirs") == {}


def test_a_master_that_fails_to_file_a_job_has_still_carried_it_out(master, ask, monkeypatch):
    kind, calls = find_driver("salt", {}).module._Name, []
    real = kind._call
    lost = "CommandExecutionError: /var/cache/salt/master/jobs/8e/525920e4d6/.minions.p does not exist"

    def call(self, call, reads):
        result = real(self, call, reads)
        calls.append(call["fun"])
        return result if reads and len(calls) % 2 == 0 else {"data": {"success": False, "return": lost}}

    monkeypatch.setattr(kind, "_call", call)
    _, key = new_key()
    (master.key_folder("pending") / "unfiled").write_text(key)
    ask('- accept: {name: unfiled, public_key: "{{ inputs.key }}"}', key).succeeded()
    assert master.traces("unfiled") == {"accepted": key}
    ask('- revoke: {name: unfiled, public_key: "{{ inputs.key }}"}', key).succeeded()
    assert master.traces("unfiled") == {}
    assert [each for each in calls if each != "key.print"] == ["key.accept_dict", "key.delete_dict"]


def test_silence_on_one_master_is_no_reason_for_accept_to_replace_a_key(master, ask):
    (_, ours), (_, other) = new_key(), new_key()
    step = '- accept: {name: taken, public_key: "{{ inputs.key }}"}'
    (master.key_folder("accepted") / "taken").write_text(other)
    assert "has no offer of this key" in ask(step, ours).failed("rejected")
    (master.key_folder("denied") / "taken").write_text(ours)
    assert "'replaces' does not give that one" in ask(step, ours).failed("rejected")
    assert master.traces("taken") == {"accepted": other, "denied": ours}


def test_a_key_that_the_operator_has_rejected_stays_so(master, ask):
    _, key = new_key()
    (master.key_folder("rejected") / "banned").write_text(key)
    arguments = '{name: banned, public_key: "{{ inputs.key }}"}'
    for operation in ("enrol", "claim", "accept"):
        assert "is rejected on the master" in ask(f"- {operation}: {arguments}", key).failed("rejected")
    ask(f"- revoke: {arguments}", key).succeeded()
    ask("- {show_key: banned, expect: \"{{ reply.json.state == 'rejected' }}\"}").succeeded()
    assert master.keys("rejected") == {"banned": key}


def test_a_login_that_falls_short_is_explained(master, ask):
    ask("- show_key: web", password="not-the-password").failed("login_refused")
    reason = ask("- show_key: web", username="viewer").failed("rejected")
    assert "key.finger_master got 401; allow it for this user in the master's 'external_auth'" in reason
