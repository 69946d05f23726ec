import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.secret_refs import resolve

REST = "version: 1\nappliances: {a: {driver: frr, host: h}}\nsteps: [{run: x}]\n"
POLICIES = "{type: list, items: {type: map, items: {id: number, nat: {type: boolean, default: no}}}}"


def convert(declaration, given):
    return convert_inputs(load_job(f"{REST}inputs: {{x: {declaration}}}"), {"x": given})["x"]


@pytest.mark.parametrize(
    ("declaration", "given", "value"),
    [
        ("string", "0755", "0755"),
        ("number", "0755", 755),
        ("number", "1.10", 1.1),
        ("boolean", "No", False),
        ("text", "a\r\n\tb", "a\n\tb"),
        ("list", "[yes, 1.10, 10]", ["yes", "1.10", 10]),
        ("{type: list, items: string}", "[no, 10]", ["no", "10"]),
        ("list", "[]", []),
        ("{type: list, items: number}", "[1, 2]", [1, 2]),
        ("{type: map, items: {type: boolean}}", '{"nat": false}', {"nat": False}),
        (
            "{type: map, items: {nat: boolean, type: {type: string}}}",
            "{nat: no, type: 1}",
            {"nat": False, "type": "1"},
        ),
        (POLICIES, "[{id: 1}, {id: 2, nat: true}]", [{"id": 1, "nat": False}, {"id": 2, "nat": True}]),
        (POLICIES, [{"id": 1, "nat": False}], [{"id": 1, "nat": False}]),
    ],
)
def test_a_declared_type_converts(declaration, given, value):
    converted = convert(declaration, given)
    assert (converted, type(converted)) == (value, type(value))


@pytest.mark.parametrize(
    ("declaration", "given", "words"),
    [
        ("number", "1,000", "expected a number"),
        ("number", "inf", "expected a number"),
        ("boolean", "maybe", "true or false"),
        ("string", "a\rb", "line break"),
        ("string", "a\tb", "U+0009"),
        ("string", "a\u2028b", "U+2028"),
        ("string", "caf\udce9", "UTF-8"),
        ("text", "a\x03", "U+0003"),
        ("list", "10,20", "such as [a, b]"),
        ("list", '[["a\\nb"]]', "x[0][0]"),
        ("map", '{"a\\nb": c}', "line break"),
        (POLICIES, "[{id: 1, natt: true}]", "did you mean 'nat'?"),
        (POLICIES, "[{nat: true}]", "'id' is missing"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(declaration, given, words):
    with pytest.raises(Mistake) as caught:
        convert(declaration, given)
    assert words in str(caught.value)


def test_an_input_goes_into_a_reference_as_it_is_and_cannot_name_another_secret():
    job = load_job(REST + "inputs: {site: string}\nsecrets: {s: 'vault:kv/{{ inputs.site }}#key'}")
    assert resolve(job, {"site": r"a\1{{ 7*7 }}"}) == {"s": r"vault:kv/a\1{{ 7*7 }}#key"}
    for escape in ("../admin", "other#root"):
        with pytest.raises(Mistake, match="another secret"):
            resolve(job, {"site": escape})


@pytest.mark.vm
def test_defaults_cannot_multiply_without_bound():
    keys = ", ".join(f"k{n}: {{default: x}}" for n in range(3000))
    with pytest.raises(Mistake, match="over the limit"):
        convert(f"{{type: list, items: {{{keys}}}, default: [{'{}, ' * 3000}]}}", "")
