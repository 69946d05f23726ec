"""Templates that read a job's files, and macros."""

import json

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.load import load_job, with_files
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.check import check_job
from bootstrapper._shared.preflight.dry_render import DryRenderer
from bootstrapper._shared.preflight.plan import plan_of
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering import budget
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.template_text import uses_in

INPUTS = {"x": "a b", "kind": "one", "peers": ["p", "q"]}
MACROS = "{% macro say(word, to='all') %}say {{ word }} to {{ to }}{% endmacro %}{% set mtu = 1500 %}\n"
TWO_LINES = "{% macro two(word) %}\na {{ word }}\nb\n{% endmacro %}"


def job_with(step, files=(), driver="frr", rest=""):
    text = f"""version: 1
inputs: {{x: string, kind: string, peers: list}}
secrets: {{key: env:KEY}}
appliances: {{box: {{driver: {driver}, host: box, username: me}}}}
steps:
  - {json.dumps(step)}
  - {{run: show, capture: {{out: x}}}}
{rest}"""
    held = {
        name: JobFile.holding(data if isinstance(data, bytes) else data.encode())
        for name, data in dict(files).items()
    }
    return with_files(load_job(text), held)


def marked(pieces):
    return "".join(f"<{piece.text}>" if piece.is_value else piece.text for piece in pieces)


def rendered(template, files=(), redactor=None, **names):
    """With each value between < and >, as often as it is quoted."""
    job = job_with({"config": template}, files)
    check_job(job, {})
    scope = scope_of(job, "CREATE", INPUTS, {}, redactor, **names)
    return scope.commands(job.steps[0].arguments, marked)


def planned(step, files, driver, rest="", **inputs):
    job = job_with(step, files, driver, rest)
    DryRenderer(job, check_job(job, {}), Action.CREATE).run(INPUTS | inputs, {})
    return plan_of(job, Work("", Action.CREATE, INPUTS | inputs))[0].lines


def refusal(call, *arguments, **keywords):
    with pytest.raises(Mistake) as caught:
        call(*arguments, **keywords)
    return str(caught.value)


FILES = {
    "x.j2": "x {{ inputs.x }}\n",
    "outer.j2": "before\n{% include 'x.j2' %}\nafter\n",
    "peer.j2": "peer {{ peer }} {{ loop.index }}\n",
    "parts/one.j2": "one {{ inputs.x }}",
    "parts/odd.j2": "${#broken",
    "macros.j2": MACROS,
    "reads.j2": "{% macro own() %}{% include 'x.j2' %}{% endmacro %}",
    "data.txt": "{{ 7*7 }}",
    "fw.bin": b"\x7fELF\0\xff",
}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% include 'outer.j2' %}", "before\nx <a b>\nafter\n"),
        ("{% include 'x.j2' -%}\n{% include 'parts/one.j2' %}\nend", "x <a b>\none <a b>\nend"),
        ("echo '{% include 'x.j2' %}'", "echo 'x <a b>'"),
        ("{% for peer in inputs.peers %}{% include 'peer.j2' %}{% endfor %}", "peer <p> <1>\npeer <q> <2>\n"),
        ("{% include 'parts/' ~ inputs.kind ~ '.j2' %}", "one <a b>\n"),
        ("{% set name = 'x.j2' %}{% include name %}", "x <a b>\n"),
        ("{% include ['none.j2', 'x.j2'] %}{% include 'none.j2' ignore missing %}", "x <a b>\n"),
        ("{% import 'macros.j2' as m %}{{ m.say(inputs.x) }} {{ m.mtu }}", "say <a b> to <all> <1500>"),
        ("{% from 'macros.j2' import say as s %}{{ s(s(inputs.x), to=1) }}", "say say <a b> to <all> to <1>"),
        ("{% from 'reads.j2' import own %}{{ own() }}", "x <a b>\n"),
        (MACROS + "{% set said = say(inputs.x) %}{{ said }}", "\nsay <a b> to <all>"),
        (MACROS + "{{ say(inputs.x) | upper }}", "\n<SAY A B TO ALL>"),
        (TWO_LINES + "{{ two(inputs.x) | trim | indent(2) }}", "a <a b>\n  b"),
        (TWO_LINES + "{{ two(inputs.x) }}" * 20, "\na <a b>\nb\n" * 20),
        ("{% macro m(n) %}{{ n }}{{ m(n - 1) if n else '' }}{% endmacro %}{{ m(2) }}", "<2><1><0><>"),
        ("say {{ files['data.txt'] }}", "say <{{ 7*7 }}>"),
        ("say {{ files['da' ~ 'ta.txt'] }}", "say <{{ 7*7 }}>"),
    ],
)
def test_each_value_is_quoted_once(template, text):
    assert rendered(template, FILES) == text


CLEAN = "café {{ inputs.x }}\n next\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_a_file_gives_the_same_however_it_was_saved(saved):
    assert rendered("{% include 'a' %}\n{% include 'a' %}", {"a": saved}) == "café <a b>\n next\n" * 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ok\ncafé".encode("latin-1"), "a:2: the text is not valid UTF-8; save the file as UTF-8"),
        (b"\xff\0\x01", "a:1: the file is not text"),
        ("ok\n\x1b[0m", "a:2: the text holds the control character U+001B"),
        ("ok\n{% if %}", "a:2: the template is not valid"),
        ("ok\n{% extends 'a' %}", "a:2: a template's statements are"),
        ("ok\n{{ inputs.xx }}", "a:2: unknown input 'xx'; did you mean 'x'?"),
        ("ok\n{{ peer }}", "a:2: unknown name 'peer'"),
        ("{{ 1 }}\n" * 30 + "{{ inputs.peers[7] }}\n{{ 1 }}", "a:31: the template failed: 7 is undefined"),
        ("{% macro m() %}\n{{ 1 }}\n{{ 1 / 0 }}{% endmacro %}\n{{ m() }}", "a:3: the template failed"),
        ("ok\n{% include '/etc/hostname' %}", "a:2: '/etc/hostname' is not among the job's 'files'"),
        ("ok\n{% include '../' ~ inputs.kind %}", "a:2: '../*' is not among the job's 'files'"),
        ("ok\n{% include inputs.kind %}", "a:2: 'one' is not among the job's 'files'"),
        ("ok\n{{ files['b'] }}", "a:2: 'b' is not among the job's 'files'"),
        ("ok\n{{ files['fw.bin'] | b64encode }}", "a:2: fw.bin:1: the file is not text"),
        (
            "ok\n{% from 'macros.j2' import sai %}",
            "a:2: unknown name in 'macros.j2': 'sai'; did you mean 'say'?",
        ),
        ("ok\n{% include 'a' %}", "a:2: files and macros are nested deeper than the limit of 50"),
        ("ok\n{% import 'a' as a %}", "a:2: files and macros are nested deeper than the limit of 50"),
        ("ok\nsay {{ captured.out }}", "a:2: captured.out spans lines"),
        (TWO_LINES + "{{ two(inputs.x) | upper }}", "a:4: a filter or an operator has made lines"),
        (
            "{{ files['macros.j2'] | replace('all', inputs.x) }}",
            "a:1: a filter or an operator has made lines",
        ),
    ],
)
def test_a_mistake_names_the_file_and_the_line(text, reason):
    files = {"a": text, "fw.bin": FILES["fw.bin"], "macros.j2": MACROS}
    assert refusal(rendered, "{% include 'a' %}", files, captured={"out": "x\nreload"}).startswith(reason)


def test_a_mistake_in_the_job_has_the_line_of_the_job():
    assert refusal(rendered, "{% include 'x.j3' %}", FILES).startswith("line 6: 'x.j3' is not among")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("{% if n < 30 %}{% set n = n + 1 %}{% include 'a' %}{% include 'a' %}{% endif %}", "operations"),
        ("{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n else '' }}{% endmacro %}{{ m(30) }}", "operations"),
        (
            "{% macro m() %}{% for _ in range(99) %}" + "x" * 999 + "{% endfor %}{% endmacro %}{{ m() }}",
            "MiB",
        ),
        ("{% for _ in range(99) %}" + "x" * 999 + "{% endfor %}", "MiB"),
    ],
    ids=range(4),
)
def test_files_and_macros_spend_one_budget(text, reason, monkeypatch):
    whole = budget.RenderBudget
    monkeypatch.setattr(
        "bootstrapper._shared.rendering.render.RenderBudget", lambda *given: whole(*given, 2000)
    )
    monkeypatch.setattr(budget, "MAX_SIZE", 50_000)
    assert reason in refusal(rendered, "{% set n = 0 %}{% include 'a' %}", {"a": text})


def test_a_computed_name_reads_what_every_file_that_it_may_choose_reads():
    files = {"parts/a.j2": "{% import 'b' as b %}", "b": "\n{{ secrets.key }}", "c": "{{ captured.out }}"}
    job = job_with({"run": "{% include 'parts/' ~ inputs.kind %}"}, files)
    uses = [(use.root, use.key, use.file, use.line) for use in uses_in(job.steps[0].arguments)]
    assert uses == [("inputs", "kind", None, 6), ("secrets", "key", "b", 2)]


def test_what_a_filter_makes_of_a_macros_secret_is_a_secret():
    redactor = Redactor()
    redactor.add_secret("Pa55-w0rd-of-mine")
    files = {"m": "{% macro login() %}me:{% include 'key' %}{% endmacro %}", "key": "{{ secrets.key }}"}
    template = "{% from 'm' import login %}auth {{ login() | b64encode }}"
    text = rendered(template, files, redactor, secrets={"key": "Pa55-w0rd-of-mine"})
    assert "UGE1NS13MHJk" in text
    assert "UGE1NS13MHJk" not in redactor.text(text)


def test_a_secret_in_a_file_is_refused_where_others_could_see_it():
    files, include = {"a": "\n{{ secrets.key }}"}, "x {% include 'a' %}"
    assert "a:2: a secret cannot stand here" in refusal(planned, {"run": ["echo", include]}, files, "script")
    output = f'outputs: {{o: "{include}"}}'
    assert "a:2: an output cannot hold" in refusal(planned, {"run": "x"}, files, "frr", output)


def test_a_password_cannot_come_by_way_of_a_file():
    step = {"set_password": "{% include 'a' %}"}
    assert "cannot include or import" in refusal(job_with, step, {"a": "{{ inputs.x }}"})


@pytest.mark.parametrize(
    ("driver", "operation", "text", "value"),
    [
        ("linux", "run", 'echo {{ inputs.x }} "{{ inputs.x }}"', "$(id) '"),
        ("linux", "run", "eval {{ inputs.x }}", "$(id)"),
        ("linux", "run", "rm -r a/{{ inputs.x | replace('x', '') }}", "x"),
        ("linux", "run", "rm -r a/{{ inputs.x | replace('x', '') | default('') }}", "x"),
        ("netconf", "edit_config", "<a xmlns='a'>{{ inputs.x }}</a>", "<&>"),
        ("http", "request", "/a/{{ inputs.x }}", "a/b?c"),
        ("http", "request", '{"a": "{{ inputs.x }}"}', 'a", "b": "c'),
    ],
)
def test_text_from_a_file_or_a_macro_fares_as_if_it_stood_in_the_job(driver, operation, text, value):
    def outcome(template):
        arguments = template
        if text.startswith("{"):
            arguments = {"method": "POST", "path": "/", "form": {"field": template}}
        files = {"a": text, "m": "{% macro m() %}" + text + "{% endmacro %}"}
        try:
            return planned({operation: arguments}, files, driver, x=value)
        except Mistake as mistake:
            return mistake.reason

    assert outcome("{% include 'a' %}") == outcome(text)
    assert outcome("{% from 'm' import m %}{{ m() }}") == outcome(text)


@pytest.mark.parametrize("content", ["{% include 'a.sh' %}", "{{ files['a.sh'] }}"])
def test_a_value_is_followed_into_a_script_from_a_file(content):
    put = "  - " + json.dumps({"put": {"path": "a.sh", "content": content}})
    step = {"run": "sh a.sh {{ inputs.x }}"}
    assert planned(step, {"a.sh": 'echo "$1"\n'}, "linux", put, x="$(id)")
    assert "read as code" in refusal(planned, step, {"a.sh": 'eval "$1"\n'}, "linux", put, x="$(id)")
