"""Requests as a user who is logged in: a token that runs out, redirects, and a task to wait for."""

from dataclasses import replace

from bootstrapper._deadline import Deadline
from bootstrapper._driver.contract import NotSent
from bootstrapper._driver.http.client import Client
from bootstrapper._driver.http.login import Login
from bootstrapper._driver.http.messages import Outgoing, Response
from bootstrapper._driver.http.operations import Request
from bootstrapper._errors import Failure, Kind, Passing
from bootstrapper._transport.contract import ConnectionLost, LoginRefused

_MOST_REDIRECTS = 10


class Conversation:
    def __init__(self, client: Client, login: Login) -> None:
        self._client = client
        self._login = login

    def ask(self, request: Outgoing, deadline: Deadline, accept: tuple[int, ...] = ()) -> Response:
        """A redirect that may not be followed is given as it came."""
        has_acted = False
        for _ in range(_MOST_REDIRECTS):
            try:
                response = self._as_user(request, deadline, accept)
            except Failure as failure:
                if has_acted:
                    raise _unknown(failure) from None
                raise
            if response.status in accept or not (onward := self._redirected(request, response)):
                break
            has_acted = has_acted or onward.only_reads != request.only_reads
            request = onward
        if has_acted and response.status == 401:
            raise _unknown(self._login.refusal(request, response))
        return response

    def task_of(self, request: Outgoing, response: Response) -> Outgoing:
        location = response.header("location")
        if not (location and (target := self._client.origin.resolve(location, request.target))):
            why = f"its Location leads away, to {location}" if location else "has no Location to follow"
            raise Failure(Kind.OUTCOME_UNKNOWN, f"{request} was accepted, but {why}")
        task = self._reading(target)
        self._client.delay(task, response)
        return task

    def outcome(self, task: Outgoing, deadline: Deadline, *, through_restart: bool) -> Response:
        """No failure of it may have the request that began the task sent again."""

        def look() -> Response:
            response = self.ask(task, deadline)
            if response.status in (202, 502, 504):
                raise Passing(Kind.TIMEOUT, self._client.described(task, response))
            if response.status == 401:
                raise self._login.refusal(task, response)
            return response

        def passes(failure: Failure) -> bool:
            return isinstance(failure, Passing) and (through_restart or failure.kind is not Kind.UNREACHABLE)

        try:
            return deadline.retry(look, when=passes, first_pause=0.25)
        except Failure as failure:
            if passes(failure) or failure.kind is Kind.TIMEOUT:
                raise Failure(Kind.TIMEOUT, f"the task did not end in time: {failure}") from None
            raise (
                ConnectionLost(failure.reason) if isinstance(failure, Passing) else _unknown(failure)
            ) from None

    def _as_user(self, request: Outgoing, deadline: Deadline, accept: tuple[int, ...]) -> Response:
        response = self._client.send(request, self._login.credentials(), deadline, accept=accept)
        if response.status != 401 or 401 in accept or not self._login.has_request:
            return response
        try:
            self._login.enter(deadline)
        except (Passing, LoginRefused) as failure:
            if failure.kind is Kind.BUSY:
                raise
            # A new session waits for the appliance, and tries its other passwords.
            raise NotSent(failure.reason) from None
        return self._client.send(request, self._login.credentials(), deadline, accept=accept)

    def _redirected(self, request: Outgoing, response: Response) -> Outgoing | None:
        # After a 301 or 302, nobody can tell whether a change was made or is still to be sent.
        followed = (301, 302, 303, 307, 308) if request.only_reads else (303, 307, 308)
        if response.status not in followed or not (location := response.header("location")):
            return None
        if (target := self._client.origin.resolve(location, request.target)) is None:
            return None
        return self._reading(target) if response.status == 303 else replace(request, target=target)

    def _reading(self, target: str) -> Outgoing:
        return replace(self._client.compose(Request(path="/")), target=target)


def _unknown(failure: Failure) -> Failure:
    return Failure(Kind.OUTCOME_UNKNOWN, f"it was accepted, but its result could not be read: {failure}")
