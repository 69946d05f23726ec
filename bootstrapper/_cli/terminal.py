"""All that the command prints. Text from a job or an appliance cannot drive the terminal."""

import os
import re
from contextlib import suppress
from typing import Any

import click
import msgspec

from bootstrapper._errors import Failure, Kind, Mistake
from bootstrapper._run.events import Event, Finished, Status, StepEnded
from bootstrapper._run.narration import narrate
from bootstrapper._run.result import FAILURE, SUCCESS, Result

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS: dict[str, str] = {
    **dict.fromkeys((Status.DONE, SUCCESS), "green"),
    **dict.fromkeys((Status.FAILED, Status.OUTCOME_UNKNOWN, FAILURE), "red"),
}


def say(text: str, *, status: str = "") -> None:
    _echo(text, status, err=False)


def progress(text: str, *, status: str = "") -> None:
    with suppress(OSError):  # A closed pipe or terminal must not leave a worker unreaped.
        _echo(text, status, err=True)


def _echo(text: str, status: str, *, err: bool) -> None:
    safe = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
    colour = None if os.environ.get("NO_COLOR") else _COLOURS.get(status)
    click.echo(click.style(safe, fg=colour) if colour else safe, err=err)


def say_json(value: Any) -> None:
    import json

    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def show_event(event: Event) -> None:
    if not isinstance(event, Finished):
        progress(f"  {narrate(event)}", status=event.status if isinstance(event, StepEnded) else "")


def show_result(result: Result, *, as_json: bool, with_steps: bool = False) -> None:
    if as_json:
        say_json(result)
        return
    say(f"{result.status}  run {result.run}  {result.job}  {result.action}", status=result.status)
    if result.reason:
        say(f"{result.error}: {result.reason}" if result.error else result.reason)
    if with_steps:
        for step in result.steps:
            detail = step.note or ("" if step.seconds is None else f"{step.seconds:.1f} s")
            line = f"  {step.status:<15}  {step.appliance}: {step.name}"
            say(f"{line} ({detail})" if detail else line, status=step.status)
    for name, value in result.outputs.items():
        say(f"{name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}")


def show_failure(failure: Failure, *, as_json: bool) -> int:
    """For a failure that no run records. Returns the exit code."""
    progress(f"error: {failure}", status=FAILURE)
    if as_json:
        say_json(Result(None, FAILURE, None, failure.kind.value, str(failure)))
    return 2 if isinstance(failure, Mistake) else 1


def exit_code(result: Result) -> int:
    return 0 if result.status == SUCCESS else 3 if result.error == Kind.TIMEOUT else 1
