"""A worker that also writes a transcript of its run."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import yaml
from msgspec import to_builtins
from msgspec.structs import replace

from bootstrapper._kit import transcript, transcript_builder
from bootstrapper._kit.delivery import Delivery
from bootstrapper._kit.masking import Masking
from bootstrapper._kit.recorder import Recorder
from bootstrapper._kit.replay import Replay, summed_up
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import Folder
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.protocol.events import Event, Finished, Status, StepEnded, StepStarted
from bootstrapper._shared.protocol.order import Handover, Work
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.filters import typed
from bootstrapper._worker.reporting.reporter import Reporter, Withheld
from bootstrapper._worker.sessions.link import NETWORK
from bootstrapper._worker.steps.work import execute_work


@dataclass
class Recording:
    driver: Folder
    file: Path
    job_file: Path

    def execute_work(
        self, work: Work, handover: Handover, reporter: Reporter, deadline: Deadline
    ) -> Finished:
        """The transcript is written before the result is signalled, since the worker is killed on that."""
        recorder = Recorder()
        NETWORK.set(recorder)
        given = replace(work, states=list(work.states))  # The run changes them.
        keeper = _KeepingReporter(reporter)
        try:
            ending = execute_work(work, handover, cast(Reporter, keeper), deadline)
        except Failure as failure:
            ending = Finished(failure.kind.value, str(failure))
        try:
            self.file.parent.mkdir(exist_ok=True)  # The job's path leads through it.
            text = self._transcript(given, recorder, reporter.redactor, [*keeper.events, ending])
            with self.file.open("x", encoding="utf-8") as file:
                file.write(text)
        except (Failure, OSError) as obstacle:
            reporter.note(f"no transcript: {obstacle}")
        except Exception as error:  # The run has had its effect, so its result must stand.
            reporter.note(f"no transcript: the recorder crashed with {type(error).__name__}")
        return ending

    def _transcript(self, work: Work, recorder: Recorder, redactor: Redactor, events: list[Event]) -> str:
        _check_captures(work, events)
        # A replay takes a password that is written in the job, or in one of its files, from there.
        texts = [file.data.decode(errors="replace") for file in work.files.values() if file.data]
        written = "\n".join([work.job, *texts])
        names = {secret: name for secret, name in redactor.names.items() if name or secret not in written}
        unnamed = transcript_builder.likely_secrets(recorder, redactor, written)
        masking = Masking(dict.fromkeys(unnamed, "") | names)
        entries = transcript_builder.draft(recorder, masking)
        if not entries:
            raise Mistake("the run did not try to reach an appliance")
        tree = {
            "version": transcript.FORMAT,
            "source": "recorded",
            "job": self._job_entry(work),
            "inputs": _masked(work.inputs, masking),
            "action": work.action.value,
            "states": _masked(to_builtins(work.states), masking),
            "ownership": to_builtins(work.ownership) if work.states else None,
            "secrets": masking.made_up,
            "read_back": True,
            **entries,
            "result": _result_entry(events, masking),
        }
        tree = {key: value for key, value in tree.items() if value}
        # A transcript that cannot be completed still has no secret, and `driver check` says what is wrong.
        with suppress(Mistake):
            self._complete(tree)
        return _dump(tree)

    def _job_entry(self, work: Work) -> str:
        """The job's path if it is in the driver's folder, or else its text."""
        job_file = self.job_file.resolve()
        folder = self.driver.path.resolve()
        if job_file.is_relative_to(folder):
            return os.path.relpath(job_file, folder / transcript.FOLDER)
        return _Block(work.job)

    def _complete(self, tree: dict[str, Any]) -> None:
        """Replay the draft, to learn what the worker sends with placeholders for secrets."""
        replay = Replay(transcript.load(self.file, _dump(tree)), self.driver)
        player = replay.new_player(Delivery("whole"), is_learning=True)
        try:
            if captured := replay.run(player)[1]:
                tree["result"]["secrets"] = list(captured)
        finally:
            transcript_builder.complete(tree, player)


class _KeepingReporter:
    def __init__(self, reporter: Reporter) -> None:
        self.events: list[Event] = []
        self._reporter = reporter

    def report(self, event: Event) -> None:
        self.events.append(event)
        self._reporter.report(event)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reporter, name)


def _check_captures(work: Work, events: list[Event]) -> None:
    """Until it is captured, a secret that the appliance has made cannot be told from other text."""
    job = load_job(work.job)
    steps = job.steps_for(work.action)
    secrets = {name for name, each in job.secrets.items() if each.captured}
    done = {each.step.key for each in events if isinstance(each, StepEnded) and each.status is Status.DONE}
    for step in (each.step for each in events if isinstance(each, StepStarted)):
        if step.key not in done and secrets & set(steps[step.index].capture):
            reason = f"step '{step.name}' failed, and its reply may hold the secret that it was to capture"
            raise Mistake(reason)


def _result_entry(events: list[Event], masking: Masking) -> dict[str, Any]:
    result = summed_up(events)
    entry: dict[str, Any] = {"error": result.error} if result.error else {"status": result.status}
    entry["steps"] = [step.status.value for step in result.steps]
    outputs = {name: value for name, value in result.outputs.items() if not isinstance(value, Withheld)}
    if outputs:
        entry["outputs"] = _masked(outputs, masking)
    return entry


def _masked(value: Any, masking: Masking) -> Any:
    def mask(scalar: Any) -> Any:
        return masking.text(scalar) if isinstance(scalar, str) else scalar

    return typed(value, mask)


class _Block(str):
    """Text that is dumped as a literal block."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, _Block):
            text = data.removesuffix("\n") + "\n"
            return self.represent_scalar("tag:yaml.org,2002:str", re.sub("\r+\n?", "\n", text), "|")
        if isinstance(data, str):
            style = None if data.isprintable() and data == data.strip() else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", str(data), style)
        return super().represent_data(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _dump(tree: dict[str, Any]) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)
