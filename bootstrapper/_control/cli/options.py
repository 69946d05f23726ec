"""Options that several commands share."""

from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.rows import DEFAULT_PARALLEL
from bootstrapper._shared.job.unquoted import PlainText
from bootstrapper._shared.job.values import Action


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise Mistake("a value is given as NAME=VALUE")
        if name in given:
            raise Mistake(f"{name!r} is given twice")
        given[name] = PlainText(value)
    return given


def _complete_run(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from bootstrapper._control.ledger.ledger import LAST, Ledger
    from bootstrapper._shared.paths import home

    runs = [record.attempt.run for record in Ledger(home()).runs()]
    return [run for run in [*runs, LAST] if runs and run.startswith(start)]


def _complete_action(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    spell = str.lower if start.islower() else str.upper
    return [spell(action) for action in Action if action.startswith(start.upper())]


run_argument = click.argument("run", shell_complete=_complete_run)
previous_option = click.option(
    "--previous",
    metavar="RUN",
    shell_complete=_complete_run,
    help="The run that gives `previous` and the captures; by default the ledger finds it.",
)
save_partial_option = click.option(
    "--save-partial", is_flag=True, help="Let a save keep the lines that a failed step has left unsaved."
)
action_option = click.option(
    "--action",
    default="CREATE",
    metavar="ACTION",
    shell_complete=_complete_action,
    help=f"{', '.join(Action)}; CREATE by default.",
)
keep_option = click.option(
    "--keep-worker", is_flag=True, help="Leave the worker to be looked at, until the deadline."
)
job_argument = click.argument("job", type=click.Path(path_type=Path))
inputs_option = click.option(
    "-i", "--input", "assignments", multiple=True, metavar="NAME=VALUE", help="An input of the job."
)
_INPUT_OPTIONS = (
    inputs_option,
    click.option(
        "--inputs",
        "inputs_file",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Inputs from YAML or JSON. -i wins.",
    ),
    click.option(
        "--ignore-extra", is_flag=True, help="Pass over columns and keys that are no input of the job."
    ),
    click.option("--encoding", metavar="NAME", help="That of --each, or else of --inputs, such as cp1252."),
)
_ROW_OPTIONS = (
    click.option(
        "--each",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="A row of inputs for each appliance: CSV, .xlsx, JSON, YAML, or the output of "
        "'ansible-inventory --list'. - is standard input.",
    ),
    click.option("--limit", metavar="PATTERN", help="Only the rows with these names, or in these groups."),
)
_SOURCE_KEYS = ("each", "limit", "ignore_extra", "encoding")


def input_options(*, with_rows: bool = True) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The command gets them all as one `InputSources`, named `given`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(command)
        def with_sources(assignments: tuple[str, ...], inputs_file: Path | None, **others: Any) -> Any:
            sources = {key: others.pop(key) for key in _SOURCE_KEYS if key in others}
            return command(
                given=InputSources(parse_assignments(assignments), inputs_file, **sources), **others
            )

        for option in reversed(_INPUT_OPTIONS + (_ROW_OPTIONS if with_rows else ())):
            option(with_sources)
        return with_sources

    return decorate


backup_option = click.option(
    "--backup",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep each appliance's configuration here, as it was before the first change.",
)
parallel_option = click.option(
    "--parallel",
    type=click.IntRange(1, 1000),
    metavar="N",
    help=f"Rows at a time; {DEFAULT_PARALLEL} by default.",
)
max_failures_option = click.option(
    "--max-failures", type=click.IntRange(0), metavar="N", help="Start no more rows once N have failed."
)
drivers_option = click.option(
    "--drivers",
    "driver_folders",
    multiple=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A driver's folder, or a folder of them.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value, also on failure.")
