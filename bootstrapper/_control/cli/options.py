"""Options that several commands share."""

from pathlib import Path

import click

from bootstrapper._shared.job.values import Action


def _complete_run(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from bootstrapper._control.ledger.ledger import Ledger
    from bootstrapper._shared.paths import home

    return [record.attempt.run for record in Ledger(home()).runs() if record.attempt.run.startswith(start)]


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
drivers_option = click.option(
    "--drivers",
    "driver_folders",
    multiple=True,
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A driver's folder, or a folder of them.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value, also on failure.")
