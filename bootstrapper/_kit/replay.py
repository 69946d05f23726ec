"""Takes a transcript's job through the real runner, and compares what it does."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from typing import Any

import msgspec
from msgspec.structs import replace

from bootstrapper._control.runs.job_files import read_files
from bootstrapper._control.runs.job_folder import folder_of
from bootstrapper._control.runs.request import JobSource, Request, RunOptions, build_request
from bootstrapper._kit.delivery import Delivery
from bootstrapper._kit.placeholders import Placeholders
from bootstrapper._kit.player import Player
from bootstrapper._kit.replay_state import ReplayMismatch, ReplayState
from bootstrapper._kit.transcript import Expected, Loaded, line_of
from bootstrapper._shared.deadline import CLOCK, Deadline
from bootstrapper._shared.drivers.catalog import Folder, brought_from, find_driver
from bootstrapper._shared.drivers.verdict import why_no_replay
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.load import load_job, with_files
from bootstrapper._shared.job.values import to_text
from bootstrapper._shared.job.yaml_loader import in_file
from bootstrapper._shared.protocol.events import Event, Finished, SecretCaptured, unpacked
from bootstrapper._shared.protocol.order import Checkpoint, Handover, Ownership
from bootstrapper._shared.protocol.result import Result, outcome_of
from bootstrapper._shared.protocol.signals import Receipt, Signal, unseal
from bootstrapper._shared.protocol.state import State
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.filters import typed
from bootstrapper._worker.reporting.diagnostics import catch_as_result
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.sessions.link import NETWORK
from bootstrapper._worker.steps.work import execute_work

_SEAL = bytes(32)
_OUTSIDE = frozenset(
    ("socket.connect", "socket.sendto", "socket.getaddrinfo", "subprocess.Popen", "os.system")
)


class Replay:
    """Whatever is wrong is raised as a Mistake, with the transcript's line."""

    def __init__(self, loaded: Loaded, driver: Folder) -> None:
        self._loaded = loaded
        with in_file(loaded.job_file):
            job = load_job(loaded.job)
            self._files = read_files(job.files, folder_of(loaded.job_file))
        self._job = with_files(job, self._files)
        with in_file(loaded.file):
            self._request = self._make_request(driver)

    def play(self, delivery: Delivery) -> None:
        player = self.new_player(delivery)
        with in_file(self._loaded.file):
            result, captured = self.run(player)
            if unsent := player.unsent():
                unsent.reason += f"; the run ended in {_ending(result)}"
                raise unsent
            expected, at = self._loaded.transcript.result, self._loaded.tree["result"]
            for reason, where in _differences(expected, result, captured, player.state.placeholders):
                raise Mistake(reason, at, line=line_of(where))

    def new_player(self, delivery: Delivery, *, is_learning: bool = False) -> Player:
        placeholders = Placeholders(self._job, self._loaded.transcript)
        return Player(self._loaded, ReplayState(placeholders, delivery, is_learning=is_learning))

    def run(self, player: Player) -> tuple[Result, dict[str, str | None]]:
        """The result, and the secrets that were captured."""
        _forbid_the_outside()
        events = _KeptEvents()
        with suppress(ReplayMismatch):
            copy_context().run(self._execute, player, events)
        if player.state.first_mismatch:
            raise player.state.first_mismatch
        captured = [event for event in events if isinstance(event, SecretCaptured)]
        return summed_up(events), {each.name: unseal(each.sealed, _SEAL) for each in captured}

    def _make_request(self, driver: Folder) -> Request:
        loaded, job, transcript = self._loaded, self._job, self._loaded.transcript
        placeholders = Placeholders(job, transcript)
        for key in ("connections", "uploads", "requests"):  # Every placeholder must name a secret.
            typed(loaded.tree.get(key, ""), placeholders.filled)
        names = [appliance.driver for appliance in job.appliances.values()]
        if driver.name not in (name.partition(":")[0] for name in names):
            raise Mistake(f"no appliance of the job has 'driver: {driver.name}'", loaded.tree["job"])
        drivers = brought_from([], names) | ({} if driver.package else driver.texts())
        with in_file(loaded.job_file):
            for name in names:
                if reason := why_no_replay(find_driver(name, drivers)):
                    raise Mistake(reason, name)
        secret = {name: placeholders.values[name] for name, each in job.inputs.items() if each.secret}
        previous = {}
        if transcript.previous:
            previous = convert_inputs(job, transcript.inputs | transcript.previous | secret)
        memory = Checkpoint(job.split_inputs(previous)[0], transcript.captured)
        source = JobSource(str(loaded.job_file), loaded.job, job, drivers, self._files)
        request = build_request(RunOptions(source, transcript.inputs | secret, transcript.action), memory)
        try:
            written = json.dumps([transcript.states, transcript.ownership])
            states, ownership = msgspec.json.decode(written, type=tuple[list[State], Ownership], strict=False)
        except msgspec.ValidationError as error:
            raise Mistake(f"'states' and 'ownership' are not as a recording writes them: {error}") from None
        request.work = replace(request.work, states=states, ownership=ownership)
        return request

    def _execute(self, player: Player, events: "_KeptEvents") -> None:
        CLOCK.set(player.state.clock)
        NETWORK.set(player)
        job, work = self._job, self._request.work
        work = replace(work, states=list(work.states))  # A run changes them.
        # No store is opened: every secret is handed over.
        work = replace(work, references={name: f"file:{name}" for name in work.references})
        stored = {f"file:{name}": value for name, value in player.state.placeholders.stored(work.action)}
        handover = Handover(_SEAL, stored, {}, self._request.secret_inputs)
        reporter = _Quiet(events, Redactor(), Deadline.after(2 * job.timeout))
        deadline = Deadline.after(job.timeout)
        reporter.report(catch_as_result(lambda: execute_work(work, handover, reporter, deadline), reporter))


def summed_up(events: list[Event]) -> Result:
    ending = next(event for event in events if isinstance(event, Finished))
    return outcome_of(list(unpacked(events)), ending)


class _Quiet(Reporter):
    def console(self, text: str) -> None:
        pass


class _KeptEvents(list[Event]):
    def send(self, signal: Signal) -> Receipt:
        self.append(signal.event)
        return Receipt.STORED


@cache
def _forbid_the_outside() -> None:
    """A driver.py that opens its own socket would reach whatever address the transcript names."""

    def hook(event: str, arguments: object) -> None:
        if event in _OUTSIDE and isinstance(player := NETWORK.get(), Player):
            player.refuse(
                f"the driver used {event}, and a replay has only the transcript; use 'appliance.dial'"
            )

    sys.addaudithook(hook)


def _ending(result: Result) -> str:
    return f"{result.error}: {result.reason}" if result.error else "SUCCESS"


def _differences(
    expected: Expected, result: Result, captured: dict[str, str | None], placeholders: Placeholders
) -> Iterator[tuple[str, object]]:
    if expected.error != result.error:
        wanted = expected.error or "SUCCESS"
        yield f"expected {wanted}, but the run ended in {_ending(result)}", expected.error
    if expected.reason and not re.search(expected.reason, result.reason):
        yield f"the reason does not match: {result.reason}", expected.reason
    statuses = [step.status.value for step in result.steps]
    if expected.steps is not None and list(expected.steps) != statuses:
        yield f"the steps ended as [{', '.join(statuses)}]", next(iter(expected.steps), None)
    for name, value in expected.outputs.items():
        written = typed(value, _spelled)
        if name not in result.outputs:
            yield f"the run has no output '{name}'", name
        elif name not in (result.withheld or ()) and written != typed(result.outputs[name], _spelled):
            yield f"output '{name}' is {result.outputs[name]!r}, not {written!r}", name
    for name in expected.secrets:
        if name not in captured or captured[name] != placeholders.values[name]:
            yield f"the run did not capture exactly <secret:{name}>", name


def _spelled(scalar: Any) -> str:
    """As text, which is how a transcript's scalars are read."""
    return "null" if scalar is None else str(to_text(scalar))
