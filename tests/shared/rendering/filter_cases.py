"""Expressions with their results, from filter_cases.txt and from the manual."""

import json
import re
from pathlib import Path

from tests.docs.pages import PAGES, prose

ERROR = "An error"
VARIABLES = {
    "n": 10,
    "x": 1.5,
    "s": "10",
    "t": True,
    "f": False,
    "z": None,
    "l": [100, 9, 10],
    "m": {"b": {"x": 1}, "a": [1, "2"]},
    "ports": [
        {"name": "eth0", "mtu": 10000, "up": True, "vlans": [10, 20]},
        {"name": "lo", "mtu": 9000, "up": True},
    ],
    "mac": "1a:2b:3c:4d:5e:0f",
    "net": "10.0.0.5/24",
    "networks": ["10.0.0.0/24", "10.0.0.255/24", "10.0.0.4/31", "8.8.8.8/32", "2001:db8::/64"],
    "addresses": ["10.0.0.5", "10.0.0.5/24", "10.0.0.0/24", "10.0.0.4/31", "8.8.8.8/8", "2001:db8::/64", "x"],
    "special": ["127.0.0.1", "169.254.1.1/16", "fe80::1", "224.0.0.5", "100.64.0.1", "2606:4700::1"],
}
QUERIED = "'10.0.0.5/30'"


def rows(heading):
    """The cells of the manual's tables whose first column has this heading."""
    tables = re.findall(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", prose(PAGES["filters.md"]), re.MULTILINE)
    lines = "".join(tables).splitlines()
    return [[cell.replace(r"\|", "|") for cell in line[2:-2].split(" | ")] for line in lines]


def names(cell):
    return re.findall("`([^`]+)`", cell)


def result(text):
    return ERROR if text == ERROR else json.loads(text.strip("`"))


def agreed():
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    cases = [line.split("  =>  ") for line in lines if line and not line.startswith("#")]
    cases += [(example.strip("`"), gives) for _, example, gives in rows("Filter") + rows("Test")]
    cases += [
        (f"{QUERIED} | ipaddr('{name}')", gives) for cell, gives in rows("Query") for name in names(cell)
    ]
    return {expression: result(gives) for expression, gives in cases}


_AGREED = agreed()
OURS = _AGREED | {row[0].strip("`"): result(row[1]) for row in rows("Expression")}
ANSIBLES = _AGREED | {row[0].strip("`"): result(row[2]) for row in rows("Expression")}
