import pytest

from bootstrapper._shared.drivers.quoting import as_written
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.render import Scope

SCOPE = Scope(
    {
        "inputs": {
            "n": 5,
            "on": False,
            "items": [1, 2, 3],
            "trap": "{{ 7*7 }}",
            "text": "a\nb",
            "dot": "1.2",
        },
        "secrets": {"pem": "a\nb", "cert": "c\nd", "bell": "a\x07"},
        "captured": {"lines": "a\nreload", "word": "w"},
    },
    frozenset({"cert"}),
)


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{{ inputs.n }}", 5),
        ("{{ inputs.items }}", [1, 2, 3]),
        ("n{{ inputs.n }} {{ inputs.on }}", "n5 false"),
        ("{{ inputs.trap }}", "{{ 7*7 }}"),
        ("x {{ inputs.trap | trim }}", "x {{ 7*7 }}"),
        ("{{ inputs.items | difference([2]) }}", [1, 3]),
        ("{{ 'user:pw' | b64encode }}", "dXNlcjpwdw=="),
        ("{{ inputs.items | select('odd') | map('string') | join('}}') }}", "1}}3"),
        ("{{ '%02d' | format(inputs.n) }}{{ '-%s' % 'x' }}", "05-x"),
        ("{% for k, v in {'a': 1}.items() %}{{ loop.index ~ k ~ v }}{% endfor %}", "1a1"),
        ("{% set twice = inputs.n * 2 %}{{ twice }}{# why #}", "10"),
        (
            "{% for i in [1, 2] %}" + "{{ i }}-{{ inputs.on }}\n" * 9 + "{% endfor %}",
            "1-false\n" * 9 + "2-false\n" * 9,
        ),
        ("{% raw %}{{ x }}{% endraw %}", "{{ x }}"),
        ("{{ captured.none | default('d') }}", "d"),
        ("{{ inputs.dot.split('.')[1:] }}", ["2"]),
    ],
)
def test_rendering(template, value):
    assert SCOPE.value(template) == value


@pytest.mark.parametrize(
    "template",
    [
        "{{ inputs.none }}",
        "a {{ inputs.none }}",
        "{{ [inputs.none] }}",
        "{{ [inputs.none] | tojson }}",
        "{% if inputs.none %}{% endif %}",
        "{{ inputs.items[7] }}",
    ],
)
def test_an_undefined_name_is_an_error(template):
    with pytest.raises(Mistake, match="undefined"):
        SCOPE.value(template)


@pytest.mark.parametrize(
    "template",
    [
        "{{ ''.__class__ }}",
        "{{ inputs['__class__'] }}",
        "{{ range.__globals__ }}",
        "{{ inputs | attr('keys') }}",
        "{{ [''] | map(attribute='__class__') | list }}",
        "{{ '{0.__class__}'.format(1) }}",
        "{{ '{0[0]}'.format([1]) }}",
        "{{ namespace(a=1)._Namespace__attrs }}",
        "{{ dict.fromkeys('ab') }}",
        "{{ dict.mro() }}",
        "{{ self }}",
        "{{ lipsum }}",
        "{{ range }}",
        "{% include '/etc/hostname' %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{{ 1 / 0 }}",
        "list {{ inputs.items }}",
    ],
)
def test_a_template_reaches_nothing_but_its_names(template):
    with pytest.raises(Mistake):
        SCOPE.value(template)


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'x' * 10**10 }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ range(10**12) }}",
        "{{ '%9999999999d' % 1 }}",
        "{{ 'a\nb' | indent(10**10) }}",
        "{{ ('x' * 10**6) | replace('x', 'y' * 10**6) }}",
        "{{ range(10**5) | join('y' * 10**6) }}",
        "{{ ['x' * 10**6] * 10**6 }}",
        "{% set r = range(9999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
        "{% for a in range(99999) %}" + "x" * 9999 + "{% endfor %}",
        "{% set a = 'xx' %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = [1] %}" + "{% set a = [a, a] %}" * 60,
        "{% set a = 99 %}" + "{% set a = a * a %}" * 60,
        "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
        "".join(f"{{{{ {n} }}}}" for n in range(200_000)),
    ],
    ids=range(15),
)
@pytest.mark.vm
def test_a_template_is_bounded(template):
    with pytest.raises(Mistake, match=r"limit|up to|too deeply"):
        SCOPE.value(template)


@pytest.mark.parametrize(
    "template",
    [
        "x {{ captured.lines }}",
        "{{ captured.lines }}",
        "{{ [captured.lines | upper] }}",
        "{% set c = captured %}{{ c.lines }}",
        "{% if 1 %}" + "x {{ captured.lines }}" * 20 + "{% endif %}",
        "key {{ secrets.pem }}",
        "key {{ secrets.bell }}",
    ],
)
def test_data_cannot_start_a_second_command(template):
    with pytest.raises(Mistake, match=r"spans lines|control character"):
        SCOPE.commands(template, as_written)


@pytest.mark.parametrize(
    ("line", "expression"),
    [
        ("YQpyZWxvYWQ=", "line | b64decode"),
        (r'"a\nreload"', "line | from_json | upper"),
        (r'"a\nreload"', "(('a: 1\\nb: ' ~ line) | from_yaml).b"),
        (r'{"a\nreload": 1}', "line | from_json | first"),
        (r"a\nreload", "'x' | regex_replace('x', line)"),
        (r"a\012reload", "'x' | regex_replace('x', line)"),
        ("a%creload", "line | format(10)"),
        ("a" * 90 + " reload", "line | to_yaml | trim"),
    ],
)
def test_a_filter_cannot_make_a_second_command_of_one_line(line, expression):
    scope = SCOPE.with_names(line=line)
    assert "\n" in scope.value(f"{{{{ {expression} }}}}")
    for template in ("{{ @ }}", "x {{ @ }}", "{% macro m() %}{{ @ }}{% endmacro %}{{ m() }}"):
        with pytest.raises(Mistake, match="has made a line break"):
            scope.commands(template.replace("@", expression), as_written)
    for items in (f"{{{{ [{expression}] }}}}", [f"x {{{{ {expression} }}}}"]):
        with pytest.raises(Mistake, match="item spans lines"):
            scope.each(items)[0].commands("{{ item }}", as_written)


def test_an_item_is_as_suspect_as_its_source():
    [scope] = SCOPE.each("{{ [captured.lines] }}")
    with pytest.raises(Mistake, match="spans lines"):
        scope.commands("x {{ item }}", as_written)


@pytest.mark.parametrize(
    ("template", "sent"),
    [
        ("{{ inputs.text }}", "a\nb"),
        ("key {{ secrets.cert }}", "key c\nd"),
        ("{{ secrets.pem | b64encode }}", "YQpi"),
        ("{{ captured.lines.splitlines()[0] }}", "a"),
        ("{% for line in ('YQpi' | b64decode).splitlines() %}{{ line }}\n{% endfor %}", "a\nb\n"),
        (r"{{ 'a,b' | regex_replace(',', '\n') }}", "a\nb"),
        ("{{ inputs.items | join('\n') }} {{ captured.word }}", "1\n2\n3 w"),
    ],
)
def test_the_author_may_span_lines(template, sent):
    assert SCOPE.commands(template, as_written) == sent


def test_a_value_in_a_pattern_matches_as_it_is():
    for template in ("^v{{ inputs.dot }}", "{{ inputs.dot }}"):
        assert SCOPE.pattern(template).search("v1.2")
        assert not SCOPE.pattern(template).search("v132")


@pytest.mark.parametrize(
    ("text", "truth"),
    [("no", False), ("inputs.n > 1", True), ("{{ inputs.on }}", False), ("{{ 'false' }}", False)],
)
def test_conditions(text, truth):
    assert SCOPE.condition(text) is truth
