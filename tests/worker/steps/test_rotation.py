"""After any run, the stored value is the one in force. Real accounts are in test_rotation_accounts.py."""

import pytest

from tests.lab.http_server import Server

pytestmark = pytest.mark.in_process

OLD = "the-value-before"
HEAD = "inputs: {name: {default: a, identity: true}}\nsecrets: {key: {from: 'file:key', rotate: true}}"
SET = "config: 'key a {{ secrets.key }}'"
UPDATE = ["--action", "update"]


@pytest.fixture
def stored(cli):
    """The store's files, by their endings."""
    (cli.folder / "key").write_text(OLD)
    return lambda: {file.suffix: file.read_text() for file in cli.folder.glob("key*")}


def sent(fake):
    return {command.split()[-1] for command in fake.commands if command.startswith("key ")}


def guard(fake):
    """The fake asks for a password, which `password VALUE` changes."""
    device = {"password": OLD}

    def read_login(line):
        while line.ask("Password: ") != device["password"]:
            pass

    fake.greet = read_login
    fake.on("password", lambda line: device.update(password=fake.commands[-1].split()[1]))
    return device


@pytest.mark.parametrize(
    ("step", "why"),
    [
        ("{config: 'key b {{ secrets.key }}', actions: CREATE}", "is not for UPDATE"),
        ("{config: 'key b {{ secrets.key }}', when: captured.word == 'other'}", "half rotated"),
        ("{config: 'key b {{ secrets.key }}', unless: {run: there}}", "'unless' that passes"),
        ("{config: 'key {{ item }} {{ secrets.key }}', for_each: []}", "empty 'for_each'"),
        ("{config: [x, '{% if inputs.name == 1 %}key b {{ secrets.key }}{% endif %}']}", "leaves it out"),
    ],
)
def test_with_one_step_passed_over_the_others_get_the_value_in_force(cli, fake, stored, step, why):
    fake.on("word", "some")
    steps = f"- {{{SET}, actions: UPDATE}}\n- {{run: word, capture: {{word: .+}}}}\n- {step}"
    outcome = cli.run(fake.job(head=HEAD), steps, options=UPDATE)
    assert why in outcome.json["reason"]
    if why == "half rotated":  # Nothing could tell in time.
        assert (outcome.code, stored()) == (1, {"": OLD, ".pending": sent(fake).pop()})
    else:
        assert (outcome.code, stored(), sent(fake)) == (0, {"": OLD}, {OLD})


def test_a_secret_that_is_no_login_is_rotated_and_the_value_before_stays(cli, fake, stored):
    fake.on("there", "% No")
    steps = f"""\
        - {{{SET}, actions: CREATE}}
        - {{{SET}, actions: UPDATE, unless: {{run: there}}}}
        - {{run: 'show key {{{{ secrets.key }}}}', when: false}}
    """
    cli.run(fake.job(head=HEAD), steps, options=UPDATE).succeeded()
    [new] = sent(fake)
    assert stored() == {"": new, ".previous": OLD}
    assert new not in cli.everything_written()


@pytest.mark.vm
def test_an_unfinished_rotation_is_no_success_for_a_run_that_cannot_finish_it(cli, fake, stored):
    fake.on("last", "% No")
    job = fake.job(head=HEAD), f"- {{{SET}, actions: CREATE}}\n- run: last"
    run = cli.run(*job).json["run"]
    fake.handlers.clear()
    assert "half rotated" in cli.run(*job, options=UPDATE).failed("outcome_unknown")
    cli("rerun", run).succeeded()
    assert stored() == {"": sent(fake).pop(), ".previous": OLD}


@pytest.mark.vm
def test_a_row_that_passes_the_step_over_keeps_the_shared_value_for_all_and_in_a_rerun(cli, fake, stored):
    fake.on("key", "% No")
    rows = ["--each", cli.write("name\na\nb", name="rows.csv"), "--parallel", "1"]
    run = cli.run(fake.job(head=HEAD), f"- {{{SET}, when: inputs.name == 'a'}}", options=rows).json["run"]
    fake.handlers.clear()
    cli("rerun", run).succeeded()
    assert (stored(), sent(fake)) == ({"": OLD}, {OLD})


def test_a_login_that_asks_for_no_password_proves_none(cli, fake, stored):
    outcome = cli.run(fake.job('password: "{{ secrets.key }}"', head=HEAD), f"- {SET}")
    assert "asks for no password" in outcome.failed("login_refused")
    assert stored()[""] == OLD


@pytest.mark.vm
def test_a_password_that_a_template_makes_is_tried_with_either_value(cli, fake, stored):
    device = guard(fake)
    device["password"] = f"x-{OLD}"
    head = fake.job('password: "x-{{ secrets.key }}"', head=HEAD)
    cli.run(head, "- config: password x-{{ secrets.key }}").succeeded()
    assert device["password"] == "x-" + stored()[""] != f"x-{OLD}"


@pytest.mark.vm
def test_a_second_name_for_the_secret_is_a_use_of_it(cli, fake, stored):
    guard(fake)
    head = fake.job('password: "{{ secrets.old }}"', head=HEAD[:-1] + ", old: 'file:key'}")
    cli.run(head, f"- {SET}").failed("login_refused")
    assert stored()[""] == OLD


def test_a_program_rotates_only_what_it_is_given_by_name(cli, stored):
    box = "{driver: script, password: '{{ secrets.key }}'}"
    head = f"version: 1\n{HEAD}\nappliances: {{box: {box}}}\nsteps:\n"
    cli.run(head, f"- run: [sh, -c, 'printf %s $BOOTSTRAPPER_PASSWORD > {cli.folder}/seen']").succeeded()
    assert (stored(), (cli.folder / "seen").read_text()) == ({"": OLD}, OLD)
    step = f"command: [sh, -c, 'printf %s $NEW > {cli.folder}/seen'], env: {{NEW: '{{{{ secrets.key }}}}'}}"
    cli.run(head, f"- run: {{{step}}}").succeeded()
    assert stored() == {"": (cli.folder / "seen").read_text(), ".previous": OLD}


@pytest.mark.parametrize(("key", "takes"), [("token", True), ("token", False), ("password", True)])
@pytest.mark.vm
def test_a_credential_that_a_body_sets_is_proved(cli, stored, key, takes):
    device = {"value": OLD}

    def answer(request):
        given = request.basic[1] if request.basic else request.headers.get("Authorization", "")[7:]
        if given != device["value"]:
            return 401
        if request.method == "PUT" and takes:
            device["value"] = request.json["value"]
        return 200

    with Server() as server:
        server.routes = {"GET /me": answer, "PUT /me": answer}
        keys = f"driver: http, transport: http, host: 127.0.0.1, port: {server.port}, username: u"
        head = (
            f"version: 1\n{HEAD}\nappliances: {{api: {{{keys}, {key}: '{{{{ secrets.key }}}}'}}}}\nsteps:\n"
        )
        step = "- request: {method: PUT, path: /me, json: {value: '{{ secrets.key }}'}}"
        outcome = cli.run(head, step, "\n  when: inputs.name == 'a'\n- request: {path: /me}")
    assert (outcome.code, stored()[""]) == (0 if takes else 1, device["value"]), outcome.out
    assert (device["value"] != OLD) == takes


def test_a_capture_leaves_the_value_before_in_the_store(cli, fake, stored):
    fake.on("mint", "a-new-token-1234")
    head = fake.job(head="secrets: {key: {from: 'file:key', captured: true}}")
    cli.run(head, "- {run: mint, capture: {key: .+}}").succeeded()
    assert stored() == {"": "a-new-token-1234", ".previous": OLD}
