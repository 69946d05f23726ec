"""`aws:` secrets, on moto."""

import json

import pytest

from bootstrapper._control.stores.aws import SecretsManager
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.job.model import Recipe, Secret
from bootstrapper._shared.job.secret_refs import split
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.secrets.keyring import Keyring


@pytest.fixture
def store(wire):
    return SecretsManager()


@pytest.fixture
def secrets(account):
    return account.secrets


def stored(secrets, name):
    return secrets.get_secret_value(SecretId=name)["SecretString"]


def test_a_local_run_reads_a_secret_and_one_that_is_missing_sends_nothing(secrets, call, fake, tmp_path):
    job = tmp_path / "job.yaml"
    job.write_text(fake.job(head="secrets: {s: 'aws:local'}") + "- run: say {{ secrets.s }}")
    assert "(aws:local): it does not exist" in call("run", job).failed("secret_unavailable")
    secrets.create_secret(Name="local", SecretString="from-a-file\n")
    call("run", job).succeeded()
    assert fake.commands == ["say from-a-file"]


def test_a_key_is_read_and_written_without_changing_the_others(store, secrets):
    secrets.create_secret(Name="json", SecretBinary=b'{"pin": 1.10, "name": "\\u00e9", "more": {"a": [1]}}')
    assert [store.read(f"json#{key}") for key in ("pin", "name", "absent")] == ["1.10", "é", None]
    store.write("json#new", 'a "quoted"\nvalue')
    assert secrets.get_secret_value(SecretId="json")["SecretBinary"] == (
        b'{"pin":1.10,"name":"\\u00e9","more":{"a": [1]},"new":"a \\"quoted\\"\\nvalue"}'
    )


def test_a_secret_that_is_no_json_object_is_neither_quoted_nor_overwritten(store, secrets):
    secrets.create_secret(Name="plain", SecretString="a-password")
    with pytest.raises(Failure, match=r"^it is not a JSON object, so it has no keys$"):
        store.create("plain#key", "new")
    assert stored(secrets, "plain") == "a-password"


def test_an_arn_names_its_own_region_and_may_have_no_value_yet(store, secrets, set_aws):
    arn = secrets.create_secret(Name="templated")["ARN"]
    set_aws("AWS_REGION", "us-west-2")
    assert (
        store.create(arn, "first") == store.create(arn, "second") == stored(secrets, "templated") == "first"
    )
    assert store.read("templated") is None


@pytest.mark.parametrize(("name", "key"), [("whole", ""), ("keyed", "#admin")])
def test_a_rotation_keeps_both_values_until_it_is_promoted(store, secrets, name, key):
    def current():
        return json.loads(stored(secrets, name))["admin"] if key else stored(secrets, name)

    keyring = Keyring({"s": f"aws:{name}{key}"}, lambda _: store)
    secret = Secret(reference=f"aws:{name}{key}", generate=Recipe(), rotate=True)
    old = keyring.fetch("s", secret, Action.CREATE).value
    for _ in range(2):
        held = keyring.fetch("s", secret, Action.UPDATE)
        keyring.stage("s", held.value)
        assert held.value == keyring.fetch("s", secret, Action.UPDATE).value
        assert held.value != held.other == old == current()
        keyring.promote("s")
        assert (current(), keyring.fetch("s", secret, Action.DELETE).other) == (held.value, None)
        before = secrets.get_secret_value(SecretId=name, VersionStage="AWSCURRENT" if key else "AWSPREVIOUS")
        assert old == (
            json.loads(before["SecretString"])["admin.previous"] if key else before["SecretString"]
        )
        old = held.value
    assert len(secrets.list_secret_version_ids(SecretId=name, IncludeDeprecated=True)["Versions"]) <= 5


@pytest.mark.parametrize(
    ("existing", "mine", "theirs", "reads", "winner"),
    [
        (None, "race1", "race1", 1, "theirs"),
        ("old", "race2.pending", "race2.pending", 2, "theirs"),
        ("{}", "race3#a", "race3#a", 1, "theirs"),
        ("{}", "race4#a", "race4#b", 1, "mine"),
        (None, "race5#a", "race5#b", 1, "mine"),
    ],
)
def test_a_run_that_writes_between_anothers_read_and_write_loses_nothing(
    store, secrets, wire, existing, mine, theirs, reads, winner
):
    def interrupt(_):
        if len(wire.of("GetSecretValue")) == reads:
            wire.after.clear()
            assert store.create(theirs, "theirs") == "theirs"

    if existing:
        secrets.create_secret(Name=mine[:5], SecretString=existing)
    wire.after["GetSecretValue"] = interrupt
    assert store.create(mine, "mine") == winner
    assert (store.read(mine), store.read(theirs)) == (winner, "theirs")


@pytest.mark.parametrize("again", ["second", "third"])
def test_a_secret_that_was_rolled_back_can_be_written_again(store, secrets, again):
    name = f"rolled-back-{again}"
    first = secrets.create_secret(Name=name, SecretString="first")["VersionId"]
    store.write(name, "second")
    second = secrets.get_secret_value(SecretId=name)["VersionId"]
    secrets.update_secret_version_stage(
        SecretId=name, VersionStage="AWSCURRENT", MoveToVersionId=first, RemoveFromVersionId=second
    )
    store.write(name, again)
    assert stored(secrets, name) == again


def test_throttling_is_waited_out_and_a_refusal_is_not_taken_for_a_missing_secret(store, secrets, wire):
    secrets.create_secret(Name="guarded", SecretString="kept")
    wire.fail("GetSecretValue", 400, "ThrottlingException", times=4)
    assert store.read("guarded") == "kept"
    wire.fail("GetSecretValue", 400, "AccessDeniedException")
    with pytest.raises(Failure, match="cannot read it: AccessDeniedException"):
        store.create("guarded", "new")
    assert stored(secrets, "guarded") == "kept"


@pytest.mark.parametrize("reference", ["aws:#key", "aws:name#", "aws:a#b#c", "aws:name.pending"])
def test_a_malformed_reference_is_refused(reference):
    with pytest.raises(Mistake, match="aws:NAME#KEY"):
        split(reference)
