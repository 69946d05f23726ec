"""Options that several commands share."""

from pathlib import Path

import click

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
