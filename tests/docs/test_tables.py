"""The manual's tables of keys, errors and messages say what the code has."""

import ast
import re
from functools import cache

import pytest
from jinja2.tests import TESTS as JINJA_TESTS

from bootstrapper._control.cli.commands import bootstrapper
from bootstrapper._control.watch import config as watch
from bootstrapper._kit import transcript
from bootstrapper._shared.drivers.command_line import config_spec, operations, spec
from bootstrapper._shared.drivers.configuration.rules import Rules
from bootstrapper._shared.drivers.http.operations import EnsureObject, HttpRequest
from bootstrapper._shared.drivers.netconf.operations import EnsureXml
from bootstrapper._shared.errors import Kind
from bootstrapper._shared.job import model
from bootstrapper._shared.job.binding import keys_of
from bootstrapper._shared.protocol.result import Result
from bootstrapper._shared.rendering.filters import FILTERS, TESTS
from bootstrapper._shared.rendering.filters.addresses import QUERIES
from tests.docs.interface import heat_schema
from tests.docs.pages import PAGES, prose
from tests.lab.parts import CHECKOUT
from tests.shared.rendering import filter_cases


def first_column(page, after):
    """The code in the first column of the table that follows a text, or whose heading starts with it."""
    text = prose(PAGES[page]).partition(after)[2]
    return code_in_first_column(re.search(r"^\|---.*\n((?:\|.*\n)+)", text, re.MULTILINE)[1])


def code_in_first_column(rows):
    return [code for row in rows.splitlines() for code in re.findall(r"`([^`]+)`", row.split("|")[1])]


def listed(page, after):
    return {code.split()[0] for code in first_column(page, after)}


@pytest.mark.parametrize(
    ("page", "after", "names"),
    [
        ("jobs.md", "## The file", keys_of(model.Job)),
        ("jobs.md", "## Inputs", keys_of(model.Input)),
        ("jobs.md", "## Appliances", keys_of(model.ApplianceEntry)),
        ("jobs.md", "| Common key", keys_of(model.Step)),
        ("declarations.md", "## Command lines", keys_of(operations.Ensure)),
        ("declarations.md", "## NETCONF", keys_of(EnsureXml)),
        ("declarations.md", "## HTTP", keys_of(EnsureObject)),
        ("secrets.md", "# Secrets", keys_of(model.Secret)),
        ("runs.md", "## Commands", bootstrapper.list_commands(None)),
        ("runs.md", "| `error` | Meaning", Kind),
        ("runs.md", "## The result", Result.__struct_fields__),
        ("watch.md", "## The watch file", set(keys_of(watch.WatchFile)) - {"version"}),
        ("watch.md", "| Key of `heat`", keys_of(watch.Heat)),
        ("watch.md", "| Key of `autoscaling`", keys_of(watch.AutoScaling)),
        ("http.md", "## `request`", set(keys_of(HttpRequest)) - {"files"}),
        ("writing-drivers.md", "## Transcripts", keys_of(transcript.Transcript)),
        ("writing-drivers.md", "### A connection", keys_of(transcript.ConnectionEntry)),
        ("writing-drivers.md", "### An entry of a dialog", keys_of(transcript.ExchangeEntry)),
        ("writing-drivers.md", "### A request", keys_of(transcript.RequestEntry)),
        ("heat.md", "| Property", heat_schema()["PROPERTIES"]),
        ("deployments.md", "| Property", heat_schema()["DEPLOYMENT_PROPERTIES"]),
        ("heat.md", "| Attribute ", heat_schema()["ATTRIBUTES"]),
        ("command-line-drivers.md", "## Keys", set(keys_of(spec.Spec)) - {"kind"}),
        ("command-line-drivers.md", "### Modes", keys_of(spec.Mode)),
        ("command-line-drivers.md", "### Configuration", keys_of(config_spec.ConfigSpec)),
        ("command-line-drivers.md", "| Key of `rules`", keys_of(Rules)),
        ("command-line-drivers.md", "| Key of `transaction`", keys_of(config_spec.TransactionSpec)),
        ("command-line-drivers.md", "| Key of `timer`", keys_of(config_spec.TimerSpec)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reference_table_has_all_that_the_code_has_and_no_more(page, after, names):
    assert listed(page, after) == set(names)


def test_the_options_of_run_are_those_that_are_listed():
    _, *options = bootstrapper.get_command(None, "run").params
    names = {name for option in options if not option.hidden for name in option.opts}
    assert listed("runs.md", "| Option of `run`") == names - {"--input"}


@pytest.mark.parametrize(
    ("heading", "offered"),
    [("Filter", set(FILTERS)), ("Test", TESTS.keys() - JINJA_TESTS.keys()), ("Query", set(QUERIES))],
    ids=["filters", "tests", "queries"],
)
def test_the_filters_are_those_that_are_listed(heading, offered):
    assert {name for row in filter_cases.rows(heading) for name in filter_cases.names(row[0])} == offered


def test_troubleshooting_leads_from_every_error_to_a_section():
    errors = {word for word in listed("troubleshooting.md", "| You see") if re.fullmatch(r"[a-z_]+", word)}
    assert errors == set(Kind)


@cache
def texts_in_the_source():
    """Every string, with a mark for each value that an f-string puts in."""
    texts = []
    for file in CHECKOUT.glob("bootstrapper/**/*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.JoinedStr):
                texts.append(
                    "".join(part.value if isinstance(part, ast.Constant) else "…" for part in node.values)
                )
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                texts.append(node.value.replace("%s", "…"))
    return texts


def is_in_the_source(message):
    return any(message in text for text in texts_in_the_source())


def test_each_message_that_troubleshooting_quotes_is_in_the_source():
    tables = re.findall(
        r"^\| Message .*\n.*\n((?:\|.*\n)+)", prose(PAGES["troubleshooting.md"]), re.MULTILINE
    )
    messages = code_in_first_column("".join(tables))
    in_sentences = re.findall(r"(?:says|message may be) `([^`]+)`", prose(PAGES["troubleshooting.md"]))
    assert len(messages) > 20
    assert [message for message in messages + in_sentences if not is_in_the_source(message)] == []
    assert not is_in_the_source("cannot connect with …")
