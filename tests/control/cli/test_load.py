"""Fleets under load: endless output, tight limits, and rows that share an appliance."""

import resource
import threading
import time
from contextlib import ExitStack

import pytest

from tests.lab.flood import Flood, address, run_watched
from tests.lab.machine import Machine
from tests.lab.network import isolated_network

HOGS = ["lines", "short", "unbroken", "wide"]
SSH_PORT = 2222
# The same replies from real programs. The argument is the kind.
REPLY = r"""#!/bin/sh
line='an entry in a log that never ends.............................................'
case $1 in
    lines) yes "$line" ;;
    short) yes ab ;;
    unbroken) tr '\0' x </dev/zero ;;
    wide) yes "$(printf '\360\237\230\200')$line$line" ;;
    large) yes "$line" | head -n 100000 ;;
esac
echo the end
"""
NETCONF = r"""#!/bin/sh
printf '<hello xmlns="urn:ietf:params:xml:ns:netconf:base:1.0"><capabilities><capability>%s</capability>
</capabilities><session-id>1</session-id></hello>]]>]]>' urn:ietf:params:netconf:base:1.0
set -- $SSH_CONNECTION
stdbuf -o0 tr '>' '\n' | while read -r tag; do
    case $tag in
        *message-id=*) id=${tag##*message-id=} ;;
        '<log/') size=$(cat "$HOME/$3") ;;
        '</rpc')
            printf '<rpc-reply xmlns="urn:ietf:params:xml:ns:netconf:base:1.0" message-id=%s><data>' "$id"
            case $size in
                large) yes '<entry>an entry in a log that is long, but ends</entry>' | head -n 80000 ;;
                fine | '') ;;
                *) yes '<a>b</a>' ;;
            esac
            printf '<last>the end</last></data></rpc-reply>]]>]]>'
            size= ;;
    esac
done
"""


class Fleet:
    """A row for each of `kinds`, at an address of its own."""

    def __init__(self, cli, way, kinds, servers):
        self.cli, self.kinds = cli, {address(number): kind for number, kind in enumerate(kinds)}
        self.timeout = "2m"
        servers.enter_context(isolated_network())
        host = "host: '{{ inputs.address }}'"
        if way in ("telnet", "netmiko", "http"):
            port = servers.enter_context(Flood(self.kinds, "http" if way == "http" else "telnet")).port
            driver = {"telnet": "frr", "netmiko": "netmiko:cisco_ios", "http": "http"}[way]
            transport = "http" if way == "http" else "telnet"
            self.keys = f"driver: '{driver}', transport: {transport}, {host}, port: {port}"
            self.step = "request: {method: GET, path: /}" if way == "http" else "run: show log"
        elif way == "script":
            (program := cli.folder / "reply").write_text(REPLY)
            self.keys, self.step = "driver: script", f"run: [sh, {program}, '{{{{ inputs.kind }}}}']"
            self.timeout = "20s"
        else:
            self._over_ssh(way, host, servers.enter_context(Machine()))

    def _over_ssh(self, way, host, machine):
        user = machine.user()
        for name, text in {"reply": REPLY, "netconf": NETCONF, **self.kinds}.items():
            (user.home / name).write_text(text)
        subsystem = "Subsystem netconf sh netconf"
        machine.sshd(f"ListenAddress 0.0.0.0:{SSH_PORT}", "MaxStartups 500", subsystem)
        self.cli.environment["KEY"] = machine.key.read_text()
        login = f"{host}, port: {SSH_PORT}, username: {user.name}, private_key: '{{{{ secrets.key }}}}'"
        self.keys, self.step = f"driver: linux, {login}", "run: 'sh reply {{ inputs.kind }}'"
        if way == "jump":
            self.keys += f", jump_host: '127.0.0.1:{SSH_PORT}'"
        if way == "netconf":
            self.keys, self.step = f"driver: netconf, {login}", "rpc: <log/>"

    def run(self, parallel, **options):
        self.cli.environment.setdefault("KEY", "not needed")
        job = self.cli.write(f"""
            version: 1
            timeout: {self.timeout}
            inputs: {{address: string, kind: string}}
            secrets: {{key: "env:KEY"}}
            appliances:
              box: {{{self.keys}}}
            steps:
              - {{{self.step}, expect: the end}}
        """)
        rows = self.cli.write("address,kind\n", *(f"{a},{k}\n" for a, k in self.kinds.items()), name="a.csv")
        return run_watched(self.cli, "run", job, "--each", rows, "--parallel", parallel, "--json", **options)


@pytest.fixture
def fleet(cli):
    with ExitStack() as servers:
        yield lambda way, kinds: Fleet(cli, way, kinds, servers)


def slow(way, *values):
    """CI has time for one of these ways."""
    marks = [pytest.mark.vm, pytest.mark.timeout(900)]
    return pytest.param(way, *values, marks=marks if way == "ssh" else [*marks, pytest.mark.long])


@pytest.mark.parametrize(
    ("way", "hogs"),
    [
        ("http", HOGS * 5),
        ("telnet", ["unbroken"] * 5),
        slow("telnet", [*HOGS, "banner"] * 4),
        slow("netmiko", [*HOGS, "banner"]),
        slow("ssh", HOGS * 3),
        slow("jump", HOGS),
        slow("netconf", HOGS * 3),
        slow("script", HOGS * 3),
    ],
)
@pytest.mark.vm
def test_endless_replies_starve_no_healthy_row(fleet, way, hogs):
    outcome, megabytes = fleet(way, [*hogs, "large", *["fine"] * 29]).run(100)
    reasons = [row["reason"] if row["error"] else None for row in outcome.json["rows"]]
    assert reasons[len(hogs) :] == [None] * 30
    assert all("MiB" in reason for reason in reasons[: len(hogs)]), reasons
    assert megabytes < 270


@pytest.mark.parametrize(
    ("limit", "words"),
    [({resource.RLIMIT_NOFILE: 64}, "ulimit -n"), ({resource.RLIMIT_AS: 512 * 2**20}, "ulimit -v")],
)
@pytest.mark.parametrize("way", ["http", *map(slow, ["telnet", "ssh", "jump", "netconf", "script"])])
def test_too_many_at_once_are_throttled(fleet, way, limit, words):
    outcome, _ = fleet(way, ["fine"] * 70).run(200, limits=limit)
    [note] = [line for line in outcome.succeeded().err.splitlines() if "throttled" in line]
    assert words in note


@pytest.mark.vm
def test_a_thousand_rows_overlap_though_their_descriptors_have_high_numbers(fleet):
    assert fleet("telnet", ["fine"] * 1000).run(1000)[0].succeeded()


def one_at_a_time(fake):
    """A row that meets another is refused."""
    busy = threading.Lock()

    def work(line):
        if not busy.acquire(blocking=False):
            return line.send("% Another session is at work\n")
        time.sleep(0.8)
        return busy.release()

    fake.on("work", work)


def test_rows_at_one_appliance_take_turns_and_the_wait_costs_them_no_time(cli, fake):
    one_at_a_time(fake)
    rows = cli.write("name\n", *(f"{name}\n" for name in "abcdef"), name="rows.csv")
    job = fake.job(head="timeout: 3s\ninputs: {name: string}")
    cli.run(job, "- run: work {{ inputs.name }}", options=["--each", rows]).succeeded()
    assert fake.commands == [f"work {name}" for name in "abcdef"]


def test_rows_take_turns_at_an_address_that_only_the_worker_learns(cli, fake):
    one_at_a_time(fake)
    cli.environment["HOST"] = fake.address
    job = fake.job(head="timeout: 3s\ninputs: {name: string}\nsecrets: {host: 'env:HOST'}")
    job = job.replace(fake.address, "'{{ secrets.host }}'")
    rows = cli.write("name\n", *(f"{name}\n" for name in "abcde"), name="rows.csv")
    cli.run(job, "- run: work {{ inputs.name }}", options=["--each", rows]).succeeded()
