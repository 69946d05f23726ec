"""A watch's members that have one name or address, or that are at one appliance at once. It is a fake."""

import itertools
import threading

import pytest

from tests.lab.http_server import Server

STEPS = """\
- {run: 'add {{ inputs.at }}', capture: {key: 'key (\\d+)'}}
- {run: finish}
- {actions: DELETE, name: pool, run: 'remove {{ inputs.at }}'}
- {actions: DELETE, name: key, run: 'revoke {{ inputs.at }} {{ captured.key }}'}
- {actions: DELETE, name: find, run: 'show id {{ inputs.at }}', capture: {id: 'id (\\d+)'}}
- {actions: DELETE, name: found, run: 'erase {{ captured.id }}'}
- {actions: DELETE, name: role, run: 'reload {{ inputs.role }}'}
"""
WHOLE = ["remove 10.0.0.1", "revoke 10.0.0.1 1", "show id 10.0.0.1", "erase 9", "reload web"]
OWN = ["revoke 10.0.0.1 1", "show id 10.0.0.1", "reload web"]


@pytest.fixture
def member(cli, fake):
    keys = itertools.count(1)
    fake.on("add", lambda line: line.send(f"key {next(keys)}\n"))
    fake.on("show id", "id 9")
    cli.write(fake.job(head="inputs: {at: string, role: {default: web}}"), STEPS)

    def run(action, member, at="10.0.0.1"):
        fake.commands.clear()
        options = [f"--action={action}", f"--member={member}", "--naming=at", f"--input=at={at}"]
        return cli("run", "job.yaml", "--json", *options)

    return run


@pytest.mark.in_process
def test_a_late_leave_undoes_only_what_is_its_own(cli, member, fake):
    member("create", "w:a").succeeded()
    member("create", "w:b").succeeded()
    cli("prune", "--older-than", "0").succeeded()
    fake.on("reload", "% Busy")
    left = member("delete", "w:a")
    assert fake.commands == OWN
    assert left.json["steps"][0]["note"] == "what it names belongs to the member b now"
    del fake.handlers["reload"]
    cli("rerun", left.json["run"]).succeeded()
    assert "remove 10.0.0.1" not in fake.commands
    member("delete", "w:b").succeeded()
    assert fake.commands == [
        "remove 10.0.0.1",
        "revoke 10.0.0.1 2",
        *WHOLE[2:],
    ]


@pytest.mark.in_process
@pytest.mark.parametrize("other", ["is elsewhere", "is another watch's", "has left", "is leaving"])
def test_a_leave_is_whole_if_nobody_has_its_address(member, fake, other):
    member("create", "w:a").succeeded()
    name = "w2:b" if other == "is another watch's" else "w:b"
    member("create", name, "10.0.0.2" if other == "is elsewhere" else "10.0.0.1").succeeded()
    if other == "is leaving":
        fake.on("reload", "% Busy")
    if other in ("has left", "is leaving"):
        member("delete", name)
    member("delete", "w:a")
    assert fake.commands == WHOLE


@pytest.mark.in_process
def test_a_newcomer_that_was_refused_takes_nothing_from_the_holder(member, fake):
    member("create", "w:holder").succeeded()
    fake.on("finish", "% Taken")
    member("create", "w:new").failed("rejected")
    member("delete", "w:new").succeeded()
    assert fake.commands == ["revoke 10.0.0.1 2", *OWN[1:]]


def test_members_do_not_take_turns_where_each_step_is_for_one_of_them(cli):
    both = threading.Barrier(2, timeout=60)

    def wheel(seen):
        if seen.json[0]["fun"] == "key.print":
            both.wait()
        return 200, {"return": [{"data": {"return": {}, "success": True}}]}

    with Server() as master:
        master.routes["POST /login"] = (200, {"return": [{"token": "0123456789abcdef"}]})
        master.routes["POST /"] = wheel
        cli.environment["PASSWORD"] = "the-api-password"
        cli.write(f"""\
            version: 1
            secrets: {{password: "env:PASSWORD"}}
            appliances:
              master: {{driver: salt, transport: http, host: 127.0.0.1, port: {master.port},
                        username: u, password: "{{{{ secrets.password }}}}"}}
            steps: [{{show_key: web}}]
        """)
        for running in [cli.start("run", "job.yaml", f"--member=w:{name}") for name in "ab"]:
            assert "waiting for it" not in cli.finish(running).succeeded().err
