"""Takes a job's steps in this process, as a worker would. It saves the start of two processes."""

import textwrap
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from bootstrapper._control.runs.request import JobSource, RunOptions, build_request
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.attempt import new_attempt
from bootstrapper._shared.protocol.events import Finished, Note, StepEnded
from bootstrapper._shared.protocol.order import Checkpoint, Handover, Ownership, SecretValue
from bootstrapper._shared.protocol.result import result_of
from bootstrapper._shared.protocol.signals import Receipt, unseal
from bootstrapper._shared.protocol.state import apply_changes
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.steps.work import execute_work
from tests.lab.command import Outcome

SEAL = bytes(32)


@dataclass
class Done(Outcome):
    events: list

    @property
    def log(self):
        return "\n".join(event.log for event in self.events if isinstance(event, StepEnded))

    @property
    def notes(self):
        return [event.text for event in self.events if isinstance(event, Note)]


class Direct:
    """Call it with the parts of a job. `secrets` stands for every store, by name."""

    def __init__(self, folder):
        self.folder = folder
        self.secrets = {}
        self.drivers = []
        self._events = []
        # Those of `ensure`, from call to call. Each is its job's own.
        self.states = []
        self._owners = {}

    def driver(self, name, text, code=None):
        (folder := self.folder / name).mkdir(exist_ok=True)
        (folder / "driver.yaml").write_text(textwrap.dedent(text))
        if code:
            (folder / "driver.py").write_text(textwrap.dedent(code))
        self.drivers.append(folder)

    def __call__(self, *parts, inputs=(), action="CREATE", memory=None, check=False):
        (file := self.folder / "direct.yaml").write_text("".join(map(textwrap.dedent, parts)))
        try:
            source = JobSource.read(file, self.drivers)
            request = build_request(RunOptions(source, dict(inputs), Action(action)), memory or Checkpoint())
        except Mistake as mistake:
            return Done(
                2, msgspec.json.encode({"error": "invalid_job", "reason": str(mistake)}).decode(), "", []
            )
        own = [state.id for state in self.states if self._owners[state.id] == request.job.name]
        request.work = replace(
            request.work, states=list(self.states), ownership=Ownership(own), dry_run=check
        )
        self._job = request.job.name
        events, redactor = self._events, Redactor()
        events.clear()
        deadline = Deadline.after(min(request.job.timeout, 100))
        reporter = Reporter(self, redactor, Deadline.after(200))
        references = request.work.references
        held = {
            at: SecretValue(self.secrets[name]) for name, at in references.items() if name in self.secrets
        }
        try:
            ending = execute_work(
                request.work,
                Handover(SEAL, held, {}, request.secret_inputs, state_key=SEAL),
                reporter,
                deadline,
            )
        except Failure as failure:
            ending = Finished(failure.kind.value, str(failure))
        reporter.report(ending)
        result = result_of(new_attempt("0", 1, request.job, request.work, "direct", {})[0], events)
        code = {None: 0, "timeout": 3}.get(result.error, 1)
        return Done(code, msgspec.json.encode(result).decode(), "", list(events))

    def send(self, signal):
        if sealed := getattr(signal.event, "sealed", None):
            self.secrets[signal.event.name] = unseal(sealed, SEAL)
        self._events.append(signal.event)
        self.states = apply_changes(self.states, [signal.event])
        self._owners = {state.id: self._owners.get(state.id, self._job) for state in self.states}
        return Receipt.STORED
