"""A rerun, or a rotation, of some of a table's rows."""

import pytest

from tests.control.rows.reading import listing, write

pytestmark = pytest.mark.in_process
HEAD = "inputs: {inventory_hostname: string, vlan: {type: number, identity: true}}"
STEP = "- run: set {{ inputs.inventory_hostname }} {{ inputs.vlan }}"
VLANS = {"a": {"vlan": 10}, "b": {"vlan": 10}, "c": {"vlan": 30}}


def failed_run(cli, fake):
    fake.on("set b", "% No")
    hosts = write(listing(VLANS, edge={"hosts": ["a", "b"]}, core={"hosts": ["c"]}))
    outcome = cli.run(fake.job(head=HEAD), STEP, options=["--each", hosts, "--limit", "edge"])
    outcome.failed("rejected")
    del fake.handlers["set b"]
    fake.commands.clear()
    return outcome.json["run"]


@pytest.mark.parametrize("options", [[], ["--each", "rows"], ["--each", "rows", "--limit", "edge"]])
def test_a_rerun_keeps_the_limit(cli, fake, options):
    result = cli("rerun", failed_run(cli, fake), *options, "--json").succeeded().json
    assert [row["name"] for row in result["rows"]] == ["a", "b"]
    assert fake.commands == ["set b 10"]


def test_a_rerun_neither_drops_a_row_nor_replaces_its_own_value(cli, fake):
    run = failed_run(cli, fake)
    assert "a rerun keeps that" in cli("rerun", run, "--each", "rows", "--limit", "a").err
    write(listing(VLANS, edge={"hosts": ["a"]}, core={"hosts": ["b", "c"]}))
    assert "b is a row of run" in cli("rerun", run, "--each", "rows").err
    assert "give --each too" in cli("rerun", run, "--inputs", write("vlan: 1", "defaults")).err
    assert fake.commands == []
    cli("rerun", run, "--inputs", write("vlan: 10", "defaults")).succeeded()


def test_a_secret_is_not_rotated_for_only_some_of_its_rows(cli):
    job = cli.write("""\
        version: 1
        inputs: {name: {identity: true}, site: string}
        secrets: {admin: {from: "file:{{ inputs.site }}", rotate: true}}
        appliances:
          box: {driver: linux, host: "{{ inputs.name }}", username: a, password: "{{ secrets.admin }}"}
        steps: [{set_password: {username: a, password: "{{ secrets.admin }}"}}]
    """)
    rows = write("name,site\n127.0.0.1,x\n127.0.0.2,x\n127.0.0.3,y\n")
    assert "also that of 127.0.0.2" in cli("plan", job, "--each", rows, "--limit", "127.0.0.1").err
    cli("plan", job, "--each", rows, "--limit", "127.0.0.3").succeeded()


@pytest.mark.parametrize(
    ("options", "first", "mtu"),
    [
        ([], "a,9000\nb,9000\n", 1500),
        (["-i", "mtu=1400"], "a,9000\nb,9000\n", 1400),
        (["-i", "mtu=1400"], "a,9000\nb,\n", 1400),
    ],
)
def test_an_empty_cell_of_a_corrected_file_takes_no_value_of_the_earlier_rows(cli, fake, options, first, mtu):
    job = fake.job(head="inputs: {name: {identity: true}, mtu: {type: number, default: 1500}}")
    fake.on("set b", "% No")
    step = "- run: set {{ inputs.name }} {{ inputs.mtu }}"
    cli.run(job, step, options=["--each", write(f"name,mtu\n{first}"), *options]).failed("rejected")
    cli("rerun", "last", "--json").failed("rejected")
    del fake.handlers["set b"]
    fake.commands.clear()
    cli("rerun", "last", "--each", write("name,mtu\na,9000\nb,\nc,\n")).succeeded()
    assert sorted(fake.commands) == [f"set b {mtu}", f"set c {mtu}"]


def test_a_secret_that_is_given_for_all_rows_is_not_stored(cli, fake):
    job = fake.job(head="inputs: {name: {identity: true}, key: {secret: true}}")
    options = ["--each", write("name\na\nb\n"), "-i", "key=Us3d-secret"]
    cli.run(job, "- run: key {{ inputs.key }}", options=options).succeeded()
    assert fake.commands == ["key Us3d-secret"] * 2
    assert "Us3d-secret" not in cli.everything_written()
