"""`ensure` sends many lines ahead of their replies, unasked, and takes back what has overrun."""

import json

import pytest

from tests.drivers.fake_configurations import FakeIos
from tests.system.ensure.test_frr import sent

LISTS = [f"bgp community-list standard L{n} seq 5 permit 65000:{n}" for n in range(60)]
REFUSED = "bgp community-list standard BAD seq 5 permit nonsense:1"
SERVERS = [f"ntp server 10.{n}.0.1" for n in range(40)]


@pytest.mark.vm
@pytest.mark.parametrize(("pipeline", "has_overrun"), [(None, True), (False, False)])
def test_what_was_sent_behind_a_refused_line_is_undone(lab, pipeline, has_overrun):
    options = {} if pipeline is None else {"pipeline": pipeline}
    done = lab({"ensure": {"lines": [*LISTS[:3], REFUSED, *LISTS[3:]], **options}})
    assert REFUSED in done.failed("rejected")
    assert (LISTS[3] in sent(done)) == has_overrun
    assert lab.is_as_found()


@pytest.mark.vm
@pytest.mark.parametrize(
    "lasting", ["access-list IN seq 9 deny any", "log syslog errors", "route-map IN permit 10"]
)
def test_a_line_that_could_outlast_the_undo_waits_for_those_before_it(lab, lasting):
    done = lab(
        {"ensure": {"lines": [*LISTS[:3], REFUSED, *LISTS[3:9], lasting, *LISTS[9:]], "unseen": "^log"}}
    )
    done.failed("rejected")
    assert (LISTS[8] in sent(done), lasting in sent(done)) == (True, False)
    assert lab.is_as_found()


@pytest.fixture
def ios(fake, monkeypatch):
    monkeypatch.setattr("bootstrapper._worker.sessions.command_line.pipeline._STUCK_SECONDS", 0.2)
    return FakeIos(fake, has_archive=False)


@pytest.fixture
def take(direct, fake):
    direct.secrets["admin"] = "admin-Old-7"

    def take(action="CREATE", **options):
        step = {"ensure": {"lines": SERVERS, "transaction": False, **options}}
        head = "name: site\ntimeout: 60s\nsecrets: {admin: env:A}"
        job = fake.job("username: admin", 'password: "{{ secrets.admin }}"', head=head)
        return direct(job.replace("frr", "cisco_ios"), f"- {json.dumps(step)}\n", action=action)

    return take


def drop_input(line):
    line.connection.settimeout(0.1)
    with pytest.raises(TimeoutError):
        line.hang()
    line.connection.settimeout(None)


def on_line(fake, command, misbehave):
    """Before the fake takes the command."""
    answer = fake._answer

    def answer_after(line, typed):
        if typed == command:
            misbehave(line)
        answer(line, typed)

    fake._answer = answer_after


@pytest.mark.parametrize(("action", "command"), [("CREATE", SERVERS[5]), ("DELETE", f"no {SERVERS[30]}")])
def test_an_appliance_that_drops_what_is_typed_ahead_gets_a_line_at_a_time(fake, ios, take, action, command):
    found = ios.shown()
    if action == "DELETE":
        take().succeeded()
    on_line(fake, command, drop_input)
    assert "sent again a line at a time" in take(action).succeeded().json["steps"][0]["note"]
    added = [line for line in ios.shown().splitlines() if line not in found.splitlines()]
    assert added == (sorted(SERVERS) if action == "CREATE" else [])


def test_a_question_among_the_removals_is_answered_at_the_second_try(ios, take):
    found, lines = ios.shown(), [*SERVERS[:20], "username ops privilege 1", *SERVERS[20:]]
    take(lines=lines).succeeded()
    assert "sent again" in take("DELETE", lines=lines).succeeded().json["steps"][0]["note"]
    assert ios.shown() == found


def test_a_line_that_arrived_in_part_does_not_stay(fake, ios, take):
    found, echo, answer = ios.shown().splitlines(), fake.echo, fake._answer
    damage = {SERVERS[7]: SERVERS[7].replace("10.7", "1.7")}
    fake.echo = lambda line, typed: echo(line, damage.get(typed, typed))
    fake._answer = lambda line, typed: answer(line, damage.pop(typed, typed))
    take().succeeded()
    assert not damage
    assert [line for line in ios.shown().splitlines() if line not in found] == sorted(SERVERS)


def test_a_pipeline_that_was_asked_for_is_undone_and_not_sent_again(fake, ios, take):
    found = ios.shown()
    on_line(fake, SERVERS[5], lambda line: line.ask("Really? [confirm]"))
    take(pipeline=True).failed("unexpected_prompt")
    assert ios.shown() == found


def test_a_delete_keeps_a_steps_wish_for_no_pipeline(fake, ios, take):
    take(pipeline=False).succeeded()
    on_line(fake, f"no {SERVERS[30]}", drop_input)
    assert take("DELETE", pipeline=False).succeeded().json["steps"][0]["note"] == "lines: 40 removed"
