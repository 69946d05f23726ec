"""The Markdown that is printed."""

import os
import platform
import re
import subprocess
from importlib.metadata import distributions
from pathlib import Path

from tests.bench.contenders import INSTALLED
from tests.bench.measure import median
from tests.lab import parts

MEASURED = {
    "bootstrapper": ["bootstrapper", "paramiko"],
    "netmiko": ["netmiko", "nornir", "nornir_netmiko", "paramiko"],
    "scrapli": ["scrapli"],
    "ansible": ["ansible", "ansible_core", "paramiko"],
}


def heading(title, text):
    print(f"## {title}\n\n{text}\n")


def table(columns, rows):
    for row in [columns, ["---"] * len(columns), *rows]:
        print(f"| {' | '.join(map(str, row))} |")
    print()


def setting():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cores = f"{len(os.sched_getaffinity(0))} cores of {processor[1] if processor else platform.machine()}"
    system = f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}"
    debian = ["dpkg-query", "-W", "-f", "${Package} ${Version}, ", "frr", "openssh-server", "qemu-system-x86"]
    table(
        ["Setting", ""],
        [
            ["Hardware", f"{cores}, {memory:.0f} GiB"],
            ["Load at the start", f"{os.getloadavg()[0]:.1f}"],
            ["System", f"{system}, Python {platform.python_version()}"],
            ["Packages", _said(debian).rstrip(",")],
            ["Commit", _said(["git", "describe", "--always", "--dirty"])],
            *([f"Environment `{name}`", _versions(name)] for name in MEASURED),
        ],
    )


def _said(command):
    return subprocess.run(command, cwd=parts.CHECKOUT, capture_output=True, text=True).stdout.strip()


def _versions(environment):
    folders = [str(folder) for folder in (INSTALLED / environment).glob("lib/*/site-packages")]
    found = {each.name.lower().replace("-", "_"): each for each in distributions(path=folders)}
    return ", ".join(f"{found[name].name} {found[name].version}" for name in MEASURED[environment])


def times(results, *ours, extra=None):
    """`extra` maps the titles of more columns to functions of the samples."""
    ours, extra = [name for name in ours if name in results], extra or {}

    def row(name, samples):
        seconds = [sample.seconds for sample in samples]
        ratios = [median(results[own]) / median(samples) for own in ours]
        return [
            *(name, f"{median(samples):.2f}", f"{min(seconds):.2f} to {max(seconds):.2f}", len(samples)),
            *(cell(samples) for cell in extra.values()),
            *("" if name in ours else f"{ratio:.2f}{' (it wins)' * (ratio > 1)}" for ratio in ratios),
        ]

    columns = ["", "Median, s", "Range, s", "Samples", *extra, *(f"Ratio of {own} to it" for own in ours)]
    table(columns, [row(*result) for result in results.items()])


def verdict(is_met):
    return "met" if is_met else "**missed**"


def against(results, ours, factor, *peers):
    """Whether ours took at most `factor` times as long as the fastest of the peers."""
    measured = [peer for peer in peers if peer in results]
    if ours not in results or not measured:
        return "not measured"
    fastest = min(measured, key=lambda peer: median(results[peer]))
    ratio = median(results[ours]) / median(results[fastest])
    among = f" (the fastest of {len(measured)} measured)" if len(peers) > 1 else ""
    return f"{verdict(ratio <= factor)}: {ratio:.2f} x {fastest}{among}, limit {factor}"


def goals(rows):
    table(["Work", "Must reach", "Aim"], rows)
    return rows
