"""The resource class: Heat's calls, each turned into a change of the agenda."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from heat.common import exception
from heat.engine import resource, support
from msgspec.structs import replace

from bootstrapper._control.heat import properties, schema
from bootstrapper._control.heat.executor import ActionExecutor, Pending, RunFailed
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action

_DONE = object()


class BootstrapperJob(resource.Resource):  # type: ignore[misc]
    """Configures an appliance from a short-lived worker server.

    For each action, a worker runs the job's steps for that action, signals, and is deleted.
    """

    support_status = support.SupportStatus()
    properties_schema = schema.PROPERTIES
    attributes_schema = schema.ATTRIBUTES

    requires_deferred_auth = True
    no_signal_actions = ()
    signal_needs_metadata_updates = False
    always_replace_on_check_failed = False

    _receipt: str | None = None

    def validate(self) -> None:
        super().validate()
        try:
            if text := self.properties["job"]:
                job = properties.read_job(text)
                properties.refuse_secret_inputs(job)
                properties.check_names(job, self.properties)
                # The map may be given, and empty only because it comes from another resource.
                if self.properties["secrets"] or "secrets" not in self.properties.data:
                    properties.check_stores(job, self.properties["secrets"])
        except Mistake as mistake:
            path = [self.stack.t.RESOURCES, self.name, "properties"]
            raise exception.StackValidationFailed(path=path, message=str(mistake)) from None

    def needs_replace_failed(self) -> bool:
        return False

    def _needs_update(self, *arguments: Any, **options: Any) -> bool:
        # Left to itself, Heat would call a failed resource complete if its properties are unchanged.
        return bool(super()._needs_update(*arguments, **options) or self.status == self.FAILED)

    def update(self, *arguments: Any, **options: Any) -> Any:
        self._was_unhealthy = self.state == (self.CHECK, self.FAILED)
        return super().update(*arguments, **options)

    def handle_create(self) -> Iterator[None]:
        with _as_heat_error():  # The job may have come from another resource, after the validation.
            properties.refuse_secret_inputs(properties.read_job(self.properties["job"]))
        self.resource_id_set(self.uuid)
        return self._apply(self.properties, lambda agenda, wanted: agenda.create(wanted))

    def handle_update(self, after: Any, *_: Any) -> Iterator[None]:
        properties = after.properties(self.properties_schema, self.context)
        return self._apply(
            properties, lambda agenda, wanted: agenda.update(wanted, unhealthy=self._was_unhealthy)
        )

    def handle_suspend(self) -> Iterator[None]:
        return self._perform(Action.SUSPEND)

    def handle_resume(self) -> Iterator[None]:
        return self._perform(Action.RESUME)

    def handle_delete(self) -> Iterator[None]:
        return self._perform(Action.DELETE)

    def check_create_complete(self, turns: Iterator[None]) -> bool:
        with _as_heat_error():
            return next(turns, _DONE) is _DONE

    def handle_create_cancel(self, turns: Iterator[None]) -> None:
        self._conductor(self.properties).cancel()

    check_update_complete = check_suspend_complete = check_create_complete
    check_resume_complete = check_delete_complete = check_create_complete
    handle_update_cancel = handle_suspend_cancel = handle_create_cancel
    handle_resume_cancel = handle_delete_cancel = handle_create_cancel

    def handle_signal(self, details: object = None) -> str:
        """A worker's signal, or an operator's word for a stack that cannot be updated with it."""
        conductor = self._conductor(self.properties)
        match details:
            case {"signal": str(signal)}:
                self._receipt = conductor.accept(signal).value
            case {"on_delete_failure": str(choice)} if choice in schema.ON_DELETE_FAILURE:
                conductor.let_delete_continue(choice == "continue")
                return f"on_delete_failure is now {choice}"
            case {"rerun": "from_start" | "repeat" | "skip" as choice} if conductor.choose_for_rerun(choice):
                return f"the next attempt's choice is {choice}"
            case {"cancel": str(run)}:
                conductor.stop(run)
        raise resource.NoActionRequired

    def metadata_get(self, refresh: bool = False) -> Any:
        # What Heat answers to a wait-condition call. Stored metadata cannot be set during DELETE.
        return {"bootstrapper_receipt": self._receipt} if self._receipt else super().metadata_get(refresh)

    def _resolve_attribute(self, name: str) -> Any:
        state = (conductor := self._conductor(self.properties)).state()
        if name == "result":
            return msgspec.to_builtins(state and conductor.result(state)) or {}
        if name == "rows":
            rows = enumerate(state.fleet.results.values() if state and state.fleet else [], 1)
            return msgspec.to_builtins([replace(each, row=number) for number, each in rows])
        result = state.result if state else None
        return {
            "outputs": state.outputs if state else {},
            "run": state.attempt.run if state and state.attempt else result.run if result else "",
            "reason": result.reason if result else "",
            "steps": msgspec.to_builtins(result.steps) if result else [],
            "log": state.log if state else "",
        }[name]

    def _apply(
        self, properties: Any, plan: Callable[[Pending, properties.Definition], Pending]
    ) -> Iterator[None]:
        with _as_heat_error():
            wanted, settings = properties.read_definition(properties), properties.read_settings(properties)
        return self._conductor(properties).conduct(
            settings, lambda agenda: plan(agenda, wanted), cancel=False, is_fleet=wanted.rows is not None
        )

    def _perform(self, action: Action) -> Iterator[None]:
        return self._conductor(self.properties).conduct(
            None, lambda agenda: agenda.perform(action), cancel=True
        )

    def _conductor(self, properties: Any) -> ActionExecutor:
        def secret_inputs(job: Job) -> dict[str, str]:
            """Of a stack from before they were refused. An update may owe the old job a DELETE."""
            declared = {name: each for name, each in job.inputs.items() if each.secret}
            if not declared:
                return {}
            values = (self.properties["input_values"] or {}) | (properties["input_values"] or {})
            given = {name: value for name, value in values.items() if name in declared}
            return convert_inputs(replace(job, inputs=declared), given, is_stored=True)

        return ActionExecutor(self, secret_inputs)


@contextmanager
def _as_heat_error() -> Iterator[None]:
    """Never ResourceInError, after which Heat would delete and create the resource by itself."""
    try:
        yield
    except RunFailed as failure:
        raise exception.Error(str(failure)) from None
    except Failure as failure:
        raise exception.Error(f"{failure.kind}: {failure}") from None


def resource_mapping() -> dict[str, type]:
    return {"Bootstrapper::Job": BootstrapperJob}
