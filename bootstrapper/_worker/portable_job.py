"""The worker of Bootstrapper::PortableJob. With no plugin in Heat, it does the control side's part too.

Stock Heat stores a wait condition's signals, and answers each with all of them. So one handle that
outlives the runs serves as their memory.
"""

import json
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.job import secret_refs
from bootstrapper._shared.job.inline_drivers import carried_drivers
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.portable import actions_of, check_portable
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.job.yaml_loader import in_file
from bootstrapper._shared.protocol.attempt import new_run_id
from bootstrapper._shared.protocol.checkpoint import apply_events, for_next_action
from bootstrapper._shared.protocol.events import Event, Finished
from bootstrapper._shared.protocol.order import Checkpoint, Handover, SecretValue, Work
from bootstrapper._shared.protocol.portable import FORMAT, Grant, PortableOrder, decode_grant
from bootstrapper._shared.protocol.result import SUCCESS, outcome_of
from bootstrapper._shared.protocol.signals import Receipt, Signal
from bootstrapper._shared.secrets.store import from_barbican_payload, unavailable
from bootstrapper._worker.exchanges import http_client
from bootstrapper._worker.exchanges.keystone import KeystoneClient

_REAPING_SECONDS = 120


class _StoredState(Struct, frozen=True):
    format: int = FORMAT
    created: bool = False
    memory: Checkpoint = Checkpoint()
    outputs: dict[str, Any] = {}


class PortableJob:
    """It is the run's signal channel: it gathers the events, and tells Heat the result."""

    def __init__(self, order: PortableOrder) -> None:
        self._order = order
        self._handle = json.loads(order.memory)
        self._mistake: Failure | None = None
        try:
            self._grant = decode_grant(order.credential)
        except Failure as failure:
            self._grant, self._mistake = Grant({}, {}), failure
        self._trust = {key: value for key, value in self._grant.options.items() if key in ("ca", "insecure")}
        self._heat = KeystoneClient({**self._handle, **self._trust})
        self._run = new_run_id()
        self._state = _StoredState()
        self._work = Work("", Action.CREATE)
        self._events: dict[int, Event] = {}

    def claim(self) -> bool:
        """False if another worker has had this run: Heat brings one back at every update of the stack."""
        stored = {key: entry["data"] for key, entry in self._put(self._order.memory_arn, "hello").items()}
        claim = stored.get("claim") or {}
        if claim.get("result") == self._order.result_arn and claim.get("run") != self._run:
            return False
        self._put(self._order.memory_arn, "claim", {"result": self._order.result_arn, "run": self._run})
        self._state = msgspec.convert(stored.get("kept") or {}, _StoredState)
        return True

    def work(self, deadline: Deadline) -> tuple[Work, Handover] | None:
        """None if this action is not among those wanted."""
        order = self._order
        action = Action.UPDATE if self._state.created else Action.CREATE
        self._work = Work(order.job, action, memory=self._state.memory)
        if self._mistake:
            raise self._mistake
        if max(order.portable, self._state.format) > FORMAT:
            raise Failure(
                Kind.INCOMPATIBLE, "the worker's image is too old for this template; build a new one"
            )
        with in_file("job"):
            job = load_job(order.job, stores_inputs=True)
            check_portable(job)
            inputs = convert_inputs(job, order.input_values or {})
            resolved = secret_refs.resolve(job, inputs)
        drivers = carried_drivers(order.drivers)
        self._work = Work(
            order.job, action, inputs, resolved, drivers, memory=self._state.memory, validated=False
        )
        if action not in actions_of(job, order.actions):
            return None
        barbican = KeystoneClient(self._grant.options)
        # All are handed over, whatever store the job itself names.
        granted = {name: f"barbican:{name}" for name in resolved}
        values = {granted[name]: SecretValue(self._read(barbican, name, deadline)) for name in resolved}
        return replace(self._work, references=granted), Handover(secrets=values)

    def send(self, signal: Signal) -> Receipt:
        self._events[signal.number] = signal.event
        if isinstance(signal.event, Finished):
            self._finish(list(self._events.values()), signal.event)
        return Receipt.STORED

    def ask_to_be_deleted(self, notify: Callable[[Failure], None]) -> None:
        """Heat drops the request while the group is still in progress, so it is repeated."""

        def ask() -> None:
            http_client.request("Heat", "POST", self._order.reaper, self._trust, body={})
            raise Passing(Kind.WORKER_LOST, "waiting for Heat to delete this worker")

        Deadline.after(_REAPING_SECONDS).retry(ask, when=lambda _: True, notify=notify, first_pause=2)

    def _finish(self, events: list[Event], ending: Finished) -> None:
        result = outcome_of(events, ending)
        succeeded = result.status == SUCCESS
        memory = for_next_action(apply_events(self._state.memory, events), self._work.inputs, succeeded)
        outputs = result.outputs if succeeded and len(events) > 1 else self._state.outputs
        kept = _StoredState(FORMAT, self._state.created or succeeded, memory, outputs)
        self._put(self._order.memory_arn, "kept", msgspec.to_builtins(kept))
        data = {"run": self._run, "reason": result.reason, "steps": msgspec.to_builtins(result.steps)}
        data["withheld"] = result.withheld or {}
        reason = f"{result.error}: {result.reason}" if result.error else f"{self._work.action} is done"
        self._put(self._order.result_arn, "result", {**data, "outputs": outputs}, result.status, reason)

    def _read(self, barbican: KeystoneClient, name: str, deadline: Deadline) -> str:
        reference, url, content_type = self._grant.secrets.get(name, ("", "", ""))
        if reference != self._work.references[name]:
            raise unavailable(
                f"'credential' does not cover secret '{name}'; make one with 'bootstrapper grant'"
            )
        headers = {"Accept": content_type}
        try:
            response = deadline.retry(lambda: barbican.request("Barbican", "GET", url, headers=headers))
        except Failure as failure:
            raise unavailable(f"secret '{name}': {failure}; the grant may have expired") from None
        return response.body.decode() if name in self._grant.exact else from_barbican_payload(response.body)

    def _put(self, arn: str, name: str, data: Any = None, status: str = SUCCESS, reason: str = "") -> Any:
        """With a token, because a handle's own signed URL lasts fifteen minutes."""
        if not (urls := self._heat.public_urls("cloudformation", self._handle.get("region_name"))):
            raise Failure(Kind.INCOMPATIBLE, "the cloud has no cloudformation endpoint (heat-api-cfn)")
        # With this header, heat-api-cfn takes a token in place of a signature.
        headers = {"X-Auth-User": self._handle["user_id"]}
        body = {"id": name, "status": status, "reason": reason or name, "data": data}
        url = f"{urls[0].rstrip('/')}/waitcondition/{quote(arn, safe='/')}?ContentType=JSON"
        return self._heat.request("Heat", "PUT", url, headers=headers, body=body).json()["metadata"]
