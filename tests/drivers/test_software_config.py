"""Software configs on real OpenSSH and Dropbear, by the job that a Bootstrapper::Deployment makes."""

import json
import os
import re

import pytest

from bootstrapper._control.heat.software_config import job_properties
from bootstrapper._shared.protocol.checkpoint import apply_events, from_start
from bootstrapper._shared.protocol.order import Checkpoint
from tests.lab import parts
from tests.lab.frr import make_key
from tests.lab.waiting import wait_until

KEY = "s3cret 'api' {{ 6 * 7 }} $(id) key"
ODD = 'it\'s "{{ 6 * 7 }}" $(touch RAN) `id`\n\tnext \\ line é\x1b\n'


class Host:
    def __init__(self, machine, sshd, direct):
        self.machine, self.port, self.direct = machine, sshd.port, direct
        self.user = machine.user()
        self.home = self.user.home

    def deploy(self, text, group="script", *, inputs=(), outputs=(), options=None, action="CREATE", **given):
        named = [
            [{"name": each} if isinstance(each, str) else each for each in one] for one in (inputs, outputs)
        ]
        config = {"id": "c1", "group": group, "config": text, "options": options}
        config |= {"inputs": named[0], "outputs": named[1]}
        appliance = {"host": "127.0.0.1", "port": self.port, "username": self.user.name}
        appliance |= {"password": "barbican:admin"} | given.pop("appliance", {})
        memory = given.pop("memory", None)
        given = dict.fromkeys(["secrets", "input_values", "server", "generation"]) | {"become": False} | given
        made = job_properties(given | {"appliance": appliance}, config, "web/1234", "deployment")
        stored = {
            "admin": self.user.password,
            "api": KEY,
            "key": self.machine.key.read_text(),
            "wrong": "nope-1",
        }
        self.direct.secrets = {name: stored[at.partition(":")[2]] for name, at in made["secrets"].items()}
        return self.direct(made["job"], inputs=made["input_values"], action=action, memory=memory)

    def allow_sudo(self, tag):
        parts.program("sudo", "apt-get install sudo")
        rule = f"{self.user.name} ALL=(ALL) {tag}: ALL\nDefaults !fqdn\n"
        self.machine.inside("sh", "-c", f"cat > /etc/sudoers.d/{self.user.name}", input=rule)

    def leftovers(self):
        return self.machine.inside("find", "/var/tmp", "-maxdepth", "1", "-user", self.user.name)


@pytest.fixture
def host(machine, sshd, direct):
    made = Host(machine, sshd, direct)
    yield made
    wait_until(lambda: not made.leftovers())


def put_on_path(monkeypatch, tmp_path, tool, program):
    monkeypatch.setenv("PATH", f"{parts.tool(tool, program).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def ansible(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path, "ansible", "ansible-playbook")
    monkeypatch.setenv("LC_ALL", "C")


@pytest.fixture
def salt(monkeypatch, tmp_path):
    put_on_path(monkeypatch, tmp_path, "salt", "salt-ssh")


def outputs_of(done):
    return done.succeeded().json["outputs"]


def test_a_script_has_the_inputs_and_the_outputs_of_an_agents_hook(host):
    script = """#!/usr/bin/python3 -I
import json, os, sys
json.dump(dict(os.environ), open("seen", "w"))
open(os.environ["heat_outputs_path"] + ".the-result", "w").write(os.environ["odd"])
open(os.environ["heat_outputs_path"] + ".empty", "w")
print("out {{ 6 * 7 }}", repr(sys.stdin.read()))
print("err", file=sys.stderr)
"""
    inputs = [
        {"name": "usual", "default": "as usual"},
        {"name": "ports", "type": "Json"},
        {"name": "count", "type": "Number"},
        "unset",
    ]
    values = {"odd": ODD, "ports": {"a": [1]}, "count": 3, "pkg-name": "x y", "flag": True, "PATH": "/none"}
    outputs = ["the-result", "empty", "absent"]
    done = host.deploy(script, inputs=inputs, outputs=outputs, input_values=values, action="DELETE")
    assert outputs_of(done) == {
        "the-result": ODD,
        "empty": "",
        "absent": None,
        "deploy_stdout": "out {{ 6 * 7 }} ''\n",
        "deploy_stderr": "err\n",
        "deploy_status_code": 0,
    }
    seen = json.loads((host.home / "seen").read_text())
    expected = {"usual": "as usual", "ports": '{"a": [1]}', "count": "3", "unset": "", "pkg-name": "x y"}
    expected |= {"flag": "True", "deploy_action": "DELETE", "deploy_stack_id": "web/1234"}
    expected |= {"deploy_resource_name": "deployment", "deploy_server_id": "127.0.0.1", "PATH": "/none"}
    assert {name: seen[name] for name in expected} == expected
    assert not (host.home / "RAN").exists()


def test_a_failure_has_the_end_of_standard_error_and_keeps_its_outputs(host):
    script = (
        "#!/bin/sh\nseq 50000 >&2; echo so far; echo half > $heat_outputs_path.a; echo no disk >&2; exit 3"
    )
    done = host.deploy(script, outputs=["a"])
    assert done.failed("rejected").endswith('49999 50000 no disk"')
    assert "exit code 3" in done.json["reason"]
    outputs = done.json["outputs"]
    assert (outputs["a"], outputs["deploy_stdout"], outputs["deploy_status_code"]) == (
        "half\n",
        "so far\n",
        3,
    )
    assert outputs["deploy_stderr"].startswith("[earlier output is not kept]\n")
    assert outputs["deploy_stderr"].endswith("\n50000\nno disk\n")


def test_an_output_keeps_its_value_until_an_action_makes_it_anew(host):
    done = host.deploy("echo 1 | tee $heat_outputs_path.a > $heat_outputs_path.b", outputs=["a", "b"])
    memory = from_start(apply_events(Checkpoint(), done.events))
    later = outputs_of(host.deploy(": > $heat_outputs_path.b", outputs=["c", "b", "a"], memory=memory))
    assert (later["a"], later["b"], later["c"]) == ("1\n", "", None)


def test_an_error_output_fails_it_and_so_does_an_output_that_would_be_altered(host):
    error = [{"name": "error", "error_output": True}]
    host.deploy("true", outputs=error).succeeded()
    assert "is empty" in host.deploy("\ufeff\n").failed("invalid_job", 2)
    done = host.deploy("echo no licence > $heat_outputs_path.error", outputs=error)
    assert done.failed("rejected").endswith("error output 'error': \"no licence\"")
    done = host.deploy("head -c 200000 /dev/zero > $heat_outputs_path.a", outputs=["a"])
    assert "over the limit of 128 KiB" in done.failed("rejected")
    assert "not text" in host.deploy("printf '\\377' > $heat_outputs_path.a", outputs=["a"]).failed(
        "rejected"
    )


def test_a_secret_reaches_the_script_and_is_in_no_file_argument_or_result(host):
    script = """#!/bin/sh -x
printf %s "$api_key" > key; printf %s "$api_key" > $heat_outputs_path.leak
set +x; ps -eww -o args > processes; cat "$0" > itself; ls "${0%/*}" > files
echo "password $api_key is set"; echo 3 incorrect password attempts >&2
"""
    done = host.deploy(script, outputs=["leak"], secrets={"api_key": "barbican:api"})
    outputs = outputs_of(done)
    assert (host.home / "key").read_text() == KEY
    assert (outputs["leak"], outputs["deploy_stdout"]) == (None, "password [redacted] is set\n")
    assert "[redacted]" in outputs["deploy_stderr"]
    assert (host.home / "files").read_text().split() == ["output.leak", "script"]
    written = [(host.home / name).read_text() for name in ("processes", "itself")]
    assert "s3cret" not in repr([done.events, written])


@pytest.mark.parametrize(
    "script",
    [
        "\ufeff#!/bin/bash\r\necho ${BASH:+hi}\r\n",
        "\n #!/bin/bash\necho ${BASH:+hi}",
        "echo hi",
        "#!/bin/sh\recho hi\r",
    ],
)
def test_a_script_as_an_editor_saves_it(host, script):
    (host.home / ".bashrc").write_text("echo welcome; echo noise >&2")
    host.machine.inside("usermod", "--shell", "/bin/bash", host.user.name)
    outputs = outputs_of(host.deploy(script))
    assert (outputs["deploy_stdout"], outputs["deploy_stderr"]) == ("hi\n", "")


def test_a_daemon_does_not_hold_it_up_and_a_script_that_outlasts_the_connection_is_cleaned_up_after(host):
    printed = outputs_of(host.deploy("sleep 600 & echo $0"))["deploy_stdout"]
    assert re.fullmatch(r"/var/tmp/bootstrapper-\w+/script\n", printed)
    host.deploy('pkill -u "$USER" sshd; until [ -e go ]; do sleep 0.1; done').failed("outcome_unknown")
    assert host.leftovers()
    (host.home / "go").touch()


@pytest.mark.parametrize("command", ["echo % Invalid input", "cat; echo % Invalid input"])
def test_a_host_that_gives_no_shell_is_no_success(host, machine, command):
    host.port = machine.sshd(f"ForceCommand {command}").port
    assert "% Invalid input" in host.deploy("true").failed("incompatible")


def test_busybox_behind_a_jump_host_with_a_key(host, machine, sshd):
    host.port = machine.dropbear().port
    jump = {"host": "127.0.0.1", "port": sshd.port, "username": host.user.name, "private_key": "barbican:key"}
    script = 'printf %s "$odd" > $heat_outputs_path.a\n' + "# padding\n" * 30_000
    done = host.deploy(script, outputs=["a"], input_values={"odd": ODD}, appliance={"jump_host": jump})
    assert outputs_of(done)["a"] == ODD


@pytest.mark.parametrize("tag", ["PASSWD", "NOPASSWD"])
def test_become_runs_it_as_root(host, tag):
    script = 'echo "$(id -u) $word $(cat)" > $heat_outputs_path.a'
    assert "sudo refused" in host.deploy(script, become=True).failed("rejected")
    host.allow_sudo(tag)
    done = host.deploy(script, outputs=["a"], input_values={"word": "hi"}, become=True)
    assert outputs_of(done)["a"] == "0 hi \n"


@pytest.mark.parametrize(("group", "options"), [("ansible", "ansible-core"), ("salt", "salt")])
def test_a_missing_tool_is_named_with_the_way_to_build_it_before_any_step_starts(host, group, options):
    done = host.deploy("- hosts: all", group)
    assert f"image build --with {options} --apt openssh-client'" in done.failed("invalid_job")
    assert "StepStarted" not in repr(done.events)


PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - copy: {dest: seen, content: "{{ [odd, ports, count, digits, api_key, deploy_action] | to_json }}"}
    - {command: id -un, register: who}
    - {copy: {dest: "{{ heat_outputs_path }}.who", content: "{{ who.stdout }}"}, delegate_to: localhost}
    - {shell: "! grep -rs s3cre[t] {{ inventory_dir }}", delegate_to: localhost}
    - {fail: {}, tags: [broken]}
"""


@pytest.mark.vm
def test_a_playbook_has_its_inputs_as_data_and_its_outputs_on_the_worker(host, ansible, sshd):
    values = {"odd": ODD, "ports": {"a": ["{{ 1 }}", "2"]}, "count": 3, "digits": "007"}
    jump = {"host": "127.0.0.1", "port": sshd.port, "username": host.user.name, "private_key": "barbican:key"}
    done = host.deploy(
        PLAYBOOK,
        "ansible",
        inputs=[{"name": "ports", "type": "Json"}, {"name": "count", "type": "Number"}],
        outputs=["who"],
        options={"skip_tags": "broken"},
        input_values=values,
        secrets={"api_key": "barbican:api"},
        appliance={"jump_host": jump},
    )
    assert outputs_of(done)["who"] == host.user.name
    assert "PLAY RECAP" in done.json["outputs"]["deploy_stdout"]
    assert json.loads((host.home / "seen").read_text()) == [*values.values(), KEY, "CREATE"]


@pytest.mark.vm
def test_a_playbook_that_was_written_for_an_agent_runs_on_the_host(host, ansible):
    playbook = """
    - hosts: localhost
      connection: local
      gather_facts: false
      tasks:
        - shell: echo $(id -u) $SUDO_USER > {{ heat_outputs_path }}.who
    """
    host.allow_sudo("PASSWD")
    done = host.deploy(
        playbook, "ansible", outputs=["who"], become=True, appliance={"private_key": "barbican:key"}
    )
    assert outputs_of(done)["who"] == f"0 {host.user.name}\n"


@pytest.mark.vm
def test_a_playbook_that_fails_or_matches_no_host_is_no_success(host, ansible, tmp_path):
    failing = "- {hosts: all, gather_facts: false, tasks: [shell: echo no disk >&2; exit 7]}"
    by_key = {"private_key": "barbican:key", "password": None}
    assert host.deploy(failing, "ansible", appliance=by_key).failed("rejected").endswith('code 2: "no disk"')
    assert "write 'hosts: all'" in host.deploy("- hosts: web", "ansible").failed("rejected")
    key = make_key(tmp_path / "another").with_suffix(".pub").read_text()
    swap = {"copy": {"dest": "{{ inventory_dir }}/known_hosts", "content": f"appliance {key}"}}
    tasks = [swap | {"delegate_to": "localhost"}, {"raw": "touch RAN"}]
    swapping = json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}])
    assert "Host key verification failed" in host.deploy(swapping, "ansible").failed("rejected")
    assert not (host.home / "RAN").exists()
    assert "not YAML" in host.deploy("- [", "ansible").failed("invalid_job", 2)


STATE = """\
seen:
  file.managed:
    - name: {{ opts['folder'] }}/seen
    - contents: {{ [opts['user'], salt['config.get']('word'), opts['api_key']] | tojson | tojson }}
"""


@pytest.mark.vm
def test_a_state_has_its_inputs_in_opts_and_fails_by_its_results(host, salt):
    values = {"folder": f"/home/{host.user.name}", "user": "{{ nobody }}", "word": "hello"}
    done = host.deploy(STATE, "salt", input_values=values, secrets={"api_key": "barbican:api"})
    assert "result: true" in outputs_of(done)["deploy_stdout"]
    assert json.loads((host.home / "seen").read_text()) == ["{{ nobody }}", "hello", KEY]
    assert "s3cret" not in repr(done.events)
    done = host.deploy({"disk": {"cmd.run": [{"name": "echo no disk >&2; exit 7"}]}}, "salt")
    assert done.failed("rejected").endswith('"disk: no disk"')
    assert "result: false" in done.json["outputs"]["deploy_stderr"]


@pytest.mark.vm
@pytest.mark.long
@pytest.mark.parametrize("tag", ["PASSWD", "NOPASSWD"])
def test_a_state_becomes_root_and_one_that_cannot_be_rendered_fails(host, salt, tag):
    host.allow_sudo(tag)
    state = f"who: {{cmd.run: [name: id -u > /home/{host.user.name}/who]}}"
    host.deploy(state, "salt", become=True).succeeded()
    assert (host.home / "who").read_text() == "0\n"
    assert "absent" in host.deploy("{{ opts.absent.key }}", "salt").failed("rejected")
