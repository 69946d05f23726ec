"""A value that a second program would read as code is refused, and one that is only handed on is not."""

import json
from xml.etree import ElementTree

import pytest

from bootstrapper._shared.drivers import quoting
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.render import prepare
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.rendering.render import Piece, scope_of
from tests.lab import parts
from tests.lab.shell import Shell

HOSTILE = 'it\'s "a" $(touch RAN) `touch RAN`; touch RAN # & \\'
DRIVERS = {name: find_driver(name, {}) for name in ("linux", "script", "http", "mikrotik_routeros")}


def prepared(steps, value, driver="linux"):
    """Text is a script. `VALUE` stands for the input."""
    steps = [steps] if not isinstance(steps, list) else steps
    steps = [{"config": step} if isinstance(step, str) else step for step in steps]
    tree = {"version": 1, "inputs": {"v": "string"}, "appliances": {"a": {"driver": driver}}, "steps": steps}
    job = load_job(json.dumps(tree).replace("VALUE", "{{ inputs.v }}"))
    scope = scope_of(job, "CREATE", {"v": value}, {}, secrets={}, captured={})
    return [prepare(step, scope, DRIVERS[driver], "ssh") for step in job.steps]


def put(path, content, **more):
    return {"put": {"path": path, "content": content, **more}}


CODE = [
    *("ssh host echo VALUE", "ssh -p 22 host 'echo VALUE'", "sshpass -p x ssh host ls VALUE"),
    *("ssh host <<E\necho VALUE\nE", "ssh host sudo bash <<E\necho VALUE\nE", "sudo -i echo VALUE"),
    *("echo echo VALUE | sh", "printf 'echo %s' VALUE | tr a a | sudo -u x /bin/bash -s", "echo VALUE |\nsh"),
    *("{ echo a; echo VALUE; } | sh", "for i in 1; do echo VALUE; done | sh", "echo VALUE | (cd /; sh)"),
    *("f() { echo VALUE; }; f | sh", "sh <<< VALUE", "bash <(echo VALUE)", "echo VALUE > >(sh)"),
    *(
        "echo VALUE > f; sh f",
        "echo VALUE > f; . ./f",
        "echo VALUE | tee f; cat f | sh",
        "echo VALUE >f; ./f",
    ),
    *(
        "echo VALUE > f; mv f g; sh < g",
        'echo VALUE > f; eval "$(cat f)"',
        "t=$(mktemp); echo VALUE >$t; sh $t",
    ),
    *("t=f; echo VALUE > $t; sh f", "cat > f <<'E'\n#!/bin/sh\necho VALUE\nE", "echo a=VALUE >> ~/.bashrc"),
    *(
        "sudo sh -c 'cat > /usr/local/bin/f' <<E\necho VALUE\nE",
        "echo VALUE > d/a.in; for f in d/*; do . $f; done",
    ),
    *("v=VALUE; eval echo $v", 'a=VALUE; b="echo $a"; sh -c "$b"', 'f() { eval "echo $1"; }; f VALUE'),
    *(
        'echo VALUE | while read l; do eval "$l"; done',
        'v=$(echo VALUE); eval "$v"',
        "trap 'echo VALUE' EXIT",
    ),
    *("env A=VALUE sh -c 'eval $A'", "sh -c 'eval $1' sh VALUE", "env -S 'sh -c \"echo VALUE\"'"),
    *("echo VALUE | xargs -I{} sh -c 'echo {}'", "echo VALUE | xargs echo", "watch echo VALUE"),
    *(
        "sudo -u test sh -c VALUE",
        "find . -name test -exec sh -c 'echo VALUE' \\;",
        "timeout 5 $SHELL -c VALUE",
    ),
    *("su - bob -c 'echo VALUE'", "flock f -c 'echo VALUE'", "echo '* * * * * echo VALUE' | crontab -"),
    *("awk 'BEGIN{print \"VALUE\"}'", "awk /VALUE/ f", "sed s/a/VALUE/ f", "sed -i -e p -e /VALUE/d f"),
    *("perl -e 'print \"VALUE\"'", "python3 -c \"print('VALUE')\"", "python3 - <<E\nprint('VALUE')\nE"),
    *("vtysh -c 'description VALUE'", "unheard-of --run 'echo VALUE'", "x=$(sh -c 'echo VALUE')"),
    *("exec > f; echo VALUE; sh f", "s=sh; echo VALUE | $s", "a=(x VALUE); eval ${a[1]}"),
    *(
        "f() { \"$@\"; }; f sh -c 'echo VALUE'",
        "f() { sh; }; echo VALUE | f",
        'f() { sh "$1"; }; echo VALUE >a; f a',
    ),
    ["v=VALUE", {"run": "eval echo $v"}],
    ["cat > f <<E\necho VALUE\nE", {"run": "sh f"}],
    [put("dir/f", "echo VALUE"), {"run": "cd dir && bash f"}],
    [put("f", "A='VALUE'"), "set -a\n. ./f"],
    put("f", "#!/bin/sh\necho VALUE"),
    put("/etc/cron.d/f", "* * * * * root echo VALUE"),
    put("f", "echo VALUE", mode="0755"),
]


@pytest.mark.parametrize("steps", CODE, ids=str)
def test_a_value_that_would_be_read_as_code_is_refused_unless_it_is_plain(steps):
    assert prepared(steps, "web-1.example")
    with pytest.raises(Mistake, match="a value holds"):
        prepared(steps, HOSTILE)


DATA = [
    *("tool --password VALUE", "mysql -pVALUE -e 'select 1'", "echo user:VALUE | sudo chpasswd"),
    *("sshpass -p VALUE ssh host ls", "echo VALUE | ssh host 'cat > f'", "echo VALUE | sudo -S sh f"),
    *("python3 tool.py -c VALUE", "python3 -c 'import sys; print(sys.argv)' VALUE", "./run.sh VALUE"),
    *("awk -v a=VALUE '{print a}' f", "sed s/a/b/ VALUE", "useradd -s /bin/bash -c 'User VALUE' bob"),
    *(
        "curl -u bob:VALUE -H 'Authorization: Bearer VALUE' url | sh",
        'v="a VALUE"; tool "$v"; eval "$(agent)"',
    ),
    *("sudo sh -c 'cat > app.conf' <<E\npw=VALUE\nE\nsh start.sh", "printf %s VALUE | xargs -0 tool"),
    *("PW=VALUE sh -c 'tool \"$PW\"'", 'say() { echo "$1"; }; say "a VALUE"', "find . -exec tool VALUE {} +"),
    *('d=VALUE; mkdir "$d"; cd "$d"; sh "$d/run.sh"', "cat > $(hostname).conf <<E\npw=VALUE\nE"),
    [put("app.conf", "pw = VALUE"), put("f", "#!/bin/sh\ntool app.conf"), "sh f; ./tool -c app.conf"],
    put("settings.py", "PASSWORD = 'VALUE'"),
    put("f.sh", "VALUE"),
]


@pytest.mark.parametrize("steps", DATA, ids=str)
def test_a_value_that_is_only_handed_on_is_taken(steps):
    assert prepared(steps, HOSTILE)


def test_a_later_step_does_no_arithmetic_on_a_substitution():
    with pytest.raises(Mistake, match="for a number"):
        prepared(["n=VALUE", "echo $((n + 1))"], "a[$(touch RAN)]")


@pytest.mark.parametrize("name", ["bash", "dash"])
def test_what_is_taken_in_code_arrives_as_text(direct, name):
    value = 'p$(touch RAN)"; touch RAN #! *'
    script = """\
sh -c "printf %s 'X' > inline"
cat > env <<'END'
# It's sourced.
A='X'
END
. ./env; printf %s "$A" > sourced
echo "printf %s 'X' > piped" | sh
echo old | sed 's/old/X/' | tr -d '\\n' > replaced
"""
    parts.program(name, "apt-get install bash dash")
    shell = Shell(direct, name)
    shell({"config": script}, x=value).succeeded()
    assert {shell.files[file] for file in ("inline", "sourced", "piped", "replaced")} == {value}


@pytest.mark.parametrize(
    "run",
    [
        ["sh", "-c", "echo VALUE"],
        ["env", "python3", "-c", "print('VALUE')"],
        ["ansible-playbook", "-e", "a=VALUE", "site.yml"],
        {"command": "./f", "files": {"f": "#!/bin/sh\necho VALUE"}},
        {"command": ["bash", "f"], "files": {"f": ". ./g", "g": 'echo "VALUE"'}},
        {"command": ["sh", "-c", "eval $A"], "env": {"A": "VALUE"}},
        ["sh", "-c", "eval echo $BOOTSTRAPPER_INPUT_V"],
    ],
    ids=str,
)
def test_the_script_driver_refuses_a_value_in_a_program(run):
    assert prepared({"run": run}, "web-1", "script")
    with pytest.raises(Mistake, match="read as code"):
        prepared({"run": run}, HOSTILE, "script")


def test_the_script_driver_hands_on_arguments_variables_and_data(direct):
    run = {
        "command": ["./f", "{{ inputs.v }}"],
        "env": {"A": "{{ inputs.v }}"},
        "files": {"f": '#!/bin/sh\nprintf "%s\\n" "$1" "$A"; cat data', "data": "a={{ inputs.v }}"},
    }
    job = {"version": 1, "inputs": {"v": "string"}, "appliances": {"a": {"driver": "script"}}}
    job |= {"steps": [{"run": run, "capture": {"all": "(?s).+"}}], "outputs": {"all": "{{ captured.all }}"}}
    done = direct(json.dumps(job), inputs={"v": HOSTILE})
    assert done.json["outputs"]["all"] == f"{HOSTILE}\n{HOSTILE}\na={HOSTILE}"


@pytest.mark.parametrize(
    ("lines", "value"),
    [
        ('/system script add name=a source=":put VALUE"', "a; /system reboot"),
        (':execute "/log info \\"VALUE\\""', "a; /system reboot"),
        ('# 19" rack\n/system identity set name=VALUE', "a;/system/reboot"),
        ("/ip address add comment=VALUE", "a disabled=yes"),
    ],
)
def test_a_device_gets_no_second_command_or_parameter(lines, value):
    assert prepared('/ip address add comment="VALUE"', value, "mikrotik_routeros")
    with pytest.raises(Mistake, match="a value holds"):
        prepared(lines, value, "mikrotik_routeros")


def request(value, kind=None, **arguments):
    headers = {"headers": {"Content-Type": kind}} if kind else {}
    return prepared({"request": {"method": "POST", "path": "/", **headers, **arguments}}, value, "http")[0]


def test_a_body_is_encoded_as_its_type_demands():
    value, form = 'a&b="<c> %41', "application/x-www-form-urlencoded"
    encoded = "a%26b%3D%22%3Cc%3E%20%2541"
    assert request(value, form, body="v=VALUE").body == f"v={encoded}"
    assert request(value, form, body="v={{ inputs.v | urlencode }}").body == f"v={encoded}"
    assert request(value, body="v=VALUE&w=1").body == f"v={encoded}&w=1"
    assert json.loads(request(value, "application/json", body='[1, "VALUE"]').body) == [1, value]
    assert request(value, body="v is VALUE").body == f"v is {value}"
    assert request(value, "application/yaml", body="v: 'VALUE'").body == f"v: '{value}'"
    fields = request(value, form={"xml": "<a>VALUE</a>", "text": "a VALUE"}).form
    assert (ElementTree.fromstring(fields["xml"][0]).text, fields["text"]) == (value, (f"a {value}",))


@pytest.mark.parametrize(
    ("value", "arguments"),
    [
        ("a, admin: true", {"kind": "application/yaml", "body": "{name: VALUE}"}),
        ("a,b", {"kind": "text/csv", "body": "1,VALUE"}),
        ("--b--", {"kind": "multipart/mixed; boundary=b", "body": "--b\n\nVALUE\n--b--"}),
        (
            'a"; b="',
            {"kind": "multipart/mixed", "body": '--b\nContent-Disposition: a; name="VALUE"\n\n--b--'},
        ),
        ("a; admin=1", {"headers": {"Cookie": "user=VALUE"}}),
        ("a ; reload", {"json": {"ins_api": {"input": "show VALUE"}}}),
    ],
)
def test_a_value_that_cannot_be_encoded_is_refused(value, arguments):
    assert request("web-1", **arguments)
    with pytest.raises(Mistake, match="a value holds"):
        request(value, **arguments)


def test_xml_keeps_a_value_in_cdata_and_refuses_a_separator_in_a_command():
    value = Piece("]]><b/>&; x]", is_value=True)
    text = quoting.for_xml([Piece("<a><![CDATA[<"), value, Piece("]]>"), value, Piece("</a>")])
    assert ElementTree.fromstring(text).text == f"<{value.text * 2}"
    with pytest.raises(Mistake, match="in a command"):
        quoting.for_xml([Piece("<command>show "), value, Piece("</command>")])
