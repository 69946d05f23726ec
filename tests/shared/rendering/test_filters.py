"""One table of cases is held to our filters and to the real Ansible's."""

import json
import re
import subprocess
import sys

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import read_all
from bootstrapper._shared.rendering.filters import addresses, layer2, subnets
from bootstrapper._shared.rendering.render import Scope
from tests.lab.parts import CHECKOUT, tool
from tests.shared.rendering.filter_cases import ANSIBLES, ERROR, OURS, VARIABLES


def as_json(results):
    """In JSON, 0 is not false, and the order of keys shows."""
    return {expression: json.dumps(result) for expression, result in results.items()}


def evaluated(expression, variables):
    try:
        return Scope(variables).plain(f"{{{{ {expression} }}}}")
    except Mistake:
        return ERROR


def refusal(expression):
    with pytest.raises(Mistake) as raised:
        Scope(VARIABLES).value(f"{{{{ {expression} }}}}")
    return raised.value.reason


@pytest.mark.parametrize("variables", [VARIABLES, read_all(VARIABLES)], ids=["typed", "unquoted"])
def test_each_case_has_its_result(variables):
    assert as_json({expression: evaluated(expression, variables) for expression in OURS}) == as_json(OURS)


def with_full_names(expression):
    """Ansible has forgotten the short names of some."""
    for collection, names in (
        ("netcommon", ["vlan_parser", "vlan_expander"]),
        ("utils", [*addresses.FILTERS, *subnets.FILTERS, *layer2.FILTERS]),
    ):
        expression = re.sub(rf"(\| |map\(')({'|'.join(names)})\b", rf"\1ansible.{collection}.\2", expression)
    return expression


@pytest.mark.vm
def test_each_case_has_its_result_in_the_real_ansible(tmp_path):
    done = subprocess.run(
        [tool("ansible-utils", "python"), "-P", CHECKOUT / "tests/lab/ansible_expressions.py"],
        input=json.dumps({"variables": VARIABLES, "expressions": list(map(with_full_names, ANSIBLES))}),
        env={"HOME": str(tmp_path), "LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = [outcome.get("value", ERROR) for outcome in json.loads(done.stdout)]
    assert as_json(dict(zip(ANSIBLES, results, strict=True))) == as_json(ANSIBLES)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("net | ipadr", "unknown filter 'ipadr'; did you mean 'ipaddr'?"),
        ("net | ansible.utils.ipadr", "unknown filter 'ipadr'; did you mean 'ipaddr'?"),
        ("l | community.general.json_query", "unknown filter 'community.general.json_query'"),
        ("[] | select('mach')", "filter select: unknown test 'mach'; did you mean 'match'?"),
        ("[-1] | map('.spend')", "filter map: unknown filter '.spend'"),
        ("net | ipaddr('adress')", "filter ipaddr: unknown query 'adress'; did you mean 'address'?"),
        ("'x' | ipmath(1)", "filter ipmath: expected an address, not 'x'"),
        ("net | ipmath", "filter ipmath: missing 1 required positional argument: 'amount'"),
        ("'x' | from_json", "filter from_json: Expecting value: line 1 column 1 (char 0)"),
        (
            "'a' is match('(')",
            "test match: '(' is not a regular expression: missing ), unterminated subpattern",
        ),
        ("nope | ipaddr | upper", "the template failed: 'nope' is undefined"),
        ("nope | mandatory('give it')", "filter mandatory: 'give it'"),
    ],
)
def test_a_mistake_names_the_filter_and_the_cause(expression, reason):
    assert refusal(expression) == reason


@pytest.mark.parametrize("arguments", [r"'(a)', '\1'", r"'\ba', 'b'"])
def test_a_playbooks_single_backslash_is_not_taken_for_a_control_character(arguments):
    assert r"write \\1" in refusal(f"'a' | regex_replace({arguments})")


@pytest.mark.parametrize(
    "expression",
    [
        "m | combine({'c': marker}, recursive=true) | dict2items | items2dict | dictsort | last | last",
        "f | ternary(1, marker)",
        "nope | upper | default(marker)",
    ],
)
def test_a_member_passes_through_unchanged(expression):
    marker = type("Marker", (str,), {})("marker")
    assert Scope(VARIABLES | {"marker": marker}).value(f"{{{{ ({expression}) is sameas marker }}}}") is True


def test_the_name_that_a_filter_had_in_an_older_collection_works():
    assert evaluated("net | ansible.netcommon.ipaddr('prefix')", VARIABLES) == 24


def test_common_filters_import_no_library():
    program = """if True:
        import sys
        from bootstrapper._shared.rendering.render import Scope
        print(Scope({}).value("{{ [1] | map('string') | join }}"), {"netaddr", "regex"} & sys.modules.keys())
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 set()\n"
