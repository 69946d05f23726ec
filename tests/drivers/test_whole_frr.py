"""A whole configuration as one step, on real FRR over real OpenSSH. FRR's own loader is the reference."""

import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.blocks import config_lines
from bootstrapper._shared.drivers.configuration.forecast import Forecast
from bootstrapper._shared.drivers.configuration.shown import Configuration
from bootstrapper._shared.drivers.configuration.statements import statements_of
from tests.drivers.test_frr import SSH, job
from tests.lab.frr import DAEMONS, ROUTING_DAEMONS, Router
from tests.lab.network import isolated_network

pytestmark = pytest.mark.in_process

FILE = Path(__file__).with_name("whole_frr.conf")
HEAD = "version: 1\nsecrets: {ssh: env:ROUTER_PASSWORD}\n" + job(*SSH).partition("key: file:key}\n")[2]
PEERS = "".join(
    f"router bgp 65000\n"
    f" neighbor 100.64.0.{n} remote-as {64600 + n}\n"
    f" neighbor 100.64.0.{n} peer-group PEERS\n"
    f" neighbor 100.64.0.{n} route-map PEER-{n} in\n"
    f"route-map PEER-{n} permit 10\n"
    f" set metric {n}\n"
    for n in range(1, 61)
)
WHOLE = FILE.read_text() + PEERS


@pytest.fixture
def router(cli):
    with isolated_network(), Router(daemons=DAEMONS | ROUTING_DAEMONS) as started:
        cli.environment["ROUTER_PASSWORD"] = started.password
        yield started


def steps(text, **keys):
    options = "".join(f"    {key}: {value}\n" for key, value in keys.items())
    return f"- config:\n{options}    lines: |\n{textwrap.indent(text, '      ')}- save: true\n"


def settings(text):
    """The name is that of whichever vtysh prints the text."""
    return [line for line in text.partition("frr version")[2].splitlines() if not line.startswith("hostname")]


@pytest.mark.vm
def test_it_goes_in_as_frr_would_load_it_and_a_second_time_changes_nothing(cli, router):
    reference = router.folder / "reference.conf"
    reference.write_text(WHOLE)
    shutil.chown(reference, "frr")
    router.inside("vtysh", "-f", reference)
    loaded = router.running()
    assert loaded.count("\n") > 500
    router.start_frr()

    first = cli.run(HEAD, steps(WHOLE)).succeeded()
    assert first.json["changed"] is True
    assert first.json["steps"][0]["note"] == "lines 4, 9 changed only this session, and not the appliance"
    assert router.running() == loaded
    assert settings(router.saved()) == settings(loaded.removesuffix("end\n"))

    second = cli.run(HEAD, steps(WHOLE)).succeeded()
    assert second.json["changed"] is False
    assert "repeating" not in first.err + second.err
    assert cli.run(HEAD, steps(WHOLE, pipeline="true")).succeeded().json["changed"] is False

    check = cli.run(HEAD, steps(WHOLE), options=["--check"]).succeeded().json
    assert check["changed"] is not True
    assert "diff" not in check["steps"][0]

    router.vtysh(
        "configure terminal", "router bgp 65000", "no bgp network import-check", "no route-map PEER-7"
    )
    drift = cli.run(HEAD, steps(WHOLE), options=["--check"]).succeeded().json
    assert drift["steps"][0]["diff"] == [
        "  router bgp 65000",
        "+  bgp network import-check",
        "+ route-map PEER-7 permit 10",
        "+  set metric 7",
    ]


@pytest.mark.parametrize(
    ("after", "wrong", "words"),
    [
        (" neighbor CORE update-source lo", " neighbor CORE update-sauce lo", "Unknown command"),
        (" neighbor PEERS peer-group", " neighbor 192.0.2.77 route-map STATIC in", "Specify remote-as"),
        (" redistribute static", "interface lo area 0.0.0.9", "already attached"),
        (" interface eth2 area 0.0.0.1", " interface eth1 area 0.0.0.1", "already attached"),
        ("neighbor 10.1.1.2 remote-as 64511", "address-family ipv4 vpn", "non-core instances"),
        ("  maximum-paths 8", "  neighbor 192.0.2.77 send-community", "Specify remote-as"),
        (" area 1 stub", " network 192.0.2.0/24 area 0", "Please remove all ip ospf area"),
        ("route-map STATIC permit 10", "router bgp 65001", "BGP is already running"),
        (" neighbor 192.0.2.2 peer-group CORE", " neighbor 192.0.2.2 remote-as 7", "cannot override"),
    ],
)
@pytest.mark.vm
def test_one_wrong_line_among_them_is_rejected_by_its_number(cli, router, after, wrong, words):
    lines = FILE.read_text().split("\n")
    number = lines.index(after) + 2
    lines.insert(number - 1, wrong)
    outcome = cli.take(HEAD, steps("\n".join(lines)))
    reason = outcome.failed("rejected")
    assert f"line {number} `{wrong.strip()}`" in reason
    assert words in reason
    assert "ip protocol bgp" not in router.running()
    assert router.saved() == ""


@pytest.mark.vm
def test_each_line_that_a_preview_calls_new_or_a_default_is_so(cli, router):
    """The driver's rules against FRR itself, a line at a time: a sure answer must be the right one."""

    config = find_driver("frr", {}).spec.config
    units = list(config_lines(FILE.read_text().split("\n")[4:], {}))

    def read():
        return Configuration.parse(config_lines(router.vtysh("show running-config").split("\n"), {}), config)

    def lines_of(shown):
        return {(path, line) for path, section in shown.sections.items() for line in section.lines}

    before, sure = read(), 0
    for statement in statements_of(units, before):
        if not statement.text or "integrated" in statement.text:
            continue
        typed = [*(unit for unit in statement.way_in if unit != statement.unit), statement.unit]
        made = Forecast(before, statements_of(typed, before))
        commands = (word for unit in typed for word in ("-c", unit.line.strip()))
        subprocess.run(router._enter("vtysh", "-c", "configure terminal", *commands), capture_output=True)
        after = read()
        if made.changes or not made.unsure:
            assert bool(made.changes) == (lines_of(after) != lines_of(before)), statement.unit
            sure += 1
        before = after
    assert sure > 100
