"""Follows what a request has begun to its end. No failure here may have that request sent again."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.http.messages import Outgoing, Response
from bootstrapper._shared.drivers.http.operations import HttpRequest
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing
from bootstrapper._worker.sessions.base import Disconnect, OperationContext
from bootstrapper._worker.sessions.http import task_status
from bootstrapper._worker.sessions.http.authenticated import AuthenticatedClient, unknown_result

_STILL_OPEN = (202, 502, 504)
# These say nothing of the task, but that it cannot be read there.
_UNREADABLE = (401, 403, 404, 405, 410, 501)


class AsyncTask:
    def __init__(
        self, client: AuthenticatedClient, operation: HttpRequest, request: Outgoing, response: Response
    ) -> None:
        """`request` is the one that `response` answers, after any redirect."""
        self._client = client
        self._operation = operation
        self._accepted = response
        links = task_status.links_in(response)
        targets = [client.origin.resolve(link, request.target) for link in links]
        if request.method == "GET":
            targets.append(request.target)
        self._targets = list(dict.fromkeys(target for target in targets if target))
        # Why it cannot be followed, or nothing.
        self.obstacle = ""
        if not self._targets:
            self.obstacle = f"its task's link leads away, to {links[0]}" if links else "it names no task"

    def outcome(self, context: OperationContext, deadline: Deadline) -> Response:
        through_restart = context.disconnect is Disconnect.NONE

        def may_retry(failure: Failure) -> bool:
            return isinstance(failure, Passing) and (through_restart or failure.kind is not Kind.UNREACHABLE)

        self._client.delay(self._client.get_request(self._targets[0]), self._accepted)
        try:
            return deadline.retry(lambda: self._poll(context, deadline), when=may_retry, first_pause=0.25)
        except Failure as failure:
            if may_retry(failure) or failure.kind is Kind.TIMEOUT:
                raise Failure(Kind.TIMEOUT, f"the task did not end in time: {failure}") from None
            if isinstance(failure, Passing):
                raise ConnectionLost(failure.reason) from None
            raise (failure if failure.kind is Kind.REJECTED else unknown_result(failure)) from None

    def _poll(self, context: OperationContext, deadline: Deadline) -> Response:
        task = self._client.get_request(self._targets[0])
        answered, response = self._client.exchange(task, deadline)
        describe = self._client.describe(task, response)
        if response.status in _STILL_OPEN:
            raise Passing(Kind.TIMEOUT, describe)
        if not response.is_success and not self._is_allowed(response, context):
            if response.status >= 400 and response.status not in _UNREADABLE:
                raise Failure(Kind.REJECTED, f"the task failed: {describe}")
            # A Redfish task outlasts its monitor.
            if len(self._targets) > 1:
                del self._targets[0]
                raise Passing(Kind.TIMEOUT, describe)
            raise Failure(Kind.OUTCOME_UNKNOWN, describe)
        # A task redirects to what it has made, whose state, such as "running", is not the task's.
        is_result = answered.target.rstrip("/") != task.target.rstrip("/")
        state = "" if is_result else task_status.state_in(response)
        if task_status.has_failed(state):
            raise Failure(Kind.REJECTED, f"the task failed, in state '{state}': {describe}")
        # An `until` may be about the request's own reply, as one that waits for a 202.
        if context.until and not context.until(self._accepted.reply(changed=None)):
            if not context.until(response.reply(changed=None)):
                raise Passing(Kind.TIMEOUT, f"its reply does not satisfy 'until': {describe}")
        elif task_status.is_running(state):
            raise Passing(Kind.TIMEOUT, f"{task} shows '{state}'; if that is its end, say so with 'until'")
        return response

    def _is_allowed(self, response: Response, context: OperationContext) -> bool:
        operation = self._operation
        # The link may be that of the very thing that was to go.
        is_gone = operation.verb == "DELETE" and response.status in (404, 410)
        if is_gone and self._targets[0].partition("?")[0] == self._client.compose(operation).path:
            return True
        return response.status in operation.accept or bool(operation.follow and context.judges_status)
