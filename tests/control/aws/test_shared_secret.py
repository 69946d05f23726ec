"""Fleets whose rows each have a key of one secret. moto has no quota of versions, so a fake adds it."""

import json
import secrets
from datetime import timedelta

import pytest

from bootstrapper._control.stores.aws import SecretsManager
from bootstrapper._control.stores.aws_batch import BatchedSecrets
from bootstrapper._shared.errors import Failure, Kind
from tests.lab.waiting import wait_until

SET = "- config: key {{ inputs.name }} {{ secrets.s }}"
CAPTURE = "- {run: mint, capture: {s: 'token (\\S+)'}}"


class Fleet:
    def __init__(self, account, wire, call, fake, folder):
        self.client, self.wire, self.call, self.fake, self.folder = account.secrets, wire, call, fake, folder
        self.name = f"fleet-{secrets.token_hex(4)}"
        wire.after["PutSecretValue"] = self.enforce_quota

    def enforce_quota(self, reply):
        if "Error" not in reply and self.versions() >= 100:
            self.wire.fail("PutSecretValue", 400, "LimitExceededException")

    def versions(self):
        return len(
            self.client.list_secret_version_ids(SecretId=self.name, IncludeDeprecated=True)["Versions"]
        )

    def fill(self, count, **more):
        keys = {f"r{number}": f"old-password-{number}" for number in range(count)} | more
        self.client.create_secret(Name=self.name, SecretString=json.dumps(keys))
        return keys

    def stored(self):
        return json.loads(self.client.get_secret_value(SecretId=self.name)["SecretString"])

    def in_force(self):
        return dict(command.split()[1:] for command in self.fake.commands if command.startswith("key "))

    def run(self, count, options, step=SET, *flags):
        return self.call(*self.arguments(count, options, step), *flags)

    def arguments(self, count, options, step=SET):
        reference = f"aws:{self.name}#{{{{ inputs.name }}}}"
        head = f"inputs: {{name: string}}\nsecrets: {{s: {{from: '{reference}', {options}}}}}"
        (self.folder / "job.yaml").write_text(self.fake.job(head=head) + step)
        (self.folder / "rows.csv").write_text("name\n" + "".join(f"r{n}\n" for n in range(count)))
        return "run", self.folder / "job.yaml", "--each", self.folder / "rows.csv"


@pytest.fixture
def fleet(account, wire, call, fake, tmp_path):
    return Fleet(account, wire, call, fake, tmp_path)


@pytest.mark.parametrize(
    "count", [11, pytest.param(200, marks=[pytest.mark.vm, pytest.mark.long, pytest.mark.timeout(600)])]
)
def test_keys_are_generated_in_one_version_and_rotated_in_two(fleet, count):
    fleet.run(count, "generate: true, rotate: true").succeeded()
    first = fleet.in_force()
    assert (fleet.stored(), len(set(first.values())), fleet.versions()) == (first, count, 1)
    fleet.run(count, "generate: true, rotate: true").succeeded()
    assert fleet.stored() == fleet.in_force() | {f"{key}.previous": value for key, value in first.items()}
    assert not set(first.values()) & set(fleet.in_force().values())
    assert fleet.versions() == 3


@pytest.mark.vm
def test_a_row_that_fails_keeps_both_values_and_one_that_never_began_has_no_new_one(fleet, fake):
    old = fleet.fill(11)
    fake.on("key r1 .*", "% Unknown command")
    outcome = fleet.run(11, "rotate: true", SET, "--parallel", "1", "--max-failures", "1")
    outcome.failed("rejected")
    sent = fleet.in_force()
    assert fleet.stored() == old | {"r0": sent["r0"], "r0.previous": old["r0"], "r1.pending": sent["r1"]}


@pytest.mark.vm
def test_reap_promotes_what_the_command_could_not(fleet, fake, wire):
    fleet.fill(11)
    wire.after["PutSecretValue"] = lambda _: wire.fail("PutSecretValue", 400, "AccessDeniedException")
    outcome = fleet.run(11, "rotate: true")
    assert outcome.code != 0
    assert "until 'reap' runs" in outcome.out + outcome.err
    assert {key: fleet.stored()[f"{key}.pending"] for key in fleet.in_force()} == fleet.in_force()
    wire.reset()
    assert fleet.call("reap").code == 0
    assert fleet.in_force().items() <= fleet.stored().items()
    assert len(fleet.stored()) == 22


@pytest.mark.vm
def test_a_killed_command_loses_nothing_and_a_rerun_finishes(fleet, fake, account, cli):
    old = fleet.fill(11)
    account.moto.point(cli.environment)
    fake.on("key r2 .*", lambda line: line.hang())
    command = cli.start(*fleet.arguments(11, "rotate: true"), "--parallel", "1")
    wait_until(lambda: "r2" in fleet.in_force(), 60)
    command.kill()
    command.wait()
    sent = fleet.in_force()
    assert {key: fleet.stored()[f"{key}.pending"] for key in sent} == sent
    fake.handlers.clear()
    [run] = json.loads(cli("list", "--json").out)
    cli("rerun", run["run"], "--json").succeeded()
    assert sent.items() <= fleet.in_force().items()
    assert fleet.stored() == fleet.in_force() | {f"{key}.previous": value for key, value in old.items()}


@pytest.mark.vm
def test_a_value_that_another_run_has_taken_over_is_not_dropped(fleet, fake, monkeypatch):
    fleet.fill(11)
    begin = BatchedSecrets.begin

    def begin_and_fail(store, *arguments):
        monkeypatch.setattr(BatchedSecrets, "begin", begin)
        begin(store, *arguments)
        fake.on("key r0 .*", "% Unknown command")
        monkeypatch.setenv("BOOTSTRAPPER_HOME", str(fleet.folder / "another"))
        fleet.run(1, "rotate: true").failed("rejected")
        raise Failure(Kind.LAUNCH_FAILED, "no worker")

    monkeypatch.setattr(BatchedSecrets, "begin", begin_and_fail)
    fleet.run(11, "rotate: true").failed("launch_failed")
    added = {key: value for key, value in fleet.stored().items() if "." in key}
    assert added == {"r0.pending": fleet.in_force()["r0"]}


def test_more_captures_than_versions_are_refused_before_any_step(fleet, fake):
    reason = fleet.run(101, "captured: true", CAPTURE).failed("secret_unavailable")
    assert "may add 101 versions, and there is room for 100" in reason
    assert fake.lines == []


def test_a_rotation_is_refused_unless_there_is_room_to_promote_it(fleet, fake, wire):
    old = fleet.fill(1)

    def nearly_full(reply):
        reply["Versions"] *= 99

    wire.after["ListSecretVersionIds"] = nearly_full
    assert "2 versions, and there is room for 1" in fleet.run(1, "rotate: true").failed("secret_unavailable")
    assert (fake.lines, fleet.stored()) == ([], old)


def test_a_secret_that_would_grow_too_large_is_refused_before_any_step(fleet, fake):
    old = fleet.fill(11, large="x" * 65_000)
    assert "limit of 65536 bytes" in fleet.run(11, "rotate: true").failed("secret_unavailable")
    assert (fake.lines, fleet.stored()) == ([], old)


def test_old_versions_count_only_with_a_label_and_a_policy_need_not_allow_counting(fleet, wire):
    def age(reply):
        for version in reply["Versions"]:
            version["CreatedDate"] -= timedelta(hours=25)

    store = SecretsManager()
    for value in "abcd":
        store.write(fleet.name, value)
    assert store.versions_left(fleet.name) == 96
    wire.after["ListSecretVersionIds"] = age
    assert store.versions_left(fleet.name) == 98
    wire.after.clear()
    wire.fail("ListSecretVersionIds", 400, "AccessDeniedException")
    assert store.versions_left(fleet.name) == 100
