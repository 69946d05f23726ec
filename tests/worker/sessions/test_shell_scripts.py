"""A `config` script stops at its first failing command, on real bash and dash."""

import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.lab.shell import Shell
from tests.shared.properties.cases import cases

AROUND = [
    "if true; then\n%s\nfi",
    "if false\nthen :\nelse\n%s\nfi",
    "for i in 1; do\n%s\ndone",
    "while true; do\n%s\nbreak\ndone",
    "echo a | while read -r line; do\n%s\ndone",
    "case a in\na)\n%s\n;;\nesac",
    "{\n%s\n} >/dev/null 2>&1",
    "(\n%s\n)",
    "NAME() {\n%s\n}\nNAME",
    "true && {\n%s\n}",
]
FAILING = ["cp absent copy", "false; touch late", "v=$(false)", "false || false", "true | false", "(exit 3)"]
LEGAL = [
    "false || true",
    "if false; then :; fi",
    "while false; do :; done",
    "if ! false; then false && :; :; fi",
    "v=$(false) || true",
    ': "$(grep -c a /dev/null)"',
    "yes | head -1",
    "h() { false; }; : $(h); h || :",
]


@pytest.fixture(params=["bash", "dash"])
def shell(request, direct):
    return Shell(direct, request.param)


def nested(wrappers, lines):
    for depth, wrapper in enumerate(wrappers):
        lines = wrapper.replace("NAME", f"f{depth}") % f"{lines}\ntouch late"
    return f"{lines}\ntouch late"


WRAPPERS = st.lists(st.sampled_from(AROUND), max_size=3)
THREE_LEGAL = st.lists(st.sampled_from(LEGAL), min_size=3, max_size=3, unique=True)


@cases(10)
@given(st.builds(nested, WRAPPERS, THREE_LEGAL.map("\n".join)), WRAPPERS, st.sampled_from(FAILING))
def test_generated_scripts_stop_at_a_failure_and_at_nothing_else(shell, legal, wrappers, command):
    failing = nested(wrappers, f"touch early\n{command}")
    done = shell({"config": legal.replace("late", "legal")}, {"config": failing})
    assert "ended with exit code" in done.failed("rejected")
    assert (done.statuses, sorted(shell.files)) == (["done", "failed"], ["early", "legal"])


def test_the_reason_names_the_line_and_what_was_applied(shell):
    done = shell({"config": ["touch first", "if true; then", "  cp absent copy", "  touch late", "fi"]})
    where = {"bash": "line 3 `cp absent copy`", "dash": "lines 2 to 5, from `if true; then`,"}[shell.name]
    assert f'{where} ended with exit code 1: "cp: ' in done.failed("rejected")
    assert done.json["steps"][0]["applied"] == ["touch first"]


def test_a_function_of_an_earlier_step_stops_too(shell):
    shell({"run": "f() { false; touch late; }"}, {"config": "f"}).failed("rejected")
    assert not shell.files


def test_a_scripts_own_set_e_does_not_end_the_session(shell):
    steps = [{"config": "set -eu\ntrue; true"}, {"run": "false; touch a"}, {"config": "set -e\nfalse"}]
    assert "line 2 `false`" in shell(*steps).failed("rejected")
    assert list(shell.files) == ["a"]


def test_the_folder_and_variables_last_through_a_failure_and_into_later_steps(shell):
    script = 'if true; then\n  test -e "$v" || { touch "$v"; false; }\n  w=kept\nfi'
    shell(
        {"config": 'mkdir in; cd in; v="it\'s"'},
        {"config": script, "retries": 1},
        {"run": 'false; echo "$v" $w * > ../out'},
    ).succeeded()
    assert shell.files == {"out": "it's kept it's\n"}


def test_questions_are_answered_inside_a_loop(shell):
    lines = 'for i in 1; do\n  printf "Name? "; read -r name\n  echo $name > out\ndone'
    shell({"config": {"lines": lines, "answers": {r"\?": "Ada"}}}).succeeded()
    assert shell.files == {"out": "Ada\n"}


def test_accept_excuses_only_its_own_failure(shell):
    lines = "f() { touch $1; }\nmkdir .\nf a\nif true; then\n  mkdir .\n  f b\n  false\n  f late\nfi"
    reason = shell({"config": {"lines": lines, "accept": ["File exists"]}}).failed("rejected")
    if shell.name == "bash":
        assert ("line 7 `false`" in reason, sorted(shell.files)) == (True, ["a", "b"])
    else:
        assert ("`|| true`" in reason, sorted(shell.files)) == (True, ["a"])


def test_bash_goes_on_after_an_accepted_failure_at_the_end_of_a_function_or_subshell(direct):
    shell = Shell(direct, "bash")
    lines = "f() { mkdir .; }\nf; (mkdir .; touch a); (mkdir .); touch b"
    shell({"config": {"lines": lines, "accept": ["File exists"]}}).succeeded()
    assert sorted(shell.files) == ["a", "b"]


@pytest.mark.parametrize("line", ["{ false; touch late; } | cat", ': "$(false; touch late)"'])
def test_bash_tells_of_a_subshell_whose_exit_code_nobody_reads(direct, line):
    shell = Shell(direct, "bash")
    shell({"config": f"{line}; touch late"}).failed("rejected")
    assert not shell.files


def test_a_script_stops_at_a_failure_though_the_worker_was_started_in_the_background(direct):
    shell = Shell(direct, "bash")
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        shell({"config": "{ false; touch late; } | cat"}).failed("rejected")
    finally:
        signal.signal(signal.SIGINT, before)
    assert not shell.files
