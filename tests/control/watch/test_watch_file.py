import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bootstrapper._control.cli.commands import invoke
from bootstrapper._control.runs.request import JobSource, validate
from bootstrapper._control.watch.config import load_watch
from bootstrapper._control.watch.source import Member
from bootstrapper._shared.paths import shipped
from tests.lab.vault import VaultServer

EXAMPLES = shipped("templates") / "watch"
JOB = """\
version: 1
inputs: {name: string}
appliances: {box: {driver: frr, host: 127.0.0.1, username: me}}
steps: [{run: x}]
"""
WATCH = """\
version: 1
source:
  heat: {stack: web, resource: server}
job: job.yaml
inputs:
  name: "{{ member.name }}"
"""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("version: 1", "version: 2", "watch.yaml:1: this release reads watch files of version 1"),
        ("heat:", "haet:", "watch.yaml:3: unknown key 'haet'; did you mean 'heat'?"),
        ("job:", "  autoscaling: {group: a, queue: b}\njob:", "watch.yaml:3: 'source' has one key"),
        ("stack: web", 'stack: "a\\nb"', "watch.yaml:3: stack: expected one line"),
        ("job.yaml", "absent.yaml", "watch.yaml:4: there is no job file"),
        ("member.name", "member.adress", "watch.yaml:6: unknown fact 'adress'; did you mean 'address'?"),
        ("member.name", "secrets.admin", "watch.yaml:6: unknown name 'secrets'"),
        ("  name:", "  nmae:", "watch.yaml:6: unknown input 'nmae'"),
        ("{name: string}", "{name: string, more: string}", "watch.yaml:4: job.yaml needs the input 'more'"),
        ("{name: string}", "{name: {secret: true}}", "watch.yaml:4: the input 'name' of job.yaml is secret"),
        ("{run: x}", "{run: x, actions: SUSPEND}", "watch.yaml:4: job.yaml has no step for CREATE or DELETE"),
        ("job:", "name: ../up\njob:", "watch.yaml:4: a watch needs a 'name'"),
        ("job:", "workers: {on: openstak}\njob:", "watch.yaml:4: on: 'openstak' is not one of"),
        ("job:", "workers: {action: DELETE}\njob:", "watch.yaml:4: unknown key 'action'"),
        ("job:", "workers: {image: [a, b]}\njob:", "watch.yaml:4: 'image' takes one value"),
        ("job:", "reconcile: {every: often}\njob:", "watch.yaml:4: every: expected a duration"),
        ("job:", "reconcile: {inputs: {a: b}}\njob:", "watch.yaml:4: 'reconcile' has inputs, but no 'job'"),
        ("job:", "listen: localhost\njob:", "watch.yaml:4: listen: expected an address and a port"),
        ("job:", "listen: http://[::1]:80\njob:", "watch.yaml:4: listen: expected an address and a port"),
        ("job:", "listen: 99999\njob:", "watch.yaml:4: listen: expected an address and a port"),
        ("job:", "naming: [name]\njob:", "watch.yaml:4: unknown key 'naming'"),
        ("driver: frr", "driver: ffr", "job.yaml:3: unknown driver 'ffr'"),
    ],
)
def test_a_mistake_names_its_line_before_any_cloud_is_asked(tmp_path, capsys, monkeypatch, old, new, words):
    monkeypatch.setenv("BOOTSTRAPPER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(
        "bootstrapper._control.cli.watch._open", lambda _: pytest.fail("the file was accepted")
    )
    (tmp_path / "job.yaml").write_text(JOB.replace(old, new) if old not in WATCH else JOB)
    (tmp_path / "watch.yaml").write_text(WATCH.replace(old, new, 1))
    assert invoke(["watch", str(tmp_path / "watch.yaml")]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("job", "watch", "code", "words"),
    [
        ("secrets: {a: 'env:NOT_SET'}", "", 2, "job.yaml: secret 'a' (env:NOT_SET): it does not exist"),
        ("secrets: {a: 'file:absent'}", "", 2, "job.yaml: secret 'a' (file:absent)"),
        ("secrets: {a: 'file:{{ inputs.port }}'}", "", 2, "job.yaml: secret 'a' (file:22)"),
        ("secrets: {a: 'vault:{{ inputs.name }}#a'}", "", 2, "VAULT_ADDR is not set"),
        ("", "reconcile: {job: pool.yaml}", 2, "pool.yaml: secret 'b' (env:NOT_SET)"),
        ("", "  port: eighty", 2, "expected a number"),
        ("", "workers: {on: qemu, flavor: small}", 2, "--flavor and --network are for"),
        ("", "workers: {on: qemu, image: absent.qcow2}", 1, "no worker image at|apt-get install qemu"),
    ],
)
def test_a_watch_that_cannot_work_does_not_start(tmp_path, capsys, monkeypatch, job, watch, code, words):
    monkeypatch.setenv("BOOTSTRAPPER_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("VAULT_ADDR", raising=False)
    monkeypatch.setattr("bootstrapper._control.cli.watch._open", lambda _: pytest.fail("it has started"))
    (tmp_path / "job.yaml").write_text(
        JOB.replace("string}", "string, port: {type: number, default: 22}}") + job
    )
    (tmp_path / "pool.yaml").write_text(JOB.replace("inputs: {name: string}", "secrets: {b: 'env:NOT_SET'}"))
    (tmp_path / "watch.yaml").write_text(WATCH + watch)
    assert invoke(["watch", str(tmp_path / "watch.yaml"), "--json"]) == code
    printed = capsys.readouterr()
    line = json.loads(printed.out)
    assert (line["level"], printed.err) == ("error", "")
    assert any(each in line["message"] for each in words.split("|"))


def test_a_secret_in_vault_is_read_as_a_worker_would_and_no_token_is_left(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("BOOTSTRAPPER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("bootstrapper._control.cli.watch._open", lambda _: sys.exit("it has started"))
    (tmp_path / "job.yaml").write_text(JOB + "secrets: {a: 'vault:secret/net/box#admin'}")
    (tmp_path / "watch.yaml").write_text(WATCH)
    with VaultServer(tmp_path) as vault:
        for name, value in vault.approle().items():
            monkeypatch.setenv(name, value)
        tokens = vault.live_tokens()
        assert invoke(["watch", str(tmp_path / "watch.yaml")]) == 2
        assert "it does not exist" in capsys.readouterr().err
        vault.put("net/box", admin="the-password")
        with pytest.raises(SystemExit, match="it has started"):
            invoke(["watch", str(tmp_path / "watch.yaml")])
        assert vault.live_tokens() == tokens


def test_a_secret_that_is_generated_or_each_members_own_keeps_no_watch_back(tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTSTRAPPER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("bootstrapper._control.cli.watch._open", lambda _: sys.exit("it has started"))
    secrets = "secrets: {a: {from: 'file:a', generate: true}, b: 'file:{{ inputs.name }}'}"
    (tmp_path / "job.yaml").write_text(JOB + secrets)
    (tmp_path / "watch.yaml").write_text(WATCH)
    with pytest.raises(SystemExit, match="it has started"):
        invoke(["watch", str(tmp_path / "watch.yaml")])
    assert not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("template", "identity", "is_naming"),
    [
        ("{{ member.name }}", False, True),
        ("web-{{ member.addresses[0] }}", False, True),
        ("{{ member.name }}-{{ member.id }}", True, False),
        ("{{ member.tags.role }}", False, False),
        ("{{ member.tags.slot }}", True, True),
        ("web", True, False),
    ],
)
def test_the_inputs_that_a_later_member_may_get(tmp_path, template, identity, is_naming):
    (tmp_path / "job.yaml").write_text(JOB.replace("name: string", f"name: {{identity: {identity}}}"))
    (tmp_path / "watch.yaml").write_text(WATCH.replace("{{ member.name }}", template))
    assert load_watch(tmp_path / "watch.yaml")[0].naming == (("name",) if is_naming else ())


@pytest.mark.parametrize("name", ["heat.yaml", "autoscaling.yaml"])
def test_the_examples_give_their_job_valid_inputs(name):
    watch, _ = load_watch(EXAMPLES / name)
    inputs = watch.inputs_for(Member("id", "{{ web }}", "10.0.0.5"))
    assert inputs["name"] == "{{ web }}"
    validate(JobSource.read(EXAMPLES / watch.job, ()), inputs)


def test_systemd_accepts_the_unit(tmp_path):
    analyze = shutil.which("systemd-analyze") or pytest.skip("needs systemd-analyze: apt-get install systemd")
    unit = (shipped("templates") / "systemd/bootstrapper-watch.service").read_text()
    file = tmp_path / "bootstrapper-watch.service"
    file.write_text(unit.replace("ExecStart=", f"ExecStart={Path(sys.executable).parent}/"))
    done = subprocess.run([analyze, "verify", "--man=no", file], capture_output=True, text=True)
    assert (done.returncode, file.name in done.stderr) == (0, False), done.stderr
