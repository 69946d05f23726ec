"""Members of lists and maps that have no declared type: they print as written, and mean what JSON does."""

import json

import msgspec
import pytest

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.properties import Definition, read_definition
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import convert_inputs, is_unchanged
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.rows import check_rows, read_rows
from bootstrapper._shared.rendering.render import scope_of

REST = "version: 1\nappliances: {a: {driver: frr, host: h}}\nsteps: [{run: x}]\n"
PORT = '{"shut": false, "note": null, "mtu": 9000, "vlan": "10", "up": [true, 0.5], "word": "false"}'


def job_with(declaration):
    return load_job(f"{REST}inputs: {{x: {declaration}}}")


def stored(inputs):
    return msgspec.json.decode(msgspec.json.encode(inputs))


def scope(given, declaration="map", previous=None):
    job = job_with(declaration)
    inputs = stored(convert_inputs(job, {"x": given}))
    return scope_of(job, "CREATE", inputs, previous or {}, secrets={}, captured={})


def from_rows(text, suffix):
    job = job_with("map")
    return check_rows(job, read_rows(text, job, suffix), {})[0].inputs["x"]


@pytest.mark.parametrize(
    "source",
    [
        lambda: scope(PORT),
        lambda: scope('{shut: False, note: ~, mtu: 9000, vlan: "10", up: [TRUE, 0.5], word: "false"}'),
        lambda: scope(json.loads(PORT)),
        lambda: scope(None, f"{{type: map, default: {PORT}}}"),
        lambda: scope(from_rows(f'[{{"x": {PORT}}}]', ".json")),
        lambda: scope(from_rows(f"- x: {PORT}", ".yaml")),
        lambda: scope(from_rows('x\n"' + PORT.replace('"', '""') + '"', ".csv")),
    ],
    ids=["JSON", "YAML", "Heat", "default", "JSON rows", "YAML rows", "CSV cell"],
)
def test_types_are_kept_wherever_a_map_comes_from(source):
    names = source()
    for root in ("inputs", "previous"):
        assert json.dumps(names.plain(f"{{{{ {root}.x }}}}")) == PORT
        true = names.value(f"{{% for k, v in {root}.x.items() if v %}}{{{{ k }}}} {{% endfor %}}")
        assert true == "mtu vlan up word "


@pytest.mark.parametrize(
    ("written", "truth", "in_json"),
    [
        *((text, True, json.dumps(text)) for text in ("0755", "52:54:00:12:34:56", "1.10", "1e3", "yes")),
        ("no", False, '"no"'),
        ("off", False, '"off"'),
        ("false", False, "false"),
        ("False", False, "false"),
        ("null", False, "null"),
        ("", False, "null"),
        ("0", False, "0"),
        ("1.0", True, "1.0"),
        ("9" * 30, True, "9" * 30),
    ],
)
def test_yaml_prints_as_written_also_after_a_rerun(written, truth, in_json):
    first = stored(convert_inputs(job_with("map"), {"x": f"{{a: {written} }}"}))["x"]
    names = scope(first)
    assert names.value("<{{ inputs.x.a }}>") == f"<{written}>"
    assert names.commands("{{ inputs.x.a }}", lambda pieces: pieces[0].text or "''") == (written or "''")
    assert names.value("{% if inputs.x.a %}T{% else %}F{% endif %}") == "FT"[truth]
    assert names.condition("inputs.x.a") is truth
    assert names.value("{{ inputs.x.a | tojson }}") == in_json


def test_a_number_in_json_is_one_however_it_is_spelled():
    names = scope('{"a": 1.10, "b": 1e3, "c": "no"}')
    assert names.plain("{{ inputs.x }}") == {"a": 1.1, "b": 1000.0, "c": "no"}
    assert names.value("{{ inputs.x.a }} {{ inputs.x.b }} {{ 1 if inputs.x.c }}") == "1.10 1e3 1"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (
            "[x.n + 1, 1 + x.n, x.n + x.n, x.n - 1, -x.n, x.n // 4, x.n % 4, x.n | abs]",
            [11, 11, 20, 9, -10, 2, 2, 10],
        ),
        (
            "[x.n > 9, x.n <= 9, 9 < x.n, x.n == 10, x.n in [10], x.n is even, x.n is number]",
            [1, 0, 1, 1, 1, 1, 1],
        ),
        (
            "[x.z is none, x.z == none, x.f is false, x.f == false, x.f is string, x.z | bool]",
            [1, 1, 1, 1, 0, 0],
        ),
        ("[x.l | sort, x.l | max, x.l | sum, x.l | difference([9])]", [[9, 10, 100], 100, 119, [100, 10]]),
        ("[x.z | default('d', true), [x] | selectattr('f') | list]", ["d", []]),
        ("['%03d %s' % (x.n, x.f), range(x.n) | length, x.n | string]", ["010 false", 10, "10"]),
        # Templates that were written for members as text.
        ("[x.n == '10', x.f == 'false', x.f != 'true', '10' in x.l, x.n in {'10': 1}]", [1, 1, 1, 1, 1]),
        (
            "['v' + x.n, {'10': 'a'}[x.n], x.n | int, x.n | length, x.n.startswith('1')]",
            ["v10", "a", 10, 2, 1],
        ),
    ],
)
def test_a_member_works_as_its_meaning_and_as_text(expression, value):
    names = scope("{n: 10, f: false, z: null, l: [100, 9, 10]}")
    assert names.with_names(x=names.names["inputs"]["x"]).plain(f"{{{{ {expression} }}}}") == value


def test_a_member_cannot_make_a_template_grow_past_its_limit():
    with pytest.raises(Mistake, match="limit"):
        scope("{n: 10000000000}").value("{{ 'x' * inputs.x.n }}")


def test_a_list_in_for_each_has_types_too():
    step = load_job(REST.replace("run: x", "run: x, for_each: [{shut: false, v: 1.10, n: 1}]")).steps[0]
    [each] = scope("{}").each(step.for_each)
    assert each.plain("{{ [item, not item.shut] }}") == [{"shut": False, "v": "1.10", "n": 1}, True]


def test_null_in_a_record_gives_the_default_or_stays_null():
    declared = "{type: map, items: {mtu: {type: number, default: 1500}, note: {default: null}, id: text}}"
    names = scope('{"mtu": null, "note": null, "id": 7}', declared)
    assert names.plain("{{ [inputs.x, not inputs.x.note] }}") == [
        {"mtu": 1500, "note": None, "id": "7"},
        True,
    ]


def test_previous_inputs_that_were_stored_as_text_match_the_same_members():
    names = scope("[10, 20, {up: false}]", "list", {"x": ["10", "30", {"up": "false"}]})
    assert names.plain("{{ previous.x | difference(inputs.x) }}") == ["30"]
    assert names.plain("{{ previous.x | reject('in', inputs.x) | list }}") == ["30"]


@pytest.mark.parametrize(
    ("given", "before", "unchanged"),
    [
        ("[10, no, False]", ["10", "no", "False"], True),
        ("[10, null]", [10, None], True),
        ("[10]", ["11"], False),
        ("[true]", [1], False),
        ('["10"]', [10], False),
        ("[10]", [10, 20], False),
    ],
)
def test_whether_an_input_is_the_one_that_was_stored(given, before, unchanged):
    assert is_unchanged(convert_inputs(job_with("list"), {"x": given}), {"x": before}) is unchanged


def definition(value, identity):
    job = f"{REST}inputs: {{x: {{type: map, identity: {identity}}}}}"
    return read_definition(
        dict.fromkeys(["secrets", "actions", "rerun"]) | {"job": job, "input_values": {"x": value}}
    )


def actions(applied, wanted):
    return [task.action for task in ActionQueue(applied).update(wanted, unhealthy=False).tasks]


@pytest.mark.parametrize("identity", [True, False])
def test_heat_runs_nothing_for_members_that_it_stored_as_text(identity):
    released = stored(definition({"vlan": "10", "up": "false"}, identity))
    del released["format"]
    applied = msgspec.convert(released, Definition)
    assert actions(applied, definition({"vlan": 10, "up": False}, identity)) == []
    changed = actions(applied, definition({"vlan": 11, "up": False}, identity))
    assert changed == (["DELETE", "CREATE"] if identity else ["UPDATE"])


@pytest.mark.parametrize(("before", "after"), [("10", 10), (1, True)])
def test_heat_updates_when_only_a_type_changes(before, after):
    assert actions(definition({"a": before}, False), definition({"a": after}, False)) == ["UPDATE"]


def test_a_row_that_a_list_names_keeps_the_name_that_heat_stored():
    job = job_with("{type: list, identity: true}")
    assert check_rows(job, [{"x": [10, False]}], {})[0].name == "['10', 'false']"
