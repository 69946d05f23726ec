"""`ensure` on objects of a fake HTTP API."""

import copy
import json
import os
import random

import pytest

from tests.system.ensure.fake_objects import FakeObjects

POOL, OTHER = "/pools/web", "/pools/mail"


class Api(FakeObjects):
    def __init__(self, direct, patch):
        super().__init__(patch)
        self.direct = direct

    def __call__(self, objects, *more, action="CREATE", check=False, name="pools", **options):
        if not self.patch:
            options["ensure"] = {"create": "POST", "update": "PUT"}
        appliance = {
            "driver": "http",
            "transport": "http",
            "host": "127.0.0.1",
            "port": self.port,
            "options": options,
        }
        steps = [{"ensure": {"path": path, "json": fields}} for path, fields in objects.items()]
        job = {"version": 1, "name": name, "timeout": "30s", "appliances": {"api": appliance}}
        job["secrets"] = {each: f"env:{each}" for each in self.direct.secrets}
        self.seen.clear()
        return self.direct(json.dumps(job | {"steps": [*steps, *more]}), action=action, check=check)

    def update(self, *given, **keys):
        return self(*given, action="UPDATE", **keys)

    def delete(self, **keys):
        return self({OTHER: {}}, action="DELETE", **keys)


@pytest.fixture
def api(request, direct):
    with Api(direct, getattr(request, "param", "merge")) as started:
        yield started


def test_an_absent_object_is_put_and_is_then_the_jobs_to_delete(api):
    api({POOL: {"port": 80}}).succeeded()
    assert (api.changes, api.objects) == ([f"PUT {POOL}"], {POOL: {"port": 80}})
    assert api({POOL: {"port": 80}}).succeeded().json["changed"] is False
    assert not api.changes
    api.delete().succeeded()
    assert (api.changes, api.objects) == ([f"DELETE {POOL}"], {})


def test_only_the_fields_that_differ_are_patched_and_their_old_values_come_back(api):
    api.objects[POOL] = found = {"port": 80, "mode": "tcp", "members": ["a", "b"]}
    api({POOL: {"port": 81, "mode": "tcp", "members": ["c"], "note": "ours"}}).succeeded()
    assert [each.json for each in api.seen if each.body] == [{"port": 81, "members": ["c"], "note": "ours"}]
    api.delete().succeeded()
    assert api.objects == {POOL: found}


def test_a_value_that_someone_has_changed_since_stays(api):
    api.objects[POOL] = {"port": 80}
    api({POOL: {"port": 81}}).succeeded()
    api.objects[POOL] = {"port": 82}
    api.delete().succeeded()
    assert api.objects == {POOL: {"port": 82}}


def test_a_check_shows_drift_and_sends_nothing(api):
    api({POOL: {"port": 80}}).succeeded()
    api.objects[POOL] = {"port": 8080}
    [step] = api.update({POOL: {"port": 80}}, check=True).succeeded().json["steps"]
    assert step["diff"] == [f"  {POOL}", "-  port: 8080", "+  port: 80"]
    assert not api.changes


def test_a_refused_object_takes_the_earlier_ones_back(api):
    api({POOL: {"port": 80}}).succeeded()
    assert "0 is no port" in api.update({POOL: {"port": 81}, OTHER: {"port": 0}}).failed("rejected")
    assert api.objects == {POOL: {"port": 80}}


def test_an_undo_deletes_a_new_object_with_the_fields_that_the_api_has_given_it(api):
    assert "undone" not in api({POOL: {"port": 80}}, {"request": {"path": "/absent"}}).failed("rejected")
    assert (api.changes, api.objects) == ([f"PUT {POOL}", f"DELETE {POOL}"], {})


def test_a_field_that_is_taken_and_not_shown_fails_and_is_undone(api):
    assert 'id: "mine"' in api({POOL: {"id": "mine"}}).failed("rejected")
    assert api.objects == {}


def test_a_password_is_sent_on_each_update_and_is_not_in_the_state(api, direct):
    wanted = {POOL: {"port": 80, "password": "{{ secrets.key }}"}}
    for action, value in (("CREATE", "first-Secret-1"), ("UPDATE", 'second-"Secret"-2')):
        direct.secrets["key"] = value
        api(wanted, action=action).succeeded()
        assert api.objects[POOL]["password"] == value
        assert "Secret" not in repr(direct.states)


def test_an_object_that_two_jobs_declare_stays_until_the_last_has_left(api):
    api({POOL: {"port": 80}}).succeeded()
    api({POOL: {"mode": "tcp"}}, name="second").succeeded()
    assert "another job" in api({POOL: {"port": 81}}, name="third").failed("rejected")
    api.delete().succeeded()
    assert api.objects == {POOL: {"mode": "tcp"}}
    api.delete(name="second").succeeded()
    assert api.objects == {}


def drawn(chance):
    def fields(depth):
        values = [1, 2.5, "", "x", True, False, [], [1, 2], [{"a": 1}]]
        found = {
            name: chance.choice(values) for name in chance.sample(["a", "b", "c d"], chance.randint(1, 3))
        }
        return found | ({"inner": fields(depth + 1)} if depth < 2 and chance.random() < 0.6 else {})

    names = chance.sample(["web", "mail", "dns"], chance.randint(1, 3))
    return {f"/pools/{name}": {"name": name} | fields(0) for name in names}


@pytest.mark.vm
@pytest.mark.parametrize("api", ["merge", "shallow", None], indirect=True)
def test_a_then_b_is_b_alone_and_delete_leaves_the_objects_as_found(api, direct):
    for seed in range(int(os.environ.get("PAIRS", "8"))):
        found, a, b = (drawn(random.Random(3 * seed + side)) for side in range(3))
        api.objects, direct.states = copy.deepcopy(found), []
        api(b).succeeded()
        b_alone = copy.deepcopy(api.objects)
        api.delete().succeeded()
        assert api.objects == found, seed
        api(a).succeeded()
        api.update(b).succeeded()
        assert api.objects == b_alone, seed
        api.delete().succeeded()
        assert api.objects == found, seed
