"""Each example in the manual is accepted by the code that would read it.

test_sessions.py runs the console blocks, and tests/shared/job/test_files.py checks templates/jobs.
"""

import ast
import json
import re
import shlex
import subprocess
import textwrap
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

import click
import jsonschema
import msgspec
import pytest
import yaml

from bootstrapper._control.cli.options import parse_assignments
from bootstrapper._control.cli.watch import _worker_options
from bootstrapper._control.heat.properties import read_definition, read_settings
from bootstrapper._control.heat.software_config import job_properties
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.config import read_config
from bootstrapper._control.runs.history import History
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.request import JobSource, RunOptions, build_request, validate
from bootstrapper._control.watch.config import load_watch
from bootstrapper._kit import transcript
from bootstrapper._shared.drivers.catalog import built_in
from bootstrapper._shared.drivers.spec import load_spec
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import model
from bootstrapper._shared.job.binding import keys_of
from bootstrapper._shared.job.values import to_action
from bootstrapper._shared.preflight.json_schema import job_schema
from bootstrapper._shared.protocol.result import Result
from bootstrapper._shared.rendering.compiler import compile_template
from tests.control.aws import wire
from tests.docs.interface import check_make, find_command, heat_schema
from tests.docs.pages import BLOCKS, files_of, first
from tests.lab import parts, salt
from tests.lab.frr import Router
from tests.lab.network import isolated_network
from tests.lab.parts import CHECKOUT


def keys(text):
    return set(re.findall(r"^(\w+):", text, re.MULTILINE))


def under(key, text):
    return f"{key}:\n{textwrap.indent(text, '  ')}"


def write(name, text):
    Path(name).write_text(text)
    return Path(name)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A reader's folder, with the files that the pages have had them write."""
    monkeypatch.chdir(tmp_path)
    for page in ("getting-started.md", "writing-drivers.md", "python-drivers.md", "files.md"):
        for block in files_of(page).values():
            block.write(tmp_path)
    Path("templates").symlink_to(CHECKOUT / "templates")
    Path("rotate-passwords.yaml").symlink_to(CHECKOUT / "templates/jobs/rotate-passwords.yaml")
    write("pool.yaml", first("watch.md", "yaml", "# pool.yaml"))
    write("appliances.csv", first("fleets.md", "csv", "name,address"))


# Jobs


@cache
def schema():
    return jsonschema.Draft202012Validator(json.loads(msgspec.json.encode(job_schema())))


def completed(text):
    """A fragment of a job with what it lacks, and with each input and secret that it reads."""
    box = {"driver": "frr" if "ensure:" in text else "linux", "host": "box", "username": "me"}
    least = {"version": 1, "name": "example", "appliances": {"box": box}}
    appliances = yaml.safe_load(text).get("appliances", least["appliances"])
    least["steps"] = [{"appliance": name, "run": "id"} for name in appliances]
    for section, declaration in (("inputs", "string"), ("secrets", "env:SECRET")):
        least[section] = dict.fromkeys(re.findall(rf"\b{section}\.(\w+)", text), declaration)
    return text + "".join(f"{key}: {json.dumps(least[key])}\n" for key in least if key not in keys(text))


def check_job(text):
    text = text if "version" in keys(text) else completed(text)
    source = JobSource.read(write("job.yaml", text), [Path("acme")])
    validate(source, {})
    # The schema knows the operations of the built-in drivers alone.
    if all(each.driver.partition(":")[0] in built_in() for each in source.job.appliances.values()):
        schema().validate(yaml.safe_load(text))


def check_appliance(text, driver="linux", step="run: id"):
    box = under("box", f"driver: {driver}\nhost: box\nusername: me\n{text}")
    check_job(f"{under('appliances', box)}steps: [{step}]\n")


def check_api_options(text):
    check_appliance('password: "{{ secrets.admin }}"\n' + under("options", text), "http", "request: /")
    load_spec("version: 1\nkind: http\ntransports: {https: {}}\n" + text)


# Other files


def check_watch(text):
    if "version" not in keys(text):
        text = first("watch.md", "yaml", "source:") + text
    inputs = dict.fromkeys(yaml.safe_load(text)["inputs"], "string")
    write("member.yaml", completed(f"inputs: {json.dumps(inputs)}\n"))
    watch, _ = load_watch(write("web.yaml", text))
    _worker_options(watch.workers)


def check_config(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOOTSTRAPPER_CONFIG", str(write("config.yaml", text)))
        read_config()


def check_transcript(text):
    write("first-boot.yaml", Path("edge.yaml").read_text())
    if "version" not in keys(text):
        text += "version: 1\nsource: documentation\njob: ../first-boot.yaml\nresult: SUCCESS\n"
    transcript.load(write("acme/transcript.yaml", text))


def check_heat_resource(text):
    [resource] = yaml.safe_load(text).values()
    given = resource["properties"]
    assert set(given) <= heat_schema()["PROPERTIES"]
    assert {key for network in given["networks"] for key in network} <= heat_schema()["_NETWORK"]
    given["job"] = Path(given["job"]["get_file"]).read_text()
    given["input_values"] = dict.fromkeys(given["input_values"], "192.0.2.1")
    read_definition(properties := defaultdict(lambda: None, given))
    read_settings(properties)


def check_deployment(text):
    [resource] = yaml.safe_load(text).values()
    given = defaultdict(lambda: None, resource["properties"])
    assert set(given) <= heat_schema()["DEPLOYMENT_PROPERTIES"]
    made = job_properties(given, {"id": "c", "group": "script", "config": "true"}, "stack", "deployment")
    read_definition(defaultdict(lambda: None, made))


def check_hooks(text):
    assert yaml.safe_load(text) == yaml.safe_load(Path("templates/watch/hooks.env.yaml").read_text())


def check_salt_master(text):
    assert yaml.safe_load(text)["external_auth"] == {"pam": {salt.USERNAME: salt.PERMISSIONS}}


def check_yaml(text):
    top = keys(text)
    kinds = [
        (text.startswith("- "), lambda text: check_job(under("steps", text))),
        ("type: Bootstrapper::Job" in text, check_heat_resource),
        ("type: Bootstrapper::Deployment" in text, check_deployment),
        ("transports" in top, load_spec),
        (top & {"connections", "requests"}, check_transcript),
        (top & {"source", "reconcile"}, check_watch),
        ("on" in top, check_config),
        ("auth" in top, check_api_options),
        ("resource_registry" in top, check_hooks),
        ("external_auth" in top, check_salt_master),
        (top & set(keys_of(model.Job)), check_job),
        (top & set(keys_of(model.ApplianceEntry)), check_appliance),
    ]
    next((check for fits, check in kinds if fits), not_understood)(text)


def check_json(text):
    match value := json.loads(text):
        case {"run": _}:
            assert msgspec.json.decode(msgspec.json.encode(msgspec.convert(value, Result))) == value
        case {"Statement": statements}:  # tests/control/aws holds every call that it sees to this policy.
            assert statements == wire.POLICY
        case [{"sessions": _} as member]:
            source = ast.parse((CHECKOUT / "drivers/haproxy/driver.py").read_text())
            made = [each.keys for each in ast.walk(source) if isinstance(each, ast.Dict)]
            assert list(member) in [[getattr(key, "value", None) for key in each] for each in made]
        case _:
            not_understood(text)


def check_haproxy(text):
    haproxy = parts.program("haproxy", "apt-get install haproxy")
    done = subprocess.run([haproxy, "-c", "-f", write("haproxy.cfg", text)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def check_csv(text):
    check_ours(["run", "rotate-passwords.yaml", "--each", str(write("rows.csv", text))])


# Commands


def check_ours(words):
    """The real command parses them. A job that they name is checked with their inputs."""
    command, arguments = find_command(words)
    given = command.make_context("bootstrapper", arguments).params
    action = to_action(given.get("action", "CREATE"))
    if job := given.get("job"):
        source = JobSource.read(Path(job), Path().glob("acme"))
        inputs = parse_assignments(given.get("assignments", ()))
        if given.get("each"):
            build_request(
                RunOptions(source, inputs, action, InputSources(each=given["each"]).read_table(source.job)),
                History(Ledger(Path("home"))),
            )
        else:
            validate(source, inputs)


def check_stack_create(line):
    template = yaml.safe_load(Path(re.search(r" -t (\S+)", line)[1]).read_text())
    required = {name for name, each in template["parameters"].items() if "default" not in each}
    assert required <= set(re.findall(r"--parameter(?:-file)? (\w+)=", line)) <= set(template["parameters"])


def check_shell(text):
    """Other programs' options are not checked."""
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    for path in re.findall(r"\btemplates/[^\s)]+", text):
        assert list(CHECKOUT.glob(path)), path
    with pytest.MonkeyPatch.context() as patch:
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("cd "):
                patch.chdir(line.split()[1])
            if line.startswith("openstack stack create"):
                check_stack_create(line)
            for program, rest in re.findall(r"(?:^|\()(?:\w+=\S+ )*(bootstrapper|make) ([^)&|>]*)", line):
                (check_make if program == "make" else check_ours)(shlex.split(rest, comments=True))


def check_diagram(text):
    """What a command prints belongs in a console block, where it is compared."""
    assert "-->" in text


def not_understood(text):
    pytest.fail(f"teach this test to check such a block:\n{text}")


# tests/kit/test_tutorial.py runs those in Python and TOML.
CHECKS = {
    "yaml": check_yaml,
    "json": check_json,
    "csv": check_csv,
    "sh": check_shell,
    "haproxy": check_haproxy,
    "jinja": compile_template,
    "python": ast.parse,
    "toml": tomllib.loads,
    "text": check_diagram,
}


def is_for_a_session(block):
    is_read_there = block.file and (block.language == "csv" or block.page == "ansible.md")
    return block.language in ("console", "hidden") or is_read_there


EXAMPLES = [block for blocks in BLOCKS.values() for block in blocks if not is_for_a_session(block)]


@pytest.mark.parametrize("block", EXAMPLES, ids=str)
def test_each_example_is_accepted(block, desk):
    CHECKS.get(block.language, not_understood)(block.text)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("yaml", "steps: [{confg: x}]\n"),
        ("yaml", "legacy_ssh: maybe\n"),
        ("yaml", "reconcile: {evry: 2m}\n"),
        ("yaml", "colour: blue\n"),
        ("sh", "bootstrapper run edge.yaml -i adress=192.0.2.1\n"),
        ("sh", 'echo "$(bootstrapper reap --on azure)"\n'),
        ("sh", "make dmeo\n"),
    ],
)
def test_a_wrong_example_is_caught(language, text, desk):
    with pytest.raises((Mistake, click.UsageError, AssertionError, pytest.fail.Exception)):
        CHECKS[language](text)


def test_the_job_for_a_real_device_configures_a_real_router_and_undoes_it(desk, cli, monkeypatch):
    create, delete = first("getting-started.md", "sh", "--action delete").splitlines()
    address, ip = "192.0.2.1", parts.program("ip", "apt-get install iproute2")
    monkeypatch.setattr(Router, "ssh_port", 22)
    with isolated_network():
        subprocess.run([ip, "address", "add", address, "dev", "lo"], check=True)
        with Router(ssh_address=address) as router:
            cli.environment["ROUTER_PASSWORD"] = router.password
            cli(*shlex.split(create)[1:]).succeeded()
            assert "neighbor 198.51.100.1 remote-as 65001" in router.saved()
            cli(*shlex.split(delete)[1:]).succeeded()
            assert "router bgp" not in router.saved()
