"""`bootstrapper prune`."""

import re
import time

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.options import json_option
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._shared.job.values import to_duration
from bootstrapper._shared.paths import home


@click.command(epilog="\b\nExample:\n  bootstrapper prune --older-than 30d")
@click.option("--older-than", required=True, metavar="AGE", help="Such as 30d or 12h; 0 for all.")
@click.option("--dry-run", is_flag=True, help="Name the runs, and leave them.")
@json_option
def prune(older_than: str, dry_run: bool, as_json: bool) -> None:
    """Drop old runs. One that still has a worker stays, as does the record of each appliance."""
    days = re.fullmatch(r"\s*(?:([0-9]{1,5}) ?d(?:ays?)?|0+[smh]?)\s*", older_than.lower())
    seconds = int(days[1] or 0) * 86400 if days else to_duration(older_than)
    before = time.time() - seconds
    ledger = Ledger(home())
    busy = {record.attempt.run for record in ledger.unreaped()}
    attempts = (record.attempt for record in ledger.runs())
    old = [each.run for each in attempts if each.started < before and each.run not in busy]
    gone = old if dry_run else ledger.prune(old)
    if as_json:
        terminal.say_json(gone)
    elif dry_run:
        terminal.say("\n".join([*gone, f"would prune {len(gone)} runs"]))
    else:
        terminal.say(f"pruned {len(gone)} runs")
