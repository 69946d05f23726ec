"""All that the command prints. Text from a job or an appliance cannot drive the terminal."""

import os
import re
import time
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.protocol.events import Finding, Status
from bootstrapper._shared.protocol.result import FAILURE, SUCCESS, Result, StepResult

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS: dict[str, str] = {
    **dict.fromkeys((Status.DONE, SUCCESS), "green"),
    **dict.fromkeys((Status.FAILED, Status.OUTCOME_UNKNOWN, FAILURE), "red"),
    "title": "cyan",
    "+": "green",
    "-": "red",
}
_ADVICE: dict[str | None, str] = {
    Kind.INVALID_JOB: "correct the job, then 'bootstrapper rerun {run} --job FILE'",
    Kind.REJECTED: "correct the job or the appliance, then 'bootstrapper rerun {run}', with --job FILE or -i",
    Kind.UNEXPECTED_PROMPT: "declare it under 'answers', then 'bootstrapper rerun {run} --job FILE'",
    Kind.LOGIN_REFUSED: "check the user name and the stored password, then 'bootstrapper rerun {run}'",
    Kind.SECRET_UNAVAILABLE: "check the secret's reference and its store, then 'bootstrapper rerun {run}'",
    Kind.UNREACHABLE: "check the address, and the way to it from the worker, then 'bootstrapper rerun {run}'",
    Kind.HOST_KEY_MISMATCH: "find out why the key has changed before you do as the reason says",
    Kind.OUTCOME_UNKNOWN: "look at the appliance, then 'bootstrapper rerun {run} --unknown repeat' (or skip)",
}


def say(text: str, *, status: str = "") -> None:
    click.echo(_styled(text, status))


def progress(text: str, *, status: str = "") -> None:
    with suppress(OSError):  # A closed pipe or terminal must not leave a worker unreaped.
        click.echo(_styled(text, status), err=True)


def escape_controls(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def _styled(text: str, status: str) -> str:
    safe = escape_controls(text)
    colour = None if os.environ.get("NO_COLOR") else _COLOURS.get(status)
    return click.style(safe, fg=colour) if colour else safe


def say_json(value: Any) -> None:
    import json

    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def show_table(results: list[Result]) -> None:
    say(f"{'RUN':<12}  {'STARTED':<19}  {'STATUS':<11}  {'ACTION':<7}  JOB")
    for result in results:
        started = "-"
        if result.started:
            started = local_time(datetime.fromisoformat(result.started).timestamp())
        check = "check" if result.check else ""
        remark = _joined(", ", check, _row_count(result), result.error or result.reason)
        columns = f"{result.run or '-':<12}  {started:<19}  {result.status:<11}  {result.action:<7}"
        job = _joined(" ", result.job, _member(result), remark and f"({remark})")
        say(f"{columns}  {job}", status=FAILURE if result.error else "")


def _member(result: Result) -> str:
    return f"for {result.member}" if result.member else ""


def _joined(separator: str, *parts: str | None) -> str:
    return separator.join(part for part in parts if part)


def show_log(log: str) -> None:
    say("\n".join(f"    | {line}" for line in log.split("\n")))


def show_result(result: Result, *, as_json: bool, with_steps: bool = False) -> None:
    if as_json:
        say_json(result)
        return
    row = f"row {result.row} ({result.name})" if result.row else ""
    title = [result.status, f"run {result.run or '-'}", result.job, result.action, _member(result), row]
    say(_joined("  ", *title, _row_count(result), _change_summary(result)), status=result.status)
    if result.reason:
        say(f"{result.error}: {result.reason}" if result.error else result.reason)
    _show_details(result, with_steps, "")
    _show_backups(result)
    for each in result.rows or []:
        if with_steps or each.outputs or (result.check and each.changed is not False):
            detail = f"{each.error}: {each.reason}" if each.error else _change_summary(each)
            say(f"  {each.row:>4}  {each.status:<11}  {each.name}  {detail}".rstrip(), status=each.status)
            _show_details(each, False, " " * 8)


def _show_backups(result: Result) -> None:
    backups = result.backups or []
    if result.rows:
        for folder, count in Counter(Path(each.file).parent for each in backups).items():
            say(f"backups in {folder}: {count:,}")
        return
    for each in backups:
        when = "" if result.attempt == 1 else f" before attempt {each.attempt}"
        say(f"backup of {each.appliance}{when}: {each.file}")


def _show_details(result: Result, with_steps: bool, indent: str) -> None:
    for step in result.steps:
        if with_steps or (step.diff and step.status is Status.CHECKED) or step.finding is Finding.WOULD_FAIL:
            _show_step(step, indent)
    for name, value in result.outputs.items():
        if result.withheld and name in result.withheld:
            value = f"null ({result.withheld[name]})"
        say(f"{indent}{name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}")


def _show_step(step: StepResult, indent: str) -> None:
    seconds = "" if step.seconds is None else f"{step.seconds:.1f} s"
    line = f"{indent}  {step.status:<15} {seconds:>8}  {step.appliance}: {step.name}"
    say(f"{line} ({step.note})" if step.note else line, status=step.status)
    for change in step.diff:
        say(f"{indent}      {change}", status=change[:1])


def _row_count(result: Result) -> str:
    good = sum(row.status == SUCCESS for row in result.rows or [])
    return f"{good} of {len(result.rows)} rows succeeded" if result.rows else ""


def _change_summary(result: Result) -> str:
    if result.check:
        return _check_summary(result)
    if result.status != SUCCESS or result.changed is None:
        return ""
    return "changed" if result.changed else "unchanged"


def _check_summary(result: Result) -> str:
    parts = ["would change"] if result.changed else []
    if result.would_fail:
        parts.append(f"{_steps(result.would_fail)} would fail")
    if result.unchecked:
        parts.append(f"not all of it can be checked ({_steps(result.unchecked)})")
    if parts or result.status != SUCCESS:
        return ", ".join(parts)
    return "not all of it can be checked" if result.changed is None else "nothing would change"


def _steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count} steps"


def advice(result: Result, run: str) -> str:
    if result.rows:
        return f"next: 'bootstrapper show {run}', then 'bootstrapper rerun {run}' for the failed rows"
    text = "'bootstrapper logs {run}', then 'bootstrapper rerun {run}'"
    if "/" not in run or result.error == Kind.OUTCOME_UNKNOWN:
        text = _ADVICE.get(result.error, text)
    return f"next: {text.format(run=run)}"


def conclude(result: Result, as_json: bool) -> int:
    """Show a run's result, and what to do next. Returns the exit code."""
    try:
        show_result(result, as_json=as_json)
    except OSError as error:  # The run has ended all the same, and the exit code says how.
        progress(f"cannot print the result: {error.strerror}; 'bootstrapper show {result.run}' has it")
    if result.status != SUCCESS and not as_json:
        progress(advice(result, str(result.run)))
    return exit_code(result)


def show_failure(failure: Failure, *, as_json: bool) -> int:
    """For a failure that no run records. Returns the exit code."""
    progress(f"error: {failure}", status=FAILURE)
    if as_json:
        with suppress(OSError):
            say_json(Result(None, FAILURE, None, failure.kind.value, str(failure)))
    return 2 if isinstance(failure, Mistake) else 1


def exit_code(result: Result) -> int:
    if result.status == SUCCESS:
        return 0
    return 3 if result.error == Kind.TIMEOUT else 1
