"""The `bird` driver against real BIRD 2, whose state is read over a connection of the test's own."""

import json
import re

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import built_in, find_driver
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.connect import connect
from bootstrapper._worker.sessions.link import ApplianceContext
from tests.lab import parts
from tests.lab.bird import Bird
from tests.lab.waiting import wait_until
from tests.worker.sessions.test_channel import failure_of, perform

over_each = pytest.mark.parametrize("way", ["command", "ssh"])

WRONG = """
    bogus; show route table absent; show route for 192.0.2.9; show route for 10.0.0.1/8
    show route export fixed; show protocols "no*"; show ospf; show ospf fixed; show static master4
    show route protocol master4; show route import table fixed.ipv4; show route import table fixed.ipv6
    show route for 1; show route in 1.1.1.1; show route filter {print 1;} where 1 = 1
    show route where net; show route 10.0.0.0/40; show route for 300.1.1.1; disable absent; enable master4
    eval 1/0; eval "a" + 1; eval "open; eval 99999999999; eval net; eval $; eval (70000, 1)
    eval [1, 1.1.1.1/32]; eval 1 ~ 1; eval 1 < "a"; eval fixed; eval /* open; echo all 1
    configure "absent"; configure check "/"; configure "/no such/file"; mrt dump table master4
    mrt dump table master4 to "/absent/file"; show route 10.0.0.0/24 10.0.1.0/24
    show route for ::1 table master4
"""


@pytest.fixture
def bird(machine):
    return Bird(machine, routes=1200)


@pytest.fixture
def way():
    return "command"


@pytest.fixture
def keys(machine, bird, way):
    if way == "command":
        return {"driver": "bird", "transport": "command", "command": tuple(bird.birdc)}
    port, user = machine.sshd(f"ForceCommand {' '.join(bird.birdc)}").port, machine.user()
    return {
        "driver": "bird",
        "host": "127.0.0.1",
        "port": port,
        "username": user.name,
        "password": user.password,
    }


@pytest.fixture
def session(keys):
    opened = connect(ApplianceContext(find_driver("bird", {})), Target(**keys), (), Deadline.after(30))
    yield opened
    opened.close()


def job(keys, *steps):
    return json.dumps({"version": 1, "appliances": {"router": keys}, "steps": steps})


@pytest.mark.vm
@over_each
def test_no_reply_of_a_thousand_is_lost_among_log_messages(session, bird):
    perform(session, "echo all")
    for number in range(200):
        verb = "enable" if number % 2 else "disable"
        assert perform(session, f"{verb} fixed") == f"fixed: {verb}d"
        assert perform(session, f"eval {number}") == str(number)
        assert perform(session, "show route where 1 = 2") == ""
        assert "syntax error" in failure_of(perform, session, f"disable absent{number}")[1]
        assert "No such command" in failure_of(perform, session, "bogus")[1]
    wait_until(lambda: bird.routes() == 1200)
    # More lines than the terminal has, so birdc pages them.
    assert len(set(re.findall(r"(?m)^(\S+) +blackhole", perform(session, "show route")))) == 1200


def test_a_reply_is_rejected_exactly_when_its_code_says_so(session, bird):
    files = [bird.write(name, 1, "bogus;") for name in ("wrong.conf", "wrong too.conf", "10")]
    shows = ["status", "memory", "symbols", "protocols all", "interfaces", "static", "route all 10.0.0.0/24"]
    commands = [*re.split(r"; |\n +", WRONG.strip()), *(f'configure "{file}"' for file in files)]
    commands += [
        *(f"show {each}" for each in shows),
        "eval fe80::1:2:3",
        "configure check",
        "restrict",
        "down",
    ]
    misjudged = []
    for command in commands:
        is_error = command in ("bogus", "down") or re.search(r"(?m)^[89]\d{3}", bird.ask(command))
        try:
            said, is_rejected = perform(session, command), False
        except Failure as failure:
            said, is_rejected = failure.reason, failure.kind is Kind.REJECTED
        if is_rejected != bool(is_error):
            misjudged.append((command, said))
    assert not misjudged, str(misjudged)
    assert bird.routes() == 1200


@pytest.mark.parametrize("client", ["birdcl", "birdc -v", "ssh"])
def test_other_programs_lead_to_it_too(direct, machine, bird, client):
    name, *options = client.split()
    command = [parts.program(name, "apt-get install bird2 openssh-client"), *options, *bird.birdc[1:]]
    if client == "ssh":
        port = machine.sshd(f"ForceCommand {' '.join(bird.birdc)}").port
        options = f"-F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i {machine.key}"
        command = [command[0], *options.split(), "-p", str(port), f"{machine.user().name}@127.0.0.1"]
    keys = {"driver": "bird", "transport": "command", "command": command}
    steps = [{"run": "show route", "expect": "(?s)(blackhole.*?){1200}"}, {"run": "disable absent"}]
    done = direct(job(keys, *steps))
    assert ("syntax error" in done.failed("rejected"), done.statuses) == (True, ["done", "failed"])


@pytest.mark.parametrize("way", ["ssh"])
def test_the_example_keeps_a_file_that_works_and_no_other(direct, bird, keys):
    example = (built_in()["bird"].path / "example.yaml").read_text()
    direct.secrets["login"] = keys["password"]
    inputs = {
        "address": keys["host"],
        "port": keys["port"],
        "username": keys["username"],
        "protocol": "fixed",
    }
    done = direct(example, inputs=inputs | {"file": str(bird.write("wrong.conf", 3, "bogus;"))})
    done.failed("rejected")
    assert bird.routes() == 1200
    direct(example, inputs=inputs | {"file": str(bird.write("new.conf", 3))}).succeeded()
    wait_until(lambda: bird.routes() == 3)
    assert "unconfirmed" not in bird.ask("configure status")


def test_a_confirmation_after_the_timer_fails(cli, bird, keys):
    load = {"run": f'configure "{bird.write("new.conf", 3)}" timeout 1'}
    wait = {"run": "show route count", "until": "^1200 of 1200"}
    assert "Nothing to do" in cli.run(job(keys, load, wait, {"run": "configure confirm"})).failed("rejected")
    assert bird.routes() == 1200


def test_commands_stop_at_the_first_that_is_rejected(direct, bird, keys):
    done = direct(job(keys, {"config": ["disable fixed", "enable absent", "enable fixed"]}))
    assert "line 2 `enable absent`" in done.failed("rejected")
    wait_until(lambda: bird.routes() == 0)
