"""What is made from a secret, used as a password or printed by the appliance stays in the worker."""

import json

import pytest

from bootstrapper._control.heat.properties import read_job
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.protocol.checkpoint import apply_events, for_next_action
from bootstrapper._shared.protocol.order import Checkpoint
from tests.drivers.test_frr import SSH, job
from tests.drivers.test_linux import job as linux_job
from tests.lab.machine import Machine
from tests.lab.network import isolated_network

SECRET = "svc-backup-operator:ZqVxKtmw"
HEAD = "secrets: {k: 'env:K'}\n"


@pytest.fixture
def run(direct, fake):
    """Against a fake that repeats what follows `echo`."""
    direct.secrets["k"] = SECRET
    for word in ("ZqVxKtmw", SECRET):
        fake.on(f"echo {word}", f"you said {word} here")
    return lambda steps, head="", **keys: direct(fake.job(head=HEAD + head), steps, **keys)


def told(done):
    return repr(done.events)


@pytest.mark.parametrize(
    ("template", "piece"),
    [
        ("{{ secrets.k.split(':')[1] }}", "ZqVxKtmw"),
        ("{{ secrets.k[-6:] | upper }}", "VXKTMW"),
        ("{{ secrets.k[-8:] | b64encode }}", "WnFWeEt0bXc"),
        ("{{ secrets.k | replace('svc-backup-operator:', '') }}", "ZqVxKtmw"),
        ("{% set user, word = secrets.k.split(':') %}{{ word }}", "ZqVxKtmw"),
        ("{% for c in secrets.k[-8:] | list %}{{ c }}.{% endfor %}", "x.K.t"),
        ("{% for p in secrets.k.split(':') if p.startswith('Z') %}{{ p }}{% endfor %}", "ZqVxKtmw"),
        ("{{ secrets.k[-8:-5] }}-{{ secrets.k[-5:-3] }}-{{ secrets.k[-3:] }}", "xK-tmw"),
        ("{{ secrets.k[-8:] | list | sort | join }}", "mqtV"),
    ],
)
def test_what_a_template_makes_from_a_secret_is_masked(run, fake, template, piece):
    done = run(f'- run: "echo begin {template} finish"').succeeded()
    assert piece in fake.commands[-1]
    assert piece not in told(done)
    assert "echo begin [redacted]" in done.log
    assert "finish" in done.log


def test_the_text_around_a_piece_and_a_single_character_stay_readable(run):
    steps = """\
        - run: "{{ 'neighbor 192.0.2.19 shared ' ~ secrets.k.split(':')[1] }}"
        - run: "echo {{ secrets.k[-1] }} {{ secrets.k | length }}"
        - run: neighbor 192.0.2.19 shared 28
        - run: echo ZqVxKtmw
    """
    log = run(steps).succeeded().log
    for line in ("192.0.2.19 shared [redacted]", "192.0.2.19 shared 28", "you said [redacted] here"):
        assert line in log


def test_items_and_mistakes_give_no_piece_away(run):
    steps = """\
        - {for_each: "{{ secrets.k.split(':') }}", run: "echo {{ item[1:] }}"}
        - {for_each: "{{ [secrets.k[2:4]] }}", run: show}
    """
    done = run(steps).succeeded()
    assert "qVxKtmw" not in told(done)
    assert done.json["steps"][-1]["name"] == "run show [[redacted]]"
    assert "'[redacted]'" in run("- run: echo {{ secrets.k[-8:] | int }}").failed("invalid_job", 1)


@pytest.mark.parametrize("capture", [r"':(\w+)'", "\"{{ reply.text.split(':')[1][:3] }}\"", "'Z(.)'"])
def test_a_piece_that_a_capture_cuts_from_a_secret_is_withheld(run, capture):
    steps = f"- run: echo {{{{ secrets.k }}}}\n  capture: {{piece: {capture}, word: 'you (\\w+)'}}"
    done = run(steps, "outputs: {piece: 'is {{ captured.piece }}', word: '{{ captured.word }}'}").succeeded()
    assert done.json["outputs"] == {"piece": None, "word": "said"}
    assert list(done.json["withheld"]) == ["piece"]
    assert apply_events(Checkpoint(), done.events).captured == {"word": "said"}


def test_an_output_is_exact_or_withheld(direct, fake):
    direct.secrets["k"] = "admin"
    fake.on("show it", '{"admin_state": "up", "vlan": "admin-vlan", "id": 7, "password": "Own-Pa55"}')
    outputs = {
        "public": {"admin": ["{{ inputs.name }}/{{ captured.state }}"]},
        "beside": "{{ captured.all.id }}",
        "same": "{{ captured.all.vlan }}",
        "cut": ["{{ captured.all.vlan[1:3] }}"],
        "own": "{{ captured.all.password }}",
    }
    head = f"{HEAD}inputs: {{name: string}}\noutputs: {json.dumps(outputs)}"
    steps = "- {run: show it, capture: {all: '{{ reply.json }}', state: '{{ reply.json.admin_state }}'}}"
    done = direct(fake.job(head=head), steps, inputs={"name": "admin-net"}).succeeded()
    withheld = ["same", "cut", "own"]
    assert done.json["outputs"] == {"public": {"admin": ["admin-net/up"]}, "beside": 7} | dict.fromkeys(
        withheld
    )
    assert list(done.json["withheld"]) == withheld
    assert "output 'own' is withheld, because capture 'all' holds a secret" in done.notes
    assert "Own-Pa55" not in told(done)


def test_a_capture_that_is_not_stored_leaves_no_older_value_for_the_next_action(run):
    done = run("- {run: 'echo {{ secrets.k }}', capture: {said: '.+'}}").succeeded()
    assert (
        for_next_action(apply_events(Checkpoint(captured={"said": "old"}), done.events), {}, True).captured
        == {}
    )


def test_a_capture_that_is_to_be_a_password_is_a_secret_from_the_start(run, fake):
    fake.on("show label", "printed Lbl-88213")
    steps = """\
        - {run: show label, capture: {label: 'printed (.+)'}}
        - {set_password: "{{ captured.label }}", when: false}
    """
    assert "Lbl-88213" not in told(run(steps).succeeded())


def test_an_input_that_is_used_as_a_password_is_never_stored(cli, fake):
    head = "inputs: {label: string, users: {type: list, default: []}}"
    start = fake.job('factory_password: "{{ inputs.label }}"', head=head)
    cli.run(start, "- run: echo {{ inputs.label }}", options=["-i", "label=Lbl-88213"]).succeeded()
    assert "echo Lbl-88213" in fake.commands
    steps = "- {for_each: '{{ inputs.users }}', set_password: '{{ item.word }}'}"
    refused = cli.run(start, steps, options=["-i", "label=Lbl-88213", "-i", "users=[{word: Lbl-88213}]"])
    assert "input 'users' would be stored" in refused.failed("invalid_job", 2)
    assert "Lbl-88213" not in cli.everything_written()


def test_a_drivers_own_pattern_adds_to_the_usual_ones(direct, fake):
    text = "version: 1\ntransports: {telnet: {}}\nmode: a\nmodes: {a: {prompt: 'fake#'}}\nerrors: ['^%']\n"
    direct.driver("acme", text + "secrets: ['^pin (\\d+)']")
    fake.on("show", "pin 4711\nenable secret Own-Pa55")
    done = direct(fake.job().replace("frr", "acme"), "- {run: show, expect: pin 4711}").succeeded()
    assert "pin [redacted]\nenable secret [redacted]" in done.log


def test_a_real_routers_own_keys_are_masked_in_logs_differences_and_outputs(cli, router):
    (cli.folder / "key").write_text("not used here")
    router.vtysh("configure", "enable password Own-Key1", "interface lo", "description password desk")
    peer = ("neighbor 192.0.2.9 remote-as 65009", "neighbor 192.0.2.9 password Own-Key-2")
    router.vtysh("configure", "router bgp 65000", *peer)
    head = job(*SSH).replace(
        "steps:", "outputs: {all: '{{ captured.all }}', asn: '{{ captured.asn }}'}\nsteps:"
    )
    steps = """\
        - run: show running-config
          expect: password Own-Key-[2]
          capture: {all: '{{ reply.text }}', asn: 'router bgp (\\d+)'}
        - config: [router bgp 65000, neighbor 192.0.2.9 password Other-Key]
    """
    result = cli.run(head, steps, options=["--check"]).succeeded().json
    assert result["outputs"] == {"all": None, "asn": "65000"}
    assert "neighbor 192.0.2.9 password [redacted]" in "\n".join(result["steps"][1]["diff"])
    assert "description password desk" in cli("logs", result["run"]).out
    assert "all: null (withheld, because capture 'all' holds a secret)" in cli("show", result["run"]).out
    for secret in ("Own-Key1", "Own-Key-2"):
        assert secret not in cli.everything_written()


def test_a_secret_is_masked_as_real_programs_quote_it(direct):
    direct.secrets["k"] = "Grüe'zi-2024"
    with isolated_network(), Machine() as machine:
        user = machine.user()
        direct.secrets["admin"] = user.password
        steps = """\
            - run: printf %s {{ secrets.k }} | cat -v; echo
            - run: LC_ALL=C ls {{ secrets.k }}
        """
        done = direct(linux_job(machine.sshd(), user, head="secrets: {admin: env:A, k: env:K}"), steps)
    assert "cannot access" in done.failed("rejected")
    assert "zi-2024" not in told(done)


def test_a_fleets_row_says_why_its_output_is_withheld(cli, fake):
    fake.on("show it", "enable secret Own-Pa55")
    (cli.folder / "rows.csv").write_text("name\na\n")
    start = fake.job(head="inputs: {name: string}\noutputs: {o: '{{ captured.o }}'}")
    steps = "- {run: show it, capture: {o: 'secret (.+)'}}"
    (row,) = cli.run(start, steps, options=["--each", "rows.csv"]).succeeded().json["rows"]
    assert (row["outputs"], list(row["withheld"])) == ({"o": None}, ["o"])
    assert "Own-Pa55" not in cli.everything_written()


def test_heat_and_a_watch_may_give_a_servers_id_as_the_factorys_password(fake):
    text = fake.job('factory_password: "{{ inputs.server }}"', head="inputs: {server: string}") + "- run: a"
    assert not read_job(text).inputs["server"].secret
    assert load_job(text).inputs["server"].secret
