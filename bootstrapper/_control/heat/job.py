"""`Bootstrapper::Job`: Heat's calls, each turned into a change to its queue of actions."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

import msgspec
from heat.common import exception
from heat.engine import resource, support
from msgspec.structs import replace

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.heat import properties, schema, validation
from bootstrapper._control.heat.clients import cloud_of
from bootstrapper._control.heat.engine import HeatEngine
from bootstrapper._control.heat.executor import ActionExecutor, RunFailed
from bootstrapper._control.heat.placement_check import fall_back, refuse_unusable
from bootstrapper._control.heat.storage import Storage
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.values import Action

_DONE = object()
_WAYS_TO_DELETE = (
    "Mend that and delete the stack again. To go without the job's DELETE, "
    'first signal the resource with {"on_delete_failure": "continue"}'
)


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

    # What Heat is to answer to the worker's call.
    _answer: dict[str, Any] | None = None

    def validate(self) -> None:
        super().validate()
        try:
            self._check_properties()
        except Failure as failure:
            path = [self.stack.t.RESOURCES, self.name, "properties"]
            raise exception.StackValidationFailed(
                error="Property error", path=path, message=str(failure)
            ) from None

    def needs_replace_failed(self) -> bool:
        return False

    def _needs_update(self, *arguments: Any, **options: Any) -> bool:
        # Left to itself, Heat would call a failed resource complete if its properties are unchanged.
        if super()._needs_update(*arguments, **options) or self.status == self.FAILED:
            return True
        with _as_heat_error():
            return self._executor(self.properties).has_handed_over()

    def update(self, *arguments: Any, **options: Any) -> Any:
        self._was_unhealthy = self.state == (self.CHECK, self.FAILED)
        return super().update(*arguments, **options)

    def handle_create(self) -> Iterator[None]:
        with _as_heat_error():  # The job may have come from another resource, after the validation.
            given = self._as_job(self.properties)
            properties.refuse_secret_inputs(properties.read_job(given["job"]))
        self.resource_id_set(self.uuid)
        return self._apply(given, unhealthy=False)

    def handle_update(self, after: Any, *_: Any) -> Iterator[None]:
        with _as_heat_error():
            given = self._as_job(after.properties(self.properties_schema, self.context))
        return self._apply(given, unhealthy=self._was_unhealthy)

    def handle_suspend(self) -> Iterator[None]:
        return self._perform(Action.SUSPEND)

    def handle_resume(self) -> Iterator[None]:
        return self._perform(Action.RESUME)

    def handle_delete(self) -> Iterator[None]:
        with _as_heat_error():
            # Heat's properties are those of the last operation that succeeded, or else of the create.
            fall_back(self._storage(), lambda: properties.read_placement(self.properties), self._cloud)
        return self._perform(Action.DELETE)

    def handle_check(self) -> Iterator[None]:
        return self._executor(self.properties).check()

    def check_create_complete(self, task: Iterator[None]) -> bool:
        with _as_heat_error():
            return next(task, _DONE) is _DONE

    def check_delete_complete(self, task: Iterator[None]) -> bool:
        try:
            return self.check_create_complete(task)
        except exception.Error as error:
            if not str(error).startswith(Kind.LAUNCH_FAILED):
                raise
            # Heat refuses to update the stack from now on, so its properties cannot be corrected.
            raise exception.Error(f"{error}. {_WAYS_TO_DELETE}") from None

    def handle_create_cancel(self, task: Iterator[None]) -> None:
        self._executor(self.properties).cancel()

    check_update_complete = check_suspend_complete = check_check_complete = check_create_complete
    check_resume_complete = check_create_complete
    handle_update_cancel = handle_suspend_cancel = handle_check_cancel = handle_create_cancel
    handle_resume_cancel = handle_delete_cancel = handle_create_cancel

    def handle_signal(self, details: object = None) -> str:
        """A worker's signal, or an operator's word for a stack that cannot be updated with it."""
        executor = self._executor(self.properties)
        match details:
            case {"signal": str(signal)}:
                self._answer = {"bootstrapper_receipt": executor.accept(signal).value}
            case {"turn": str(request)}:
                self._answer = {"bootstrapper_turn": msgspec.to_builtins(executor.take_turn(request))}
            case {"on_delete_failure": str(choice)} if choice in schema.ON_DELETE_FAILURE:
                executor.let_delete_continue(choice == "continue")
                return f"on_delete_failure is now {choice}"
            case {"rerun": "from_start" | "repeat" | "skip" as choice} if executor.choose_for_rerun(choice):
                return f"the next attempt's choice is {choice}"
            case {"cancel": str(run)}:
                executor.stop(run)
        raise resource.NoActionRequired

    def metadata_get(self, refresh: bool = False) -> Any:
        # What Heat answers to a wait-condition call. Stored metadata cannot be set during DELETE.
        return self._answer or super().metadata_get(refresh)

    def _resolve_attribute(self, name: str) -> Any:
        executor = self._executor(self.properties)
        state = executor.state()
        if name == "result":
            return msgspec.to_builtins(state and executor.result(state)) or {}
        if name == "rows":
            rows = state.fleet.results.values() if state and state.fleet else []
            return msgspec.to_builtins([replace(each, row=number) for number, each in enumerate(rows, 1)])
        values: dict[str, Any] = {"outputs": {}, "run": "", "reason": "", "steps": [], "log": ""}
        if state:
            values |= {"outputs": state.outputs, "log": state.log}
            if result := state.result:
                values |= {"run": result.run, "reason": result.reason, "steps": result.steps}
            if state.attempt:
                values["run"] = state.attempt.run
        return msgspec.to_builtins(values[name])

    def _check_properties(self) -> None:
        validation.validate(self)

    def _as_job(self, given: Any) -> Mapping[str, Any]:
        """The resource's properties, as those of a Job."""
        return cast(Mapping[str, Any], given)

    def _apply(self, given: Any, *, unhealthy: bool) -> Iterator[None]:
        with _as_heat_error():
            wanted = properties.read_definition(given)
            settings = properties.read_settings(given)
            refuse_unusable(self._storage(), settings, self._cloud)
        return self._executor(given).apply(wanted, settings, unhealthy=unhealthy)

    def _perform(self, action: Action) -> Iterator[None]:
        return self._executor(self.properties).perform(action)

    def _executor(self, given: Any) -> ActionExecutor:
        return ActionExecutor(self, HeatEngine(self, given))

    def _storage(self) -> Storage:
        storage = Storage(self)
        storage.refresh()
        return storage

    def _cloud(self) -> Cloud:
        return cloud_of(self.stack.stored_context())


@contextmanager
def _as_heat_error() -> Iterator[None]:
    """Never ResourceInError, after which Heat would delete and create the resource by itself."""
    try:
        yield
    except RunFailed as failure:
        raise exception.Error(str(failure)) from None
    except Failure as failure:
        raise exception.Error(f"{failure.kind}: {failure}") from None
