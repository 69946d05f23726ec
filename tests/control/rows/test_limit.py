"""`--limit`. test_real_ansible.py compares its patterns with Ansible's."""

import pytest

from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._shared.errors import Mistake
from tests.control.rows.reading import job_with, listing, read, refusal, write

JOB = job_with("name: {type: string, identity: true}, mtu: {type: number, default: 1500}")
HOSTS = listing(
    {},
    edge={"hosts": ["e1", "e2"]},
    core={"hosts": ["c1", "2001:db8::1"]},
    bern={"hosts": ["c1"], "children": ["edge", "empty"]},
)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("c1,e2", "e2 c1"),
        ("bern", "e1 e2 c1"),
        ("!e1:bern:!empty", "e2 c1"),
        ("bern:&core", "c1"),
        ("?1", "e1 c1"),
        ("~e[12]$", "e1 e2"),
        ("!2001:db8::1", "e1 e2 c1"),
        ("edge[-1]:core[0:0]", "e2 c1"),
        ("@some hosts", "e1 2001:db8::1"),
    ],
)
def test_a_pattern_chooses_rows_in_the_order_of_the_file(pattern, names):
    write("2001:db8::1\n\ne1\n", "some hosts")
    assert list(read(JOB, HOSTS, limit=pattern)) == names.split()


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("all:!cor", "'cor' matches no host or group; did you mean 'core'?"),
        ("e1,x*", "'x*' matches no host"),
        ("edge:&core", "leaves no row"),
        ("", "is empty"),
        ("~(,", "not a regular expression"),
        ("edge[2]", "the group has 2"),
        ("e[1-2]", "which is no group"),
        ("@absent", "absent: cannot read"),
    ],
)
def test_a_pattern_that_chooses_nothing_is_refused(pattern, cause):
    assert cause in refusal(JOB, HOSTS, limit=pattern)


def test_rows_outside_it_are_neither_checked_nor_counted():
    text = "name,mtu\nbad,#REF!\nbad,big\n,9\ncore switch,9000\n" + "".join(f"e{n},\n" for n in range(10_000))
    assert read(JOB, text, limit="core switch") == {"core switch": {"name": "core switch", "mtu": 9000}}
    assert "line 2: row 1: input 'mtu': #REF!" in refusal(JOB, text[:40], limit="bad")
    assert list(read(JOB, listing({"a": {"mtu": "{{ x }}"}, "b": {}}), limit="b")) == ["b"]


def test_a_row_has_the_name_that_it_has_in_the_whole_table():
    job = job_with("site: {type: string, default: x}, mtu: number")
    rows = [{"site": "a", "mtu": 1}, {"mtu": 2}, {"site": "a", "mtu": 3}]
    assert list(read(job, rows)) == ["a", "x", "a #2"]
    assert [list(read(job, rows, limit=name)) for name in "ax"] == [["a", "a #2"], ["x"]]
    assert "as an earlier row does" in refusal(JOB, "name\ne1\ne2\ne1\n", limit="e1")


def test_it_needs_rows():
    given = InputSources(limit="")
    assert not given.is_empty
    with pytest.raises(Mistake, match="--each"):
        given.read_inputs(JOB)


@pytest.mark.in_process
def test_a_limited_run_leaves_the_past_of_the_other_rows(cli, fake):
    job = fake.job(head="inputs: {name: {type: string, identity: true}, v: string}")
    steps = """\
        - {run: "set {{ inputs.name }} {{ inputs.v }}", actions: [CREATE, UPDATE]}
        - {run: "unset {{ inputs.name }} {{ previous.v }}", actions: [DELETE]}
    """
    cli.run(job, steps, options=["--each", write("name,v\na,1\nb,2\n")]).succeeded()
    options = ["--each", write("name,v\na,3\nb,4\n"), "--parallel", 1, "--action"]
    fake.commands.clear()
    cli.run(job, steps, options=[*options, "update", "--limit", "a"]).succeeded()
    cli.run(job, steps, options=[*options, "delete"]).succeeded()
    assert fake.commands == ["set a 3", "unset a 3", "unset b 2"]
    assert "--each" in cli("rerun", "--limit", "a", cli("list", "--json").json[0]["run"]).err
