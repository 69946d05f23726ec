"""On a fake. Nothing here has met a real BIG-IP."""

import base64
import hashlib
import re

import pytest

from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.order import Checkpoint
from tests.drivers.fake_bigip import ASYNC_TIMEOUT, REMOTE_SENDER, SAVES, UPLOADS, FakeBigIp, error
from tests.lab.http_server import HANG_UP, Certificate
from tests.lab.parts import CHECKOUT

PASSWORD = "Gr33n-otter&lamp"
POOLS = "/mgmt/tm/ltm/pool"
TWO_POOLS = """
    - transaction:
        - {method: POST, path: /mgmt/tm/ltm/pool, json: {name: a, minActiveMembers: 1}}
        - {method: POST, path: /mgmt/tm/ltm/pool, json: {name: b}}
    - save: true
"""


@pytest.fixture
def bigip(tmp_path):
    with FakeBigIp(Certificate(tmp_path, "localhost.localdomain")) as started:
        yield started


@pytest.fixture
def steps(run, bigip):
    def take(text, **keys):
        usual = {"driver": "f5_bigip", "host_key": "first_seen", "username": "admin", "password": PASSWORD}
        return run(text, on=bigip, **usual | keys)

    return take


@pytest.fixture
def configured(bigip):
    bigip.passwords["admin"], bigip.expired = PASSWORD, False
    return bigip


def test_the_example_goes_from_the_factory_to_a_certificate_renews_it_and_removes_it(direct, bigip, tmp_path):
    example = (CHECKOUT / "templates/jobs/bigip-certificate.yaml").read_text()
    example = re.sub(r'"vault:.*#(\w+)"', r"env:\1", example).replace(", generate: true", "")
    inputs = {"address": "127.0.0.1", "port": str(bigip.port), "site": "www"}
    bigip.unready = 1
    bigip.routes["POST /mgmt/shared/authn/login"] = [
        error(404, "Public URI path not registered"),
        bigip.usual,
    ]
    for action in ("CREATE", "UPDATE"):
        pair = Certificate(tmp_path, action)
        direct.secrets = {"admin": PASSWORD, "certificate": pair.pem, "key": pair.key}
        done = direct(example, inputs=inputs, action=action).succeeded()
        for path, text in {"ssl-cert/~Common~www.crt": pair.pem, "ssl-key/~Common~www.key": pair.key}.items():
            assert (
                hashlib.sha1(text.encode()).hexdigest()
                in bigip.saved[f"/mgmt/tm/sys/file/{path}"]["checksum"]
            )
        assert done.json["outputs"]["expires"].endswith("2031 GMT")
        assert not any(secret in repr(done.events) for secret in (PASSWORD, pair.key.split("\n")[2]))
    assert (bigip.passwords["admin"], bigip.files, bigip.tokens) == (PASSWORD, {}, set())
    assert "/mgmt/tm/ltm/profile/client-ssl/~Common~www" in bigip.saved
    direct(example, inputs=inputs, action="UPDATE").succeeded()
    assert len(bigip.transactions) == 2
    direct(example, inputs=inputs, action="DELETE").succeeded()
    assert bigip.saved == {}


def test_a_release_that_demands_no_change_loses_its_factory_password_too(steps, bigip):
    bigip.expired = False
    steps(TWO_POOLS, factory_password="admin").succeeded()
    assert bigip.passwords["admin"] == PASSWORD
    assert bigip.saved[f"{POOLS}/~Common~a"]["minActiveMembers"] == 1


def test_a_forced_change_that_cannot_be_made_says_why(steps):
    assert "'factory_password'" in steps("- save: true", password="admin").failed("login_refused")
    weak = steps("- save: true", password="wk1", factory_password="admin")
    assert "BAD PASSWORD: it is too short" in weak.failed("rejected")


def test_a_forced_change_whose_reply_is_lost_is_found_to_be_in_force(steps, bigip):
    bigip.routes["PATCH /mgmt/shared/authz/users/admin"] = lambda request: bigip.usual(request) and HANG_UP
    steps("- save: true", factory_password="admin").succeeded()
    assert bigip.passwords["admin"] == PASSWORD


def test_a_failed_transaction_applies_and_saves_nothing(steps, configured):
    configured.running = {f"{POOLS}/~Common~b": {}}
    reason = steps(TWO_POOLS).failed("rejected")
    assert "nothing was applied" in reason
    assert "(b) already exists" in reason
    assert "request 2" in steps(TWO_POOLS.replace("ltm/pool, json: {name: b", "no, json: {name: b")).failed(
        "rejected"
    )
    assert configured.transactions["1001"]["state"] == "DELETED"
    assert (list(configured.running), configured.saved) == ([f"{POOLS}/~Common~b"], None)


def test_a_transaction_that_is_cut_off_is_applied_once(steps, configured):
    configured.routes = {
        f"POST {POOLS}": [configured.usual, HANG_UP, configured.usual],
        "PATCH /mgmt/tm/transaction/1001": lambda request: configured.usual(request) and HANG_UP,
        "GET /mgmt/tm/transaction/1001": [(200, {"state": "VALIDATING"}), configured.usual],
    }
    steps(TWO_POOLS).succeeded()
    assert [each["state"] for each in configured.transactions.values()] == ["DELETED", "COMPLETED"]
    assert len(configured.saved) == 2


@pytest.mark.parametrize(
    ("later", "kind"),
    [((200, {"state": "FAILED", "failureReason": "no"}), "rejected"), (404, "outcome_unknown")],
)
def test_a_commit_counts_only_once_it_has_completed(steps, configured, later, kind):
    path = "/mgmt/tm/transaction/1000"
    configured.routes = {f"PATCH {path}": (200, {"state": "VALIDATING"}), f"GET {path}": later}
    steps(TWO_POOLS).failed(kind)
    assert configured.saved is None


def test_a_transaction_keeps_values_as_data_and_takes_only_configuration(steps, configured):
    delete = "- transaction: [{method: DELETE, path: '/mgmt/tm/ltm/pool/{{ inputs.name }}'}]"
    steps(delete, job="inputs: {name: string}", inputs={"name": "a/members?x"}).failed("rejected")
    assert f"DELETE {POOLS}/a%2Fmembers%3Fx" in configured.lines
    given = "inputs: {all: {type: list, default: [{method: POST, path: /mgmt/tm/ltm/pool, json: {name: c}}]}}"
    steps("- transaction: '{{ inputs.all }}'", job=given).succeeded()
    assert list(configured.running) == [f"{POOLS}/~Common~c"]
    outside = steps("- transaction: [{method: POST, path: /mgmt/shared/appsvcs/declare}]")
    assert "would run at once" in outside.failed("invalid_job", 2)


def test_a_large_file_is_uploaded_in_pieces(steps, direct, configured):
    data = bytes(range(256)) * 4200
    given = {"job": "inputs: {data: string}", "inputs": {"data": base64.b64encode(data).decode()}}
    steps(
        "- upload: {name: a.rpm, base64: '{{ inputs.data }}'}\n  expect: downloads/a.rpm", **given
    ).succeeded()
    assert configured.files == {UPLOADS + "a.rpm": data}


def test_passwords_are_set_and_the_job_goes_on(steps, direct, configured):
    direct.secrets["new"] = "Blu3-heron&desk"
    text = """
        - set_password: {username: guest, password: '{{ secrets.new }}'}
        - set_password: '{{ secrets.new }}'
        - request: /mgmt/tm/sys/ready
    """
    steps(text).succeeded()
    assert set(configured.passwords.values()) == {"Blu3-heron&desk"}
    assert configured.saved is not None


SLOW = pytest.mark.parametrize("gave_up", [REMOTE_SENDER, ASYNC_TIMEOUT], ids=["400", "500"])
NEW_POOL = f"- request: {{method: POST, path: {POOLS}, json: {{name: a, description: new}}}}\n"


@SLOW
def test_a_change_that_outlasts_its_request_is_read_back_and_not_sent_again(steps, configured, gave_up):
    def lands_late(_):
        configured.usual(next(each for each in configured.seen if each.path == POOLS))
        return gave_up

    configured.routes = {f"POST {POOLS}": gave_up, f"GET {POOL}": [404, lands_late, configured.usual]}
    configured.routes["POST /mgmt/shared/authn/login"] = [gave_up, configured.usual]
    done = steps(NEW_POOL + "- save: true").succeeded()
    assert "shows the change" in done.json["steps"][0]["note"]
    assert (configured.saved[POOL]["description"], configured.lines.count(f"POST {POOLS}")) == ("new", 1)


def test_a_change_that_is_given_up_and_not_shown_is_unknown(steps, configured):
    configured.running = {POOL: {"name": "a", "description": "old"}}
    configured.routes[f"POST {POOLS}"] = REMOTE_SENDER
    done = steps(NEW_POOL + "  timeout: 0.5s\n  retries: 1")
    assert "remoteSender" in done.failed("outcome_unknown")
    assert (done.statuses, configured.lines.count(f"POST {POOLS}")) == (["outcome_unknown"], 1)


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_commit_that_is_given_up_is_read_back(steps, configured, is_forgotten):
    path = "/mgmt/tm/transaction/1000"
    configured.routes = {
        f"PATCH {path}": lambda request: configured.usual(request) and REMOTE_SENDER,
        f"GET {path}": [ASYNC_TIMEOUT, 404 if is_forgotten else configured.usual],
    }
    steps(TWO_POOLS).succeeded()
    assert (len(configured.saved), len(configured.transactions)) == (2, 1)
    configured.running, configured.routes = {}, {"PATCH /mgmt/tm/transaction/1001": REMOTE_SENDER}
    assert "nothing was applied" not in steps(TWO_POOLS).failed("outcome_unknown")


@pytest.mark.parametrize(
    ("state", "kind"), [("FAILED", "rejected"), ("STARTED", "outcome_unknown"), (None, "outcome_unknown")]
)
def test_a_save_counts_only_once_its_task_has_completed(steps, configured, state, kind):
    configured.routes = {
        f"POST {SAVES}": (200, {"_taskId": 7, "_taskState": "STARTED"}),
        f"PUT {SAVES}/7": REMOTE_SENDER,
        f"GET {SAVES}/7": (200, {"_taskState": state}) if state else error(404, "Task not found"),
        f"GET {SAVES}/7/result": error(400, "disk full"),
    }
    assert ("disk full" if state == "FAILED" else "not confirmed") in steps("- save: true").failed(kind)


def test_a_slow_save_goes_by_its_task_unless_tasks_are_refused(steps, configured):
    configured.routes = {"POST /mgmt/tm/sys/config": ASYNC_TIMEOUT}
    steps(NEW_POOL + "- save: true").succeeded()
    assert list(configured.saved) == [POOL]
    configured.saved, configured.routes = (
        None,
        {f"POST {SAVES}": error(404, "Public URI path not registered")},
    )
    steps("- save: true").succeeded()
    assert list(configured.saved) == [POOL]


RESTART = "- request: /restart\n"
POOL = f"{POOLS}/~Common~a"


def restarting(bigip, **how):
    bigip.routes["GET /restart"] = lambda _: bigip.restart(**how) or 200


@pytest.mark.parametrize("keeping_tokens", [False, True])
def test_a_change_that_a_restart_has_undone_is_repeated_before_the_save(steps, configured, keeping_tokens):
    configured.running, configured.saved = {POOL: {"description": "old"}}, {POOL: {"description": "old"}}
    restarting(configured, keeping_tokens=keeping_tokens)
    change = f"- request: {{method: PUT, path: {POOL}, json: {{description: new}}}}\n"
    done = steps(change + RESTART + "- save: true").succeeded()
    assert configured.saved[POOL]["description"] == "new"
    assert any("repeating" in note for note in done.notes)


def test_a_lost_transaction_is_never_taken_for_saved_and_a_rerun_sends_it_again(steps, configured):
    restarting(configured)
    make = f"- transaction: [{{method: POST, path: {POOLS}, json: {{name: a}}}}]\n"
    save = "- request: {method: POST, path: /mgmt/tm/sys/config, json: {command: save}}\n"
    first = steps(make + RESTART + save)
    assert "~Common~a, which is lost" in first.failed("rejected")
    second = steps(make + RESTART + save, memory=apply_events(Checkpoint(), first.events)).succeeded()
    assert "has lost it" in second.json["steps"][0]["note"]
    assert list(configured.saved) == [POOL]


def test_what_is_still_there_is_not_sent_again_and_a_step_may_undo_an_earlier_one(steps, configured):
    text = f"""
        - request: {{method: POST, path: {POOLS}, json: {{name: a, description: one}}}}
        - request: {{method: POST, path: {POOLS}, json: {{name: b}}}}
        - request: {{method: PUT, path: {POOL}, json: {{description: two}}}}
        - request: {{method: DELETE, path: {POOLS}/~Common~b}}
        - request: /cut
        - save: true
    """
    configured.routes["GET /cut"] = [HANG_UP, HANG_UP, 200]
    assert any("connecting again" in note for note in steps(text).succeeded().notes)
    assert configured.saved == {POOL: {"name": "a", "description": "two"}}
    assert configured.lines.count(f"POST {POOLS}") == 2


def test_ensure_creates_in_the_collection_changes_and_deletes(direct, configured):
    direct.secrets["admin"] = PASSWORD
    path = f"{POOLS}/~Common~web"

    def ensure(action, description):
        job = f"""
            version: 1
            name: pool
            secrets: {{admin: env:A}}
            appliances:
              bigip: {{driver: f5_bigip, host: 127.0.0.1, port: {configured.port}, host_key: first_seen,
                       username: admin, password: "{{{{ secrets.admin }}}}"}}
            steps:
              - ensure: {{path: {path}, json: {{name: web, description: {description}}}}}
              - save: true
            """
        direct(job, action=action).succeeded()
        return configured.saved

    assert ensure("CREATE", "old") == {path: {"name": "web", "description": "old"}}
    assert ensure("UPDATE", "new") == {path: {"name": "web", "description": "new"}}
    assert ensure("DELETE", "new") == {}
