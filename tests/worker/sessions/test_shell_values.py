"""A value reaches real bash and dash as exact text, or is refused. `Shell` checks that none is run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.operations import Config
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.paths import shipped
from bootstrapper._shared.rendering.render import Scope
from tests.lab.shell import Shell
from tests.shared.properties.cases import cases, jumbles

HOSTILE = 'it\'s "a" $(touch RAN) `touch RAN`; touch RAN # !! * \\'
FRAGMENTS = [
    *("$(touch RAN)", "`touch RAN`", "; touch RAN;", "<(touch RAN)", "| touch RAN", "&& touch RAN"),
    *("'", '"', "\\", "`", "$", "(", ")", "{", "}", "#", " ", "  ", "*", "!!", "~", "$HOME", "\\n", "%s"),
    *("a", "7", "=", "ü", "<<END", "é; "),
]
# Each writes the value, between brackets, to OUT.
TEXT = [
    "printf %s '['X']' > OUT",
    "printf %s '[X]' > OUT",
    'printf %s "[X]" > OUT',
    'empty=; printf %s "[${empty}X]" > OUT',
    'printf %s "it\'s" >/dev/null; v=X; printf %s "[$v]" > OUT',
    "printf %s '[\n'X'\n]' | tr -d '\\n' > OUT",
    "printf '[%s]' \\\n  X \\\n  > OUT",
    "for v in X; do printf '[%s]' \"$v\"; done > OUT",
    "f() { printf '[%s]' X; }; f > OUT",
    "case X in X) printf '[%s]' X;; *) :;; esac > OUT",
    "case a in\n  b) :;;\n  a) printf '[%s]' 'X';;\nesac > OUT",
    "(printf '[%s]' \"X\") > OUT",
    'sh -c \'printf "[%s]" "$1"\' sh X > OUT',
    "cat > OUT <<END\n[X]\nEND",
    "cat > OUT <<-END\n[X]\nEND",
    "cat > OUT <<'END'\n[X]\nEND",
    'cat > OUT << "THE END"\n[X]\nTHE END',
    "cat > OUT <<\\END\n[X]\nEND",
    "cat > OUT <<E'N'D-1\n[X]\nEND-1",
    "sed s#OLD#NEW# > OUT <<END\n[X]\nEND",
    "cat <<END | sed -n '$p' > OUT # it's\n\"$(echo \"it's\")\" '\n[X]\nEND",
    "cat <<'END' | sed -n '$p' > OUT\n$( ' ` <<ONE\n[X]\nEND",
    "{ cat <&3; cat >/dev/null; } 3<<ONE <<'TWO' > OUT\n[X]\nONE\nX\nTWO",
    "cat 3<<ONE <<'TWO' > OUT\nX\nONE\n[X]\nTWO",
]
# Shells differ in how much of these they parse before they run them.
TEXT_OR_REFUSED = [
    "printf %s \"$(printf '[%s]' X)\" > OUT",
    "printf %s \"$(printf %s '[X]')\" > OUT",
    'printf %s "$(case a in a) printf %s "[X]";; esac)" > OUT',
    "printf %s \"`printf '[%s]' X`\" > OUT",
    "v=`printf %s '[X]'`; printf %s \"$v\" > OUT",
    "v=$(cat <<'END'\n[X]\nEND\n); printf %s \"$v\" > OUT",
    "v=`cat <<'END'\n[X]\nEND\n`; printf %s \"$v\" > OUT",
    "cat > OUT <<END\n$(printf %s '[X]')\nEND",
    "cat > OUT <<END\n$(printf %s \\\n'[X]'\n)\nEND",
    "cat > OUT <<ONE\n$(cat <<'TWO'\n[X]\nTWO\n)\nONE",
    "printf '[%s]' \"${unset:-X}\" > OUT",
    "printf %s $'[X]' | sed 's/^[$]//' > OUT",
    "printf '[%s]' X > OUT # X",
    "cat > OUT <<'END' # X\n[X]\nEND",
    'printf \'[%s]\' X > OUT; : \\X $X "$X" "\\X"',
]
# What has misled other readers of shell scripts.
NOISE = [
    '# it\'s a "comment" with <<END and `',
    ": a#b $# ${v#a} '#'",
    ': $(echo \')\') "$(echo "\'")"',
    ": $((1 << 2))",
    ": '<<END' \"<<'END'\" \\' \\\"",
    "case a in a) : ;; esac",
    ": <<NOISE\nit's \"\nNOISE",
    ": ${v:-'}'} `echo \\`echo\\``",
    "",
]
AROUND = ["%s", "%s", "if true; then\n%s\nfi", "(\n%s\n)", "g() {\n%s\n}\ng", "for i in 1; do\n%s\ndone"]


@pytest.fixture(params=["bash", "dash"])
def shell(request, direct):
    return Shell(direct, request.param)


def written(shell):
    return {name: text.removesuffix("\n") for name, text in shell.files.items()}


def numbered(placements):
    return [placement.replace("OUT", f"out{number}") for number, placement in enumerate(placements)]


@st.composite
def generated(draw, placements):
    parts = []
    for each in numbered(draw(placements)):
        parts += [draw(st.sampled_from(NOISE)), draw(st.sampled_from(AROUND)) % each]
    script = "\n".join(parts)
    return {"config": script.split("\n") if draw(st.booleans()) else script}


@pytest.mark.vm
def test_a_value_arrives_in_each_place(shell):
    shell(*({"config": each} for each in numbered(TEXT)), x=HOSTILE).succeeded()
    assert written(shell) == dict.fromkeys(numbered(["OUT"] * len(TEXT)), f"[{HOSTILE}]")


@cases(4)
@given(generated(st.lists(st.sampled_from(TEXT), min_size=5, max_size=5)), jumbles(FRAGMENTS, 6))
def test_a_value_arrives_in_generated_scripts(shell, step, value):
    shell(step, x=value).succeeded()
    assert written(shell) == dict.fromkeys(numbered(["OUT"] * 5), f"[{value}]")


@cases(8)
@given(
    generated(st.tuples(st.just("printf '[%s]' X > OUT"), st.sampled_from(TEXT_OR_REFUSED))),
    jumbles(FRAGMENTS, 4),
)
def test_elsewhere_it_arrives_or_nothing_is_sent(shell, step, rest):
    value = "$(touch RAN)`touch RAN`" + rest
    done = shell(step, x=value)
    if done.code:
        assert "a value holds" in done.json["reason"]
    assert written(shell) == ({} if done.code else dict.fromkeys(["out0", "out1"], f"[{value}]"))


def test_run_dialog_and_unless_pass_values_too(shell):
    shell(
        {"run": ": $(echo); printf %s X > run", "unless": {"run": "test \"$(echo other)\" = 'X'"}},
        {"run": "touch skipped", "unless": {"run": 'test "$(cat run)" = X'}},
        {
            "dialog": {
                "command": '(printf "Name? "; read n; printf %s "$n X") > /dev/tty',
                "answers": {"N": "a"},
            },
            "expect": "^a X$",
        },
        x=HOSTILE,
    ).succeeded()
    assert shell.files == {"run": HOSTILE}


def test_a_function_keeps_its_value_through_later_steps(shell):
    shell({"run": "f() { printf %s X; }"}, {"run": "(printf %s Y; f) > out"}, x="a b", y="c d;").succeeded()
    assert shell.files == {"out": "c d;a b"}


@pytest.mark.parametrize("first", ["true", ": $(echo)"])
def test_text_is_commands_only_alone_on_a_line_where_a_command_may_stand(shell, first):
    text = "echo one >> ran\necho 'two' >> ran"
    script = f"{first}\n  X\nprintf %s X > word\nprintf %s \\\nX > continued\necho 'X' Y > after"
    documents = "cat > a <<END\nX\nEND\ncat > b <<'END'\nX\nEND"
    shell({"config": script.replace("X >", "X \\\n>")}, {"config": documents}, kind="text", x=text, y=";")
    expected = dict.fromkeys(["word", "continued", "a", "b"], text)
    assert written(shell) == expected | {"ran": "one\ntwo", "after": f"{text} ;"}
    assert "needs 'type: text'" in shell({"config": f"{first}\nX"}, x=": ; touch RAN").json["reason"]


@pytest.mark.parametrize(
    ("lines", "value"),
    [
        ("echo $((X))", "a[$(touch RAN)]"),
        ("[[ X -eq 1 ]]", "a[$(touch RAN)]"),
        ("n=X\n[[ $n -gt 1 ]]", "a[`touch RAN`]"),
        ("n=X\necho $((n + 1))", "a[$(touch RAN)]"),
        ("n=X; s=abc; echo ${s:n}", "a[$(touch RAN)]"),
        ("declare -i n=X", "a[$(touch RAN)]"),
        ("declare -a n=X", "($(touch RAN))"),
        ("printf -v X 1", "a[$(touch RAN)]"),
        ("test -v X", "a[$(touch RAN)]"),
        ('let "a[X]=1"', "$(touch RAN)"),
        ("a[X]=1", "$(touch RAN)"),
        ("echo >&X", "$(touch RAN)"),
        ("sh -c 'echo X > out'", "a; touch RAN"),
        ('bash -o pipefail -ec "n=X"', "a touch RAN"),
        ("eval echo X", "a; touch RAN"),
        ("sh <<'END'\necho X\nEND", "a; touch RAN"),
        ("cat <<END | sh\necho X\nEND", "a; touch RAN"),
        ("cat <<END\nX\ntouch RAN\nEND", "END"),
        (["cat <<'END'", "X", "touch RAN", "END"], "END"),
        ("cat <<END\nEX\ntouch RAN\nEND", "ND"),
        ("v=$(cat <<'END'\nX\nEND\n)", "END ); touch RAN; : $("),
    ],
)
def test_what_the_shell_would_read_again_is_refused_before_the_launch(direct, lines, value):
    assert "a value holds" in Shell(direct, "bash")({"config": lines}, x=value).failed("invalid_job", 2)


def test_harmless_values_stand_anywhere(direct):
    shell = Shell(direct, "bash")
    shell({"config": "[[ X -eq 7 ]] # X\nsh -c 'echo X' > a\necho $((X + 1)) ${v:-X} `echo X` > b"}, x="7")
    assert written(shell) == {"a": "7", "b": "8 7 7"}


@pytest.mark.parametrize("first", ["true", ": $(echo)"])
def test_a_harmless_value_does_not_merge_with_what_is_next_to_it(shell, first):
    shell({"config": [first, "v=a", 'echo $vX "$vX" X> out', "case a in", "Y", "esac"]}, x="2", y="")
    assert written(shell) == {"out": "a2 a2 2"}


def test_a_driver_whose_prompt_has_no_exit_code_passes_values_too(direct):
    text = (shipped("drivers") / "linux/driver.yaml").read_text()
    direct.driver("plain", text.replace("(?P<status>", "(") + "errors: [not found]\n")
    shell = Shell(direct, "bash")
    shell.driver = "plain"
    shell({"config": ["false; sed s#a#a# > out <<END", "X", "END"]}, x=HOSTILE).succeeded()
    assert written(shell) == {"out": HOSTILE}


def prepared(driver, lines, value):
    spec = find_driver(driver, {}).spec
    members = [line.replace("X", "{{ inputs.x }}") for line in lines]
    config = Config(lines=tuple(Scope({"inputs": {"x": value}}).commands(members, spec.quote)))
    spec.check_operation(config, "ssh")
    return spec.describe(config)


def test_plan_shows_the_values():
    lines = ["mkdir X", "cat > $(hostname) <<END", "name=X", "END", "echo X 'X'"]
    shown = ["mkdir 'a; b'", "cat > $(hostname) <<END", "name=a; b", "END", "echo 'a; b' 'a; b'"]
    assert prepared("linux", lines, "a; b") == shown


@pytest.mark.parametrize(
    "lines", [["set a '", "b X'"], ["set a $(echo X)"], ["set a b#c <<END", "d X", "END"]]
)
def test_vyos_gets_literal_lines_or_none(lines):
    assert prepared("vyos", ["# it's", "set a b#c X"], "$(id)") == ["# it's", "set a b#c '$(id)'"]
    with pytest.raises(Mistake, match="only words and quotes"):
        prepared("vyos", lines, "$(id)")
