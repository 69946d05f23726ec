"""An input with `required: false`, wherever inputs go."""

import json

import pytest

from bootstrapper._control.watch.config import load_watch
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.target import render_target

HEAD = "version: 1\ninputs: {port: {type: number, required: false}, note: {required: false}}\n"
REST = "appliances: {box: {driver: frr, host: 127.0.0.1, username: me}}\nsteps: [{run: x}]\n"


@pytest.mark.parametrize(("inputs", "port"), [({"port": 830}, 830), ({"port": None}, None)])
def test_omit_leaves_a_key_of_an_appliance_to_its_default(inputs, port):
    keys = 'port: "{{ inputs.port | default(omit) }}", transport: "{{ omit }}", password: "{{ omit }}"'
    job = load_job(HEAD + REST.replace("username: me", f"username: me, {keys}"))
    target = render_target(job.appliances["box"], scope_of(job, "CREATE", inputs, {}))
    assert (target.port, target.transport, target.password) == (port, None, None)


def test_it_cannot_name_a_secret():
    with pytest.raises(Mistake, match="cannot have 'required: false'"):
        load_job(HEAD + REST + "secrets: {key: 'file:keys/{{ inputs.note }}'}")


def test_a_watch_need_not_give_it(tmp_path):
    (tmp_path / "job.yaml").write_text(HEAD + REST)
    watch = tmp_path / "watch.yaml"
    watch.write_text("version: 1\nsource: {heat: {stack: web, resource: server}}\njob: job.yaml\n")
    assert load_watch(watch)[0].inputs == {}


def test_a_program_has_no_variable_for_it(direct, tmp_path):
    step = f"steps: [{{run: [sh, -c, 'env > {tmp_path}/env']}}]"
    direct(HEAD, "appliances: {box: {driver: script}}\n", step, inputs={"port": "22"}).succeeded()
    seen = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().splitlines())
    assert json.loads(seen["BOOTSTRAPPER_INPUTS"]) == {"port": 22, "note": None}
    assert "BOOTSTRAPPER_INPUT_NOTE" not in seen


@pytest.mark.in_process
def test_a_rerun_leaves_it_out_or_takes_it(cli, fake):
    fake.on("note", "% No")
    job = fake.job(head="inputs: {note: {required: false}}")
    cli.run(job, "- run: note {{ inputs.note | default('none') }}").failed("rejected")
    cli("rerun", "last", "--json").failed("rejected")
    del fake.handlers["note"]
    cli("rerun", "last", "-i", "note=uplink").succeeded()
    assert fake.commands == ["note none", "note none", "note uplink"]
