"""Every example, command, link and list of keys in README.md and docs/, taken from the pages themselves.

tests/shared/job/test_files.py checks the files in templates/jobs.
"""

import ast
import json
import re
import shlex
import subprocess
import textwrap
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import click
import jsonschema
import msgspec
import pytest
import yaml

from bootstrapper._control.cli.commands import bootstrapper
from bootstrapper._control.cli.config import read_config
from bootstrapper._control.cli.options import parse_assignments
from bootstrapper._control.cli.watch import _check_workers
from bootstrapper._control.heat.properties import read_definition, read_settings
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.history import History
from bootstrapper._control.runs.request import JobSource, RunOptions, Table, build_request, validate
from bootstrapper._control.watch.config import load_watch
from bootstrapper._kit import transcript
from bootstrapper._shared.drivers.catalog import built_in
from bootstrapper._shared.drivers.command_line import config_spec, spec
from bootstrapper._shared.drivers.configuration.rules import Rules
from bootstrapper._shared.drivers.spec import load_spec
from bootstrapper._shared.errors import Kind, Mistake
from bootstrapper._shared.job import model
from bootstrapper._shared.job.binding import keys_of
from bootstrapper._shared.job.values import Action, to_action
from bootstrapper._shared.preflight.json_schema import job_schema
from bootstrapper._shared.protocol.result import Result
from bootstrapper._shared.rendering.filters import FILTERS
from tests.control.aws import wire
from tests.kit.vendor import blocks_of
from tests.lab import parts, salt
from tests.lab.frr import Router
from tests.lab.network import isolated_network
from tests.lab.parts import CHECKOUT

PAGES = {page.name: page for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]}
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


BLOCKS = [
    Block(name, text.count("\n", 0, found.start()) + 1, found[2], textwrap.dedent(found[3]))
    for name, text in ((name, page.read_text()) for name, page in PAGES.items())
    for found in FENCED.finditer(text)
]


def first(page, language, holding=""):
    return next(b.text for b in BLOCKS if (b.page, b.language) == (page, language) and holding in b.text)


def prose(page):
    return FENCED.sub("", page.read_text())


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
    for page in ("writing-drivers.md", "python-drivers.md"):
        for name, _, text in filter(lambda block: block[0], blocks_of(page)):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            write(name, text)
    Path("templates").symlink_to(CHECKOUT / "templates")
    Path("rotate-passwords.yaml").symlink_to(CHECKOUT / "templates/jobs/rotate-passwords.yaml")
    write("edge.yaml", first("README.md", "yaml"))
    write("pool.yaml", first("watch.md", "yaml", "# pool.yaml"))
    write("appliances.csv", first("fleets.md", "csv"))
    write("routers.csv", "address\n192.0.2.1\n")


# Jobs


@cache
def schema():
    return jsonschema.Draft202012Validator(json.loads(msgspec.json.encode(job_schema())))


def completed(text):
    """A fragment of a job with what it lacks, and with each input and secret that it reads."""
    least = {"version": 1, "appliances": {"box": {"driver": "linux", "host": "box", "username": "me"}}}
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
    _check_workers(watch.workers)


def check_config(text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOOTSTRAPPER_CONFIG", str(write("config.yaml", text)))
        read_config()


def check_transcript(text):
    write("first-boot.yaml", first("README.md", "yaml"))
    if "version" not in keys(text):
        text += "version: 1\nsource: documentation\njob: ../first-boot.yaml\nresult: SUCCESS\n"
    transcript.load(write("acme/transcript.yaml", text))


@cache
def heat_schema():
    """The names in the plugin's schemas, read from their source, which only Heat can import."""
    module = ast.parse((CHECKOUT / "bootstrapper/_control/heat/schema.py").read_text())
    values = {each.targets[0].id: each.value for each in module.body if isinstance(each, ast.Assign)}
    names = {name: {key.value for key in values[name].keys} for name in ("PROPERTIES", "_NETWORK")}
    return names | {"ATTRIBUTES": {row.elts[0].value for row in values["ATTRIBUTES"].generators[0].iter.elts}}


def check_heat_resource(text):
    [resource] = yaml.safe_load(text).values()
    given = resource["properties"]
    assert set(given) <= heat_schema()["PROPERTIES"]
    assert {key for network in given["networks"] for key in network} <= heat_schema()["_NETWORK"]
    given["job"] = Path(given["job"]["get_file"]).read_text()
    given["input_values"] = dict.fromkeys(given["input_values"], "192.0.2.1")
    read_definition(properties := defaultdict(lambda: None, given))
    read_settings(properties)


def check_hooks(text):
    assert yaml.safe_load(text) == yaml.safe_load(Path("templates/watch/hooks.env.yaml").read_text())


def check_salt_master(text):
    assert yaml.safe_load(text)["external_auth"] == {"pam": {salt.USERNAME: salt.PERMISSIONS}}


def check_yaml(text):
    top = keys(text)
    kinds = [
        (text.startswith("- "), lambda text: check_job(under("steps", text))),
        ("type: Bootstrapper::Job" in text, check_heat_resource),
        ("transports" in top, load_spec),
        (top & {"connections", "requests"}, check_transcript),
        (top & {"source", "reconcile"}, check_watch),
        ("on" in top, check_config),
        ("auth" in top, check_api_options),
        ("resource_registry" in top, check_hooks),
        ("external_auth" in top, check_salt_master),
        (top & set(keys_of(model.Job)), check_job),
        (top & set(keys_of(model.Appliance)), check_appliance),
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


def find_command(words):
    command, context = bootstrapper, click.Context(bootstrapper)
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        command = command.get_command(context, name)
        assert command, f"there is no command {name}"
    return command, words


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
                RunOptions(source, inputs, action, Table.read(given["each"], source.job)),
                History(Ledger(Path("home"))),
            )
        else:
            validate(source, inputs)


def check_make(words):
    makefile = (CHECKOUT / "Makefile").read_text()
    for word in words:
        name, is_variable, _ = word.partition("=")
        readers = makefile + (CHECKOUT / "tests/bench/__main__.py").read_text()
        assert re.search(rf"\b{name}\b", readers) if is_variable else f"\n{name}:" in makefile, word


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


def not_understood(text):
    pytest.fail(f"teach this test to check such a block:\n{text}")


# tests/kit/test_tutorial.py runs those in Python and TOML.
CHECKS = {
    "yaml": check_yaml,
    "json": check_json,
    "csv": check_csv,
    "sh": check_shell,
    "haproxy": check_haproxy,
    "python": ast.parse,
    "toml": tomllib.loads,
}


@pytest.mark.parametrize("block", BLOCKS, ids=str)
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


def test_the_readmes_job_configures_a_real_router_and_undoes_it(desk, cli, direct, monkeypatch):
    _, *words = shlex.split(first("README.md", "sh", "bootstrapper run").splitlines()[1], comments=True)
    address, ip = "192.0.2.1", parts.program("ip", "apt-get install iproute2")
    monkeypatch.setattr(Router, "ssh_port", 22)
    with isolated_network():
        subprocess.run([ip, "address", "add", address, "dev", "lo"], check=True)
        with Router(ssh_address=address) as router:
            cli.environment["ROUTER_PASSWORD"] = direct.secrets["admin"] = router.password
            cli(*words).succeeded()
            assert "neighbor 198.51.100.1 remote-as 65001" in router.saved()
            direct(first("README.md", "yaml"), inputs={"address": address}, action=Action.DELETE).succeeded()
            assert "router bgp" not in router.saved()


# Prose


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_a_command_in_a_sentence_exists_with_its_options(page):
    assert "```" not in prose(page), "a block is not closed, or has more than a language after its fence"
    commands = bootstrapper.list_commands(None)
    for span in re.findall(r"`([^`]+)`", prose(page)):
        program, *words = span.replace("[", "").replace("]", "").split() or [""]
        if program == "make":
            check_make(shlex.split(span)[1:])
        elif program == "bootstrapper" or (program in commands and " -" in span):
            command, rest = find_command(words if program == "bootstrapper" else [program, *words])
            options = {name: option for option in command.params for name in option.opts}
            for word, value in zip(rest, [*rest[1:], None], strict=False):
                assert not word.startswith("-") or word in options, span
                if value and word in options and isinstance(options[word].type, click.Choice):
                    assert value in options[word].type.choices, span


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert {"README.md", *re.findall(r"\(docs/(?:\w+/)?([\w-]+\.md)", prose(PAGES["README.md"]))} == set(
        PAGES
    )


def listed(page, after):
    """The names in the first column of the table that follows a text."""
    table = re.search(r"^\|---.*?\n(.*?)(\n\n|\Z)", prose(PAGES[page]).partition(after)[2], re.S | re.M)[1]
    return {name for row in table.splitlines() for name in re.findall(r"`([\w-]+)", row.split("|")[1])}


@pytest.mark.parametrize(
    ("page", "after", "names"),
    [
        ("jobs.md", "# Jobs", keys_of(model.Job)),
        ("jobs.md", "## Inputs", keys_of(model.Input)),
        ("jobs.md", "| Common key", keys_of(model.Step)),
        ("secrets.md", "# Secrets", keys_of(model.Secret)),
        ("runs.md", "# Runs", bootstrapper.list_commands(None)),
        ("runs.md", "| `error`", Kind),
        ("heat.md", "| Property", heat_schema()["PROPERTIES"]),
        ("heat.md", "| Attribute ", heat_schema()["ATTRIBUTES"]),
        ("command-line-drivers.md", "## Keys", set(keys_of(spec.Spec)) - {"kind"}),
        ("command-line-drivers.md", "### Modes", keys_of(spec.Mode)),
        ("command-line-drivers.md", "### Configuration", keys_of(config_spec.ConfigSpec)),
        ("command-line-drivers.md", "| Key of `rules`", keys_of(Rules)),
        ("command-line-drivers.md", "| Key of `transaction`", keys_of(config_spec.TransactionSpec)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reference_table_has_all_that_the_code_has_and_no_more(page, after, names):
    assert listed(page, after) == set(names)


def test_the_filters_are_those_that_are_listed():
    [row] = re.findall(r"^\| Filters .*", prose(PAGES["jobs.md"]), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", row)) == set(FILTERS)
