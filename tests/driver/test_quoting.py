"""Values stay data. Real shells say what they made of them."""

import subprocess

import pytest

from bootstrapper._driver import quoting
from bootstrapper._driver.shell_quoting import for_shell
from bootstrapper._errors import Mistake
from bootstrapper._job.templates import Scope

VALUES = [
    "two words",
    "a; echo b",
    "$(echo b)",
    "`echo b`",
    "it's",
    'a"b',
    "back\\",
    "*",
    "!!",
    "#",
    "$HOME",
    "",
]


def render(template, value, quote, *, is_text=False):
    scope = Scope({"inputs": {"x": value}}, text_inputs=frozenset(["x"] if is_text else []))
    return scope.commands(template.replace("X", "{{ inputs.x }}"), quote)


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize(
    "template",
    [
        "printf '%s\\n' X",
        "printf '%s\\n' 'X'",
        'printf "%s\\n" "X"',
        "# it's a comment\nv=$(echo ')'); v=X; printf '%s\\n' \"$v\"",
        "cat <<END\nX\nEND",
        "cat <<'END'\nX\nEND",
        "cat <<END >/dev/null\nit's\nEND\nprintf '%s\\n' X",
    ],
)
def test_a_shell_gets_the_value_as_it_was(shell, template):
    script = "\n".join(render(template, value, for_shell) for value in VALUES)
    assert subprocess.check_output([shell, "-c", script], text=True).split("\n")[:-1] == VALUES


@pytest.mark.parametrize(
    "template",
    [
        "X",
        "echo $(echo X)",
        "echo `echo X`",
        "echo $((X))",
        "echo ${a:-X}",
        "echo $X",
        "[[ X -eq 1 ]]",
        ": # X",
    ],
)
def test_where_quoting_would_not_hold_only_plain_values_pass(template):
    assert "plain-1" in render(template, "plain-1", for_shell)
    with pytest.raises(Mistake, match="holds ';'"):
        render(template, "a; b", for_shell)


def test_text_that_stands_alone_is_commands_and_cannot_end_a_here_document():
    assert render("X", "a; b", for_shell, is_text=True) == "a; b"
    assert render("echo X", "a; b", for_shell, is_text=True) == "echo 'a; b'"
    with pytest.raises(Mistake, match="here-document"):
        render("cat <<END\nX\nEND", "END", for_shell)


def test_a_command_line_refuses_a_separator_or_escapes_it_between_quotes():
    def quote(pieces):
        return quoting.for_command(pieces, '[;"]', r'["\\]')

    assert render('name "X"; own', 'a";\\', quote) == 'name "a\\";\\\\"; own'
    with pytest.raises(Mistake, match="between double quotes"):
        render('a "b" X', "x;y", quote)


def test_urls_and_xml_are_escaped():
    assert render("/pools/X?q=X", "a/b&c", quoting.for_url) == "/pools/a%2Fb%26c?q=a%2Fb%26c"
    assert render("X/reset", "/systems/1", quoting.for_url) == "/systems/1/reset"
    assert render("<a b='X'/>", "<'&", quoting.for_xml) == "<a b='&lt;&#x27;&amp;'/>"
    with pytest.raises(Mistake):
        render("/pools/X", "..", quoting.for_url)
