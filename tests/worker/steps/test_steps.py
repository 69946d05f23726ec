"""The keys that every step may have, against a fake appliance that records what it is sent."""

import itertools

import pytest

from tests.lab.fake_appliance import FakeAppliance

pytestmark = pytest.mark.in_process


def replies(*texts):
    remaining = itertools.chain(texts, itertools.repeat(texts[-1]))
    return lambda line: line.send(next(remaining) + "\n")


def test_a_job_runs_only_the_steps_of_its_action(cli, fake):
    steps = "- run: default {{ action }}\n- {run: 'only {{ action }}', actions: [suspend, Delete]}"
    for action in ("create", "UPDATE", "suspend", "RESUME", "delete"):
        cli.take(fake.job(), steps, options=["--action", action]).succeeded()
    assert fake.commands == ["default CREATE", "default UPDATE", "only SUSPEND", "only DELETE"]
    assert len(fake.lines) == 4


def test_when_for_each_unless_and_an_empty_config(cli, fake):
    fake.on("show vlan 20", "vlan 20 is there")
    fake.on("show vlan 30", "% No such vlan")
    head = "inputs: {vlans: {type: list, items: number}, bgp: {type: boolean, default: no}}"
    steps = """\
        - {config: router bgp 1, when: "{{ inputs.bgp }}"}
        - name: vlan
          for_each: "{{ inputs.vlans }}"
          when: item != 1
          unless: {run: "show vlan {{ item }}", expect: is there}
          config: vlan {{ item }}
        - config: "{% if inputs.bgp %}router bgp 1{% endif %}"
        - {for_each: [], run: never}
        - save: false
    """
    outcome = cli.take(fake.job(head=head), steps, options=["-i", "vlans=[1, 10, 20, 30]"]).succeeded()
    assert [command for command in fake.commands if "show" not in command] == ["vlan 10", "vlan 30"]
    assert [step["name"] for step in outcome.json["steps"][1:5]] == [f"vlan [{n}]" for n in (1, 10, 20, 30)]
    assert outcome.statuses == ["skipped", "skipped", "done", "skipped", "done"] + ["skipped"] * 3


def test_captures_are_data_and_keep_their_type(cli, fake):
    fake.on("show json", '{"peers": [1, 2], "name": "{{ 7*7 }}"}')
    head = (
        "outputs: {peers: '{{ captured.peers }}', text: 'is {{ captured.name }}',\n"
        "          later: '{{ captured.never }}', plain: {a: [no]}}"
    )
    steps = """\
        - run: show json
          expect: ["peers", "{{ reply.json.peers | length == 2 }}"]
          capture: {peers: "{{ reply.json.peers }}", name: '"name": "(.*)"'}
        - config: name {{ captured.name }}
        - {run: x, actions: DELETE, capture: {never: x}}
    """
    outputs = cli.take(fake.job(head=head), steps).succeeded().json["outputs"]
    assert outputs == {"peers": [1, 2], "text": "is {{ 7*7 }}", "later": None, "plain": {"a": ["no"]}}
    assert fake.commands[-1] == "name {{ 7*7 }}"


def test_a_capture_cannot_start_a_second_command(cli, fake):
    fake.on("show name", "x\nreload")
    steps = """\
        - {run: show name, capture: {name: '{{ reply.text }}'}}
        - config: ['first', 'name {{ captured.name }}']
    """
    assert "captured.name spans lines" in cli.take(fake.job(), steps).failed("invalid_job")
    assert fake.commands == ["show name"]


def test_an_unmet_expectation_quotes_the_reply(cli, fake):
    fake.on("show licence", "Licence: Expired")
    for check in ("expect: Valid", "capture: {x: Valid}", "expect: \"{{ 'Valid' in reply.text }}\""):
        outcome = cli.take(fake.job(), f"- run: show licence\n  {check}\n- run: next")
        assert "Licence: Expired" in outcome.failed("expectation_failed")
    assert "next" not in fake.commands


def test_until_polls_and_gives_up_at_the_steps_timeout(cli, fake):
    fake.on("show peer", replies("Idle", "Active", "Established"))
    cli.take(fake.job(), "- {run: show peer, until: Established}").succeeded()
    assert fake.commands == ["show peer"] * 3
    outcome = cli.take(fake.job(), "- {run: show peer, until: Never, timeout: 2s}")
    assert "Established" in outcome.failed("expectation_failed")


def test_retries_are_counted_and_a_lock_is_waited_out(cli, fake):
    fake.on("flaky", "% Not now")
    cli.take(fake.job(), "- {run: flaky, retries: 2}").failed("rejected")
    assert fake.commands == ["flaky"] * 3
    fake.on("locked", replies("% Configuration is locked by other client", ""))
    cli.take(fake.job(), "- config: locked").succeeded()


def test_a_command_of_unknown_outcome_is_not_retried_but_configuration_is(cli, fake):
    fake.on("cut", lambda line: len(fake.commands) < 3 and line.connection.close())
    cli.take(fake.job(), "- {run: cut, retries: 3}").failed("outcome_unknown")
    assert fake.commands == ["cut"]
    cli.take(fake.job(), "- config: cut").succeeded()
    assert fake.commands == ["cut"] * 3


def test_a_step_that_gets_no_prompt_times_out(cli, fake):
    fake.on("stall", lambda line: (line.send("Working..."), line.hang()))
    outcome = cli.take(fake.job(), "- {run: stall, timeout: 1}")
    assert "Working..." in outcome.failed("timeout", 3)
    assert outcome.statuses == ["outcome_unknown"]


def test_reconnect_follows_the_appliance_to_a_captured_address(cli, fake):
    with FakeAppliance() as moved:
        fake.on("show port", str(moved.port))
        fake.on("move", lambda line: line.connection.close())
        steps = """\
            - {run: show port, capture: {port: '\\d+'}}
            - {config: [prepare, move], reconnect: {host: localhost, port: "{{ captured.port }}"}}
            - run: after
        """
        cli.take(fake.job(), steps).succeeded()
    assert (fake.commands[1:], moved.commands) == (["prepare", "move"], ["after"])


def test_reconnect_does_not_excuse_an_early_cut_or_an_error(cli, fake):
    fake.on("cut", lambda line: line.connection.close())
    fake.on("refuse", lambda line: (line.send("% Not allowed\n"), line.connection.close()))
    cli.take(fake.job(), "- {config: [cut, unsent], reconnect: true}").failed("outcome_unknown")
    cli.take(fake.job(), "- {run: refuse, reconnect: true}").failed("rejected")


def test_reconnect_still_saves_and_does_not_take_an_earlier_hang_up_for_its_own(cli, fake):
    cli.take(fake.job(), "- {save: true, reconnect: {host: localhost}}").succeeded()
    assert fake.commands == ["write memory"]
    fake.on("configure terminal", lambda line: line.connection.close())
    cli.take(fake.job(), "- {config: unsent, reconnect: true}").failed("outcome_unknown")


def test_delete_goes_on_past_a_failed_appliance_and_create_does_not(cli, fake):
    fake.on("bad", "% No")
    job = f"""\
        version: 1
        appliances:
          one: &box {{driver: frr, transport: telnet, host: 127.0.0.1, port: {fake.port}}}
          two: *box
        steps:
          - {{appliance: one, run: bad, actions: &both [CREATE, DELETE]}}
          - {{appliance: one, run: same, actions: *both}}
          - {{appliance: two, run: other, actions: *both}}
    """
    assert cli.take(job).statuses == ["failed", "not_run", "not_run"]
    outcome = cli.take(job, options=["--action", "DELETE"])
    assert outcome.failed("rejected").startswith("one, ")
    assert outcome.statuses == ["failed", "not_run", "done"]


def test_previous_and_captures_pass_to_the_next_action(cli, fake):
    fake.on("make", "id 7")
    job = fake.job(head="inputs: {vlan: number}")
    steps = """\
        - {run: make, capture: {id: '\\d+'}, actions: CREATE}
        - run: from {{ previous.vlan }} to {{ inputs.vlan }} id {{ captured.id }}
    """
    first = cli.run(job, steps, options=["-i", "vlan=1"]).json["run"]
    fake.on("from 1 to 2", "% No")
    failed = cli.run(job, steps, options=["-i", "vlan=2", "--action", "UPDATE", "--previous", first]).json[
        "run"
    ]
    cli.run(job, steps, options=["-i", "vlan=3", "--action", "UPDATE", "--previous", failed[:6]]).succeeded()
    assert fake.commands[1:] == ["from 1 to 1 id 7", "from 1 to 2 id 7", "from 1 to 3 id 7"]


def test_a_long_line_leaves_room_for_the_devices_words(cli, fake):
    fake.on("description", "% Too long a description")
    assert "Too long a description" in cli.take(fake.job(), f"- config: description {'x' * 900}").failed(
        "rejected"
    )


def test_a_driver_in_a_folder_travels_with_the_job(cli, fake):
    (cli.folder / "acme").mkdir()
    driver = "version: 1\ntransports: {telnet: {}}\nmodes: {m: {prompt: 'fake#'}}\nmode: m\nerrors: ^Oops\n"
    cli.write(driver, name="acme/driver.yaml")
    fake.on("try", replies("Oops", "fine"))
    job = fake.job().replace("frr", "acme")
    assert (
        "unknown operation 'save'" in cli.run(job, "- save: true", options=["--drivers", "."]).json["reason"]
    )
    outcome = cli.run(job, "- run: try", options=["--drivers", "acme"])
    outcome.failed("rejected")
    cli.write(driver.replace("errors", "erors"), name="acme/driver.yaml")
    cli("rerun", outcome.json["run"]).succeeded()
    assert "acme/driver.yaml:5: unknown key" in cli("validate", "job.yaml", "--drivers", "acme").err
