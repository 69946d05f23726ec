"""No blank makes a command reach more than it names."""

import json

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.rows import check_rows, read_rows
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.order import Checkpoint, Work
from tests.lab import direct as direct_module


def job_text(inputs, *steps):
    appliances = {"a": {"driver": "script"}}
    steps = steps or [{"run": "true"}]
    return json.dumps({"version": 1, "inputs": inputs, "appliances": appliances, "steps": steps})


def converted(declared, value):
    return convert_inputs(load_job(job_text({"x": declared})), {"x": value})["x"]


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        *(("string", blank) for blank in ("", "  ", "\xa0", "\u200b\ufeff ")),
        ("text", "\n"),
        ({"secret": True}, ""),
        ({"default": "web"}, ""),
        ("list", " "),
        ({"type": "list", "items": "string"}, '["a", ""]'),
        ({"type": "list", "items": "string"}, "[a, null]"),
        ({"type": "list", "items": {"name": "string"}}, [{"name": None}]),
        ({"type": "map", "items": {"ports": "list"}}, "{ports: }"),
    ],
)
def test_a_blank_input_is_refused(declared, value):
    with pytest.raises(Mistake, match="is blank"):
        converted(declared, value)


def test_what_may_be_blank_or_is_only_empty_is_taken():
    assert converted({"default": ""}, " ") == " "
    assert converted("list", "[]") == converted({"type": "list", "default": []}, "") == []
    own = {"type": "list", "items": "string", "default": [""]}
    assert convert_inputs(load_job(job_text({"x": own})), {}) == {"x": [""]}
    assert converted("map", '{"note": ""}') == {"note": ""}
    assert converted({"type": "map", "items": {"note": {"default": ""}}}, '{"note": ""}') == {"note": ""}


@pytest.mark.parametrize(
    "text", ["n,x\n1,\n", 'n,x\n1," "\n', "n,x\n1,\u200b\n", '[{"n": 1, "x": ""}]', "- {n: 1, x: }"]
)
def test_a_row_with_a_blank_is_refused(text):
    job = load_job(job_text({"n": "number", "x": "string"}))
    with pytest.raises(Mistake, match=r"row 1: input 'x' is (blank|missing)"):
        check_rows(job, read_rows(text, job), {})


@pytest.fixture
def kept(tmp_path):
    (folder := tmp_path / "sites/kept").mkdir(parents=True)
    return folder


def removal(kept, value, **keys):
    return {"run": ["rm", "-rf", f"{kept.parent}/{{{{ {value} }}}}"], **keys}


def test_a_blank_that_a_template_makes_is_refused_before_the_launch(direct, kept):
    for step in (
        removal(kept, "inputs.x[0].split('.')[1]"),
        removal(kept, "item", for_each="{{ inputs.x }}"),
    ):
        assert "is blank" in direct(job_text({"x": "list"}, step), inputs={"x": '[a., ""]'}).failed(
            "invalid_job", 2
        )
    text = job_text({"x": "string"}, removal(kept, "previous.x"))
    assert direct(text, inputs={"x": "a"}, action="UPDATE", memory=Checkpoint({"x": ""})).code == 2
    assert kept.exists()


def test_a_blank_capture_may_be_printed_but_names_nothing_to_remove(direct, kept):
    steps = [
        {"run": ["echo", "site="], "capture": {"site": "site=(.*)"}},
        {"run": ["echo", "[{{ captured.site }}]", "a/{{ inputs.site }}", "b/{{ 'c' if false else '' }}"]},
        removal(kept, "captured.site"),
    ]
    done = direct(job_text({"site": {"default": ""}}, *steps))
    assert "is blank" in done.failed("invalid_job")
    assert "[] a/ b/" in done.log
    assert kept.exists()


@pytest.mark.parametrize(
    "lines", ["no router bgp BLANK", 'cd "BLANK" && rm -r *', "d=BLANK\nrm -r sites/$d", "ls BLANK*"]
)
def test_a_blank_is_refused_wherever_it_widens_a_command(direct, lines):
    text = job_text({"x": "map"}, {"config": lines.replace("BLANK", "{{ inputs.x.a }}")})
    text = text.replace('"script"', '"linux", "host": "127.0.0.1", "username": "u"')
    assert "is blank" in direct(text, inputs={"x": '{a: ""}'}).failed("invalid_job", 2)


def test_a_stored_blank_is_deleted_without_harm(direct, kept, monkeypatch):
    """The order is made as Heat makes it, from inputs that were stored and are not converted again."""
    steps = [removal(kept, "inputs.x", actions="DELETE"), {"run": "true", "actions": "DELETE"}]
    text, make = job_text({"x": "string"}, *steps), direct_module.build_request

    def stored(*arguments):
        request = make(*arguments)
        object.__setattr__(request, "work", Work(text, Action.DELETE, {"x": ""}, validated=False))
        return request

    assert direct(text, inputs={"x": ""}, action="DELETE").code == 2
    monkeypatch.setattr(direct_module, "build_request", stored)
    done = direct(text, inputs={"x": "a"}, action="DELETE")
    assert [step["status"] for step in done.json["steps"]] == ["skipped", "done"]
    assert (done.code, kept.exists()) == (0, True)
