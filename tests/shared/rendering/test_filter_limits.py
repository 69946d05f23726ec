"""No filter takes a template past the sandbox's limits, or gives a secret away."""

import time
import tracemalloc

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering import budget, render
from bootstrapper._shared.rendering.render import Scope

SIZE = 100_000
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
SCOPE = Scope({"text": "x" * 20_000, "lines": "x\n" * 1000, "few": list(range(1000)), "aliases": ALIASES})


def refusal(expression, scope=SCOPE):
    with pytest.raises(Mistake) as raised:
        scope.value(f"{{{{ {expression} }}}}")
    return raised.value.reason


@pytest.mark.parametrize(
    "expression",
    [
        "text | center(10**8)",
        "lines | indent(text)",
        "lines | indent(10**8)",
        "lines | comment(decoration=text)",
        "text | comment(prefix_count=10**8)",
        "'a' | comment(prefix=text, prefix_count=1000)",
        "text | replace('', text, 1000)",
        "few | join(text)",
        "few | map('center', 20000)",
        "[few] | map('map', 'center', 20000)",
        "few | batch(10**8, 0)",
        "few | slice(10**8)",
        "few | product(few, few)",
        "[1] | product(repeat=10**8)",
        "few | product(repeat=1000)",
        "few | zip_longest([], fillvalue=text)",
        "[{'text': text, 'few': few}] | subelements('few')",
        "few | to_json(separators=[text, text])",
        "few | to_json(indent=10**8)",
        "aliases | from_yaml",
        "('[' * 60 ~ ']' * 60) | from_yaml",
        "('1:' * 9999 ~ '1') | from_yaml",
        "('[' ~ '0,' * 30000 ~ '0]') | from_json",
        "('a ' * 30000) | split",
        "('1-4094,' * 1000 ~ '1') | vlan_expander",
        "1 | round(-(10**8))",
        "text | regex_replace('', text)",
        r"text | regex_replace('.+', '\\g<0>' * 1000)",
        "text | regex_findall('(?=(.*))')",
        "text | regex_findall('(?=(.*))' * 300)",
        "text | regex_search('x{10000000}')",
        "text is search('((x{200}){200}){200}')",
        "text is match('(' * 20 ~ 'x' ~ ')+' * 20)",
    ],
)
def test_what_is_too_large_is_refused_before_it_is_made(expression, monkeypatch):
    monkeypatch.setattr(budget, "MAX_SIZE", SIZE)
    monkeypatch.setattr(render, "RenderBudget", lambda *given: budget.RenderBudget(*given, operations=20_000))
    SCOPE.value("{{ 'a' is match('a') }}")  # The import is not to be counted.
    tracemalloc.start()
    try:
        assert "limit" in refusal(expression)
        assert tracemalloc.get_traced_memory()[1] < 50 * SIZE
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "expression",
    [
        "text is match('(x|xx)+y?(?<!x)')",
        "text | regex_search('(x|xx)+y?(?<!x)')",
        "text | regex_replace('(x|xx)+y?(?<!x)', '')",
        "text | regex_findall('(x|xx)+y?(?<!x)')",
    ],
)
def test_a_pattern_that_would_run_for_ever_is_stopped(expression, monkeypatch):
    def short_budget(*given):
        return budget.RenderBudget(*given, ends=time.thread_time() + 0.1)

    monkeypatch.setattr(render, "RenderBudget", short_budget)
    assert "seconds" in refusal(expression)


@pytest.mark.parametrize("pattern", ["(?x)x{10 000 000}", "[[:alpha:][]x{10000000}]"])
def test_a_repeat_cannot_hide_from_the_limit_in_another_dialect(pattern):
    assert SCOPE.value(f"{{{{ 'x{{10000000}}' is search('{pattern}') }}}}") is pattern.startswith("(?x)")


def test_a_test_of_numbers_does_not_format_text():
    assert "expected a number" in refusal("'%99999999d' is odd")


@pytest.mark.parametrize(
    "expression",
    [
        "[text] | join(attribute='__class__')",
        "[text] | sum(attribute='__class__.__name__')",
        "[text] | groupby('__class__')",
        "[text, text] | sort(attribute='__doc__')",
        "[text] | unique(attribute='__doc__')",
        "[text] | selectattr('__class__')",
        "'__class__' | extract(text)",
    ],
)
def test_an_attribute_is_a_key_and_never_one_of_pythons(expression):
    assert "undefined" in refusal(expression)


def with_secret(secret):
    redactor = Redactor()
    redactor.add_secret(secret)
    return Scope({"secrets": {"key": secret}}, redactor=redactor), redactor


@pytest.mark.parametrize(
    ("secret", "filters"),
    [
        ("Pa55-w0rd-of-mine", "hash('sha256')"),
        ("UGE1NS13MHJkLW9mLW1pbmU=", "b64decode"),
        ("admin:ZqVxKtmw", "regex_replace('.*:', '')"),
        ("admin:ZqVxKtmw", "regex_search('Z.*')"),
        ("admin:ZqVxKtmw", "regex_findall('[A-Z].') | join"),
        ('{"word": "ZqVxKtmw"}', "from_json | dict2items | map(attribute='value') | first"),
        ("word: ZqVxKtmw", "from_yaml | dictsort | last | last"),
        ("198.51.100.77/24", "ipaddr('address')"),
        ("1a:2b:3c:4d:5e:6f", "hwaddr('cisco')"),
    ],
)
def test_what_a_filter_makes_from_a_secret_is_a_secret(secret, filters):
    scope, redactor = with_secret(secret)
    assert redactor.text(scope.value(f"say {{{{ secrets.key | {filters} }}}} now")) == "say [redacted] now"


def test_a_secret_that_yaml_quotes_and_folds_stays_a_secret():
    scope, redactor = with_secret("it's: ZqVx#Ktmw and then HbJn'RcWy")
    text = scope.value("{{ {'key': secrets.key} | to_nice_yaml(width=10) }}")
    assert "HbJn''RcWy" in text
    assert not any(piece in redactor.text(text) for piece in ("ZqVx", "Ktmw", "HbJn", "RcWy"))


@pytest.mark.parametrize(
    "expression",
    [
        "word | ipmath(1)",
        "'10.0.0.1' | ipaddr(word)",
        "[word] | cidr_merge",
        "word | hwaddr('linux')",
        "word | vlan_expander",
        "word | int(base=16)",
        "word | from_json",
        "('*' ~ word) | from_yaml",
        "('a: [' ~ word) | from_yaml",
        "(word ~ 'a') | b64decode",
        "'a' | regex_search('(' ~ word)",
        "'a' | regex_search('(?P=' ~ word ~ ')')",
        "'a' | hash(word)",
        "'a' | to_json(**{word: 1})",
        "word is version('1', '>')",
        "[{}] | subelements(word)",
        "nope | mandatory('wrong: ' ~ word)",
    ],
)
def test_a_mistake_gives_no_piece_of_a_secret_away(expression):
    scope, redactor = with_secret("admin:ZqVxKtmw")
    reason = refusal(expression.replace("word", "secrets.key[6:]"), scope)
    assert reason.startswith(("filter ", "test "))
    assert "ZqVx" not in redactor.text(reason)
