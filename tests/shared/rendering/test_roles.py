"""The template of an Ansible role, as it is. Each case's text is what the real Ansible makes of it."""

import json
import os
import subprocess
import sys

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.load import load_job, with_files
from bootstrapper._shared.job.unquoted import PlainText
from bootstrapper._shared.preflight.check import check_job
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.template_text import uses_in, written_out
from tests.lab import parts

FOLDER = "roles/r/templates"
LOOKUP = f"{{{{ lookup('template', '{FOLDER}/t.j2') }}}}"
VARIABLES = {
    "asn": 65001,
    "digits": "10",
    "shut": False,
    "action": "deny",
    "peers": [{"ip": "a", "note": None}, {"ip": "b", "up": True}],
    "vlans": {10: "ten", 5: "five"},
}
PARTS = {
    f"{FOLDER}/line.j2": "line {{ asn }}\n",
    f"{FOLDER}/sub/a.j2": "a {% include 'line.j2' %}|{% include 'sub/b.j2' %}\n",
    f"{FOLDER}/sub/b.j2": "b\n\n",
    f"{FOLDER}/sub/line.j2": "never\n",
    f"{FOLDER}/macros.j2": "{% macro update(x) %}\nup {{ x }} {{ asn }}\n{% endmacro %}\n",
    f"{FOLDER}/adds.j2": "{% set _ = found.append(asn) %}\n",
}
CASES = {
    "router bgp {{ asn + 1 }} {{ action }} {{ inventory_hostname }}\n": "router bgp 65002 deny r1\n",
    "a {% if shut %}\nb{% else %}\nc{% endif %}\n d\n": "a c d\n",
    "  {% if asn %}\nx\n  {% endif %}\ny": "  x\n  y",
    "#jinja2: lstrip_blocks: True\n\n  {% if asn %}\nx\n  {% endif %}\n": "\nx\n",
    "#jinja2:trim_blocks:False,lstrip_blocks:True\n {% if asn %}\nx{% endif %}\ny\n": "\nx\ny\n",
    "x\n\n\n": "x\n\n\n",
    "x {% if asn %}y{% endif %}\n": "x y\n",
    "{{ shut }} {{ 'is ' ~ peers[1].up }} [{{ peers[0].note }}] {{ shut | lower }}": "False is True [] false",
    "{{ mtu is defined }} {{ mtu.a['b'].c | default(9) }} {{ peers[0].x.y is defined }}": "False 9 False",
    "{% set mtu = mtu | default(1500) %}{% set asn = asn + 1 %}{{ mtu }} {{ asn }}": "1500 65002",
    "x {{ digits is string }} {{ asn is string }} {{ asn is number }}": "x True False True",
    "{% for id, name in vlans | dictsort if id != 7 %}{{ id + 1 }}{{ name }} {% endfor %}": "6five 11ten ",
    "{{ vlans[10] }} {{ 5 in vlans }} {{ vlans.get(5) }} {{ vlans.get(6, 'no') }}": "ten True five no",
    "{% include 'line.j2' %}\nnext\n": "line 65001next\n",
    "{% include 'sub/a.j2' %}.": "a line 65001|b\n.",
    "{% include './line.j2' %} {% include 'sub/' ~ peers[1].ip ~ '.j2' %}": "line 65001 b\n",
    "{% import 'macros.j2' as m with context %}\n{{ m.update(1) }}.": "up 1 65001\n.",
    "<{{ lookup('ansible.builtin.template', 'line.j2') }}>": "<line 65001\n>",
    "{% set l = [] %}{% for p in peers %}{{ l.append(p.ip) }}{% endfor %}{{ ','.join(l) }}": "a,b",
    "{% set d = dict(a=1) %}{% set _ = d.update(b=2) %}{% set _ = d.pop('a') %}{{ d | join }}": "b",
    "{% set s = namespace(n=0) %}{% for p in peers %}{% set s.n = s.n + 5 %}{% endfor %}n{{ s.n }}": "n10",
    "{% set text | upper %}\nas {{ action }}\n{% endset %}\n{{ text | trim }}.": "AS DENY.",
    "{% for p in peers %}{% set t %}{{ p.ip }}{{ loop.index }}{% endset %}{{ t }}{% endfor %}": "a1b2",
    "{% filter trim | upper %}\n a {{ action }}\n{% endfilter %}": "A DENY",
    "{% with x = asn %}x{{ x }}{% endwith %}": "x65001",
    "{% for p in peers %}{{ loop.previtem.ip | default('-') }}{{ loop.cycle(1, 2) }}{% endfor %}": "-1a2",
    "{{ '{:06d}/{n}'.format(asn, n=action) }} {{ digits.zfill(4) }}": "065001/deny 0010",
    "{{ action.replace('e', 'i').title() }} {{ digits.isdigit() }}": "Diny True",
    "{{ peers[0].pop is defined and peers[0].ip.count('a') }}.": "1.",
}
# Ansible takes a method for a key that is defined.
OURS = {"{{ peers[0].pop is defined and peers[0].ip.count('a') }}.": "False."}


def job_with(template, written=LOOKUP, **others):
    names = dict.fromkeys(VARIABLES, "any") | {"name": "string"}
    text = f"""version: 1
inputs: {json.dumps(names | {"mtu": {"type": "any", "required": False}})}
secrets: {{bgp_key: env:KEY}}
appliances: {{box: {{driver: frr, host: box, username: me}}}}
steps: [{{config: {json.dumps(written)}}}]
"""
    files = PARTS | others | {f"{FOLDER}/t.j2": template}
    return with_files(load_job(text), {name: JobFile.holding(each.encode()) for name, each in files.items()})


def scope_for(job, redactor=None, **given):
    inputs = convert_inputs(job, json.loads(json.dumps(VARIABLES)) | {"name": "r1"} | given)
    stored = json.loads(json.dumps(inputs))
    return scope_of(job, "CREATE", stored, {}, redactor, secrets={"bgp_key": "s3cret-K3y-value"})


def rendered(template, written=LOOKUP, **given):
    job = job_with(template, written)
    check_job(job, {})
    return scope_for(job, **given).value(job.steps[0].arguments)


@pytest.mark.parametrize("template", CASES)
def test_a_role_template_gives_ansibles_text(template):
    assert rendered(template) == (CASES | OURS)[template]


@pytest.mark.vm
def test_the_real_ansible_gives_those_texts(tmp_path):
    files = PARTS | {f"{FOLDER}/{number}.j2": template for number, template in enumerate(CASES)}
    texts = ", ".join(f"lookup('template', '{number}.j2')" for number in range(len(CASES)))
    copy = {"copy": {"dest": str(tmp_path / "texts.json"), "content": f"{{{{ [{texts}] | to_json }}}}"}}
    files["roles/r/tasks/main.yml"] = json.dumps([copy])
    # Keys that are numbers cannot be written in JSON.
    files["site.yml"] = f"- {{hosts: all, gather_facts: false, roles: [r], vars: {VARIABLES!r}}}".replace(
        "None", "null"
    )
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [parts.tool("ansible", "ansible-playbook"), "-i", "r1,", "-c", "local", "site.yml"]
    env = os.environ | {
        "HOME": str(tmp_path),
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
    }
    done = subprocess.run(
        command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert dict(zip(CASES, json.loads((tmp_path / "texts.json").read_text()), strict=True)) == CASES


def test_do_break_and_continue_need_no_setting():
    loop = "{% for n in range(9) %}{% if n == 1 %}{% continue %}{% elif n == 3 %}{% break %}{% endif %}"
    assert rendered("{% set l = [] %}" + loop + "{% do l.append(n) %}{% endfor %}{{ l | join }}") == "02"


def test_what_older_roles_change_stays_changed():
    assert rendered("{% set found = [] %}{% include 'adds.j2' %}x{{ found | join }}") == "x65001"
    assert (
        rendered("{% for p in peers %}{% set _ = p.__setitem__('n', 1) %}{% endfor %}n{{ peers[1].n }}")
        == "n1"
    )


def test_an_included_file_has_the_bare_names_too_and_keeps_jinjas_own_rules():
    written = f"{{% include '{FOLDER}/t.j2' %}}."
    assert rendered("{% if asn %}\n{{ shut }} {{ action }}{% endif %}", written) == "\nfalse CREATE."


@pytest.mark.parametrize("written", [LOOKUP, LOOKUP + "\n", LOOKUP.replace("}}", "| indent(1) }}")])
def test_each_value_is_quoted_apart(written):
    job = job_with("a {{ action }}\nb {% set t %}{{ asn }} c{% endset %}{{ t }}", written)
    pieces = scope_for(job).commands(job.steps[0].arguments, lambda pieces: pieces)
    assert [(each.text, each.is_trusted) for each in pieces if each.is_value] == [
        ("deny", False),
        ("65001", False),
    ]


def test_lines_that_a_filter_has_merged_with_values_are_refused():
    job = job_with("a {{ action }}\nb", LOOKUP.replace("}}", "| upper }}"))
    with pytest.raises(Mistake, match="can no longer be quoted"):
        scope_for(job).commands(job.steps[0].arguments, str)


@pytest.mark.parametrize(
    ("template", "written"),
    [
        ("{{ bgp_key[2:] }}", LOOKUP),
        ("{% set bgp_key = bgp_key[2:] %}{{ bgp_key }}", LOOKUP),
        ("{% set l = [] %}{% do l.append(bgp_key) %}{{ l[0][2:] }}", LOOKUP),
        ("{% set t %}{{ bgp_key }}{% endset %}{{ t[2:] }}", LOOKUP),
        ("{{ bgp_key }}", LOOKUP.replace("}}", "| replace('s3', '') }}")),
    ],
)
def test_a_secret_is_known_by_its_bare_name_and_so_is_what_is_made_of_it(template, written):
    job, redactor = job_with(template, written), Redactor()
    assert ("secrets", "bgp_key") in {(use.root, use.key) for use in uses_in(job.steps[0].arguments)}
    assert scope_for(job, redactor).value(job.steps[0].arguments) == "cret-K3y-value"
    assert redactor.text("x cret-K3y-value") == "x [redacted]"


@pytest.mark.parametrize(
    ("template", "reason"),
    [
        (
            "\n{% if ospf is defined %}{{ area }}{% endif %}",
            r"t.j2:2: unknown name 'ospf'\. Declare .*too: area$",
        ),
        ("{% set ospf = ospf | default(1) %}", "unknown name 'ospf'"),
        ("#jinja2: lstrip_blocks: True\n{{ peer }}", r"t.j2:2: .*did you mean 'peers'\? Declare"),
        ("{% include 'sub/' ~ action ~ '.j2' %}", "unknown name 'stray'"),
        ("#jinja2: variable_start_string: '[['\n", "t.j2:1: unknown option"),
        ("{% break %}", "'break' outside loop"),
        ("{{ lookup('env', 'HOME') }}", r"the one lookup is lookup\('template', NAME\)"),
        ("{{ lookup('template', 'line.j2', template_vars={}) }}", "takes one name"),
        ("{{ lookup('template', '../../../../etc/passwd') }}", "is not among the job's 'files'"),
    ],
)
def test_what_would_be_left_out_is_refused_before_the_launch(template, reason):
    job = job_with(template, **{f"{FOLDER}/sub/c.j2": "{{ stray | default(1) }}"})
    with pytest.raises(Mistake, match=reason):
        check_job(job, {})


def test_a_password_cannot_be_looked_up():
    router = "{driver: frr, host: a, username: me, password: \"{{ lookup('template', 'p') }}\"}"
    with pytest.raises(Mistake, match="takes a password"):
        load_job(f"version: 1\nappliances: {{box: {router}}}\nsteps: [{{run: x}}]")


def test_a_search_finds_the_text_of_what_a_role_includes():
    assert "line {{ asn }}" in "".join(written_out(job_with("{% include 'line.j2' %}").steps[0].arguments))


def test_a_template_changes_only_its_own_copy_of_an_input():
    job = job_with("{{ peers.append(1) }}{{ vlans.update({7: 'x'}) }}{{ peers | length }}{{ vlans[7] }}")
    scope = scope_for(job)
    assert [scope.value(job.steps[0].arguments) for _ in range(2)] == ["3x", "3x"]
    assert scope.value("{{ inputs.peers | length + inputs.vlans | length }}") == 4


@pytest.mark.parametrize(
    "template",
    [
        "{% set l = ['x' * 99999] %}{% for _ in range(99) %}{{ l.extend(l) }}{% endfor %}",
        "{% set a = [] %}{% set b = [a] * 9999 %}{{ a.append('x' * 99999) }}",
        "{% set a = [] %}{% set c = [] %}{% set b = [a] * 9999 %}{{ a.append(c) }}{{ c.append('x' * 9999) }}",
        "{% set l = [] %}{{ l.append(l) }}{% set _ = [l, 'x' * 9999] %}{{ l | tojson }}",
        "{% set n = namespace(s='x' * 999) %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{{ 'x'.zfill(10 ** 10) }}",
        "{{ '{:9999999999}'.format(1) }}",
        "{{ '{:{}}'.format(1, 10 ** 10) }}",
        "{{ ('{0}' * 999).format('x' * 999999) }}",
        "{{ ('x' * 99999).replace('', 'y' * 99999) }}",
        "{{ ('x' * 99999).join(['y'] * 99999) }}",
    ],
)
def test_changing_a_value_keeps_to_the_limits(template):
    with pytest.raises(Mistake, match=r"limit|up to 999"):
        rendered(template)


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (PlainText("false"), "off False"),
        ("false", "on false"),
        (PlainText("[0]"), "on 0"),
        (PlainText("010"), "on 010"),
        (0, "off 0"),
        ("", "off "),
        (None, "off -"),
    ],
)
def test_an_input_of_any_type_keeps_the_type_that_it_was_given(given, text):
    value = "mtu[0] if mtu is sequence and mtu is not string else mtu | default('-')"
    assert rendered(f"{{{{ 'on' if mtu | default(0) else 'off' }}}} {{{{ {value} }}}}", mtu=given) == text


def test_a_required_input_of_any_type_is_neither_blank_nor_lines():
    for value, reason in ((" ", "is blank"), ("a\nb", "line break"), (["a\nb"], "line break")):
        with pytest.raises(Mistake, match=reason):
            rendered("x", action=value)


def test_an_input_that_the_last_run_lacked_is_undefined_in_previous():
    job = job_with("")
    scope = scope_of(job, "UPDATE", {"mtu": 9000, "asn": 1}, {"mtu": None})
    assert scope.value("{{ previous.mtu | default('none') }} {{ previous.asn }}") == "none 1"
