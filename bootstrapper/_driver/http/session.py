"""A session with an HTTP API that is ready, and has taken the credentials."""

import re
from contextlib import ExitStack

from msgspec.structs import replace

from bootstrapper._deadline import Deadline
from bootstrapper._driver.contract import BadStatus, NotSent, Operation, Parting, Reply, Session, Turn
from bootstrapper._driver.http.client import Client
from bootstrapper._driver.http.conversation import Conversation
from bootstrapper._driver.http.difference import can_tell, difference
from bootstrapper._driver.http.login import Login, PasswordExpired
from bootstrapper._driver.http.messages import Outgoing, Response
from bootstrapper._driver.http.operations import Request
from bootstrapper._driver.link import Link
from bootstrapper._driver.preparing import as_json
from bootstrapper._errors import Failure, Kind, Passing
from bootstrapper._transport.contract import ConnectionLost, LoginRefused

# An appliance that changes its address may never answer from the old one.
_MOVING_SECONDS = 10
_LOOK_SECONDS = 5


class HttpSession(Session):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self._client = Client(link)
        self._login = Login(self._client)
        self._talk = Conversation(self._client, self._login)
        ready = self._client.api.ready
        self._ready = ready and replace(ready, json=as_json(ready.json))
        # The step and request that began a task, and the task. `until` polls it, and begins no other.
        self._begun: tuple[str, Request, Outgoing] | None = None

    def open(self, deadline: Deadline) -> None:
        try:
            self._enter(deadline)
        except PasswordExpired as expired:
            if not self.link.is_fallback:
                raise (LoginRefused(expired.reason) if self.link.candidates > 1 else expired) from None
            self._login.change_password(deadline)
            self._enter(deadline)

    def perform(self, operation: Operation, turn: Turn) -> Reply:
        assert isinstance(operation, Request)
        if turn.parting is Parting.STAYS:
            return self._perform(operation, turn, turn.deadline)
        moves, deadline = turn.parting is Parting.MOVES, turn.deadline
        limit = deadline.within(min(_MOVING_SECONDS, deadline.remaining / 2) if moves else None)
        try:
            reply = self._perform(operation, turn, limit)
        except Failure as failure:
            if not (isinstance(failure, ConnectionLost) or (moves and failure.kind is Kind.TIMEOUT)):
                raise
            reply = Reply()
        if moves:
            self._login.forget()
        else:
            self._wait_until_down(deadline)
        return reply

    def preview(self, operation: Operation, turn: Turn) -> list[str] | None:
        assert isinstance(operation, Request)
        if operation.only_reads or not can_tell(operation):
            return [] if operation.only_reads else None
        look = Request(path=operation.path, query=operation.query, headers=operation.headers)
        return difference(operation, self._ask(look, self._client.compose(look), turn.deadline))

    def close(self) -> None:
        self._login.leave()
        self._client.wire.close()

    def _enter(self, deadline: Deadline) -> None:
        client, login = self._client, self._login
        if login.is_basic and self.link.password_in_force in client.learned.refused:
            raise LoginRefused("the password was refused")
        if not (login.has_request or client.api.ready):
            client.wire.connect(deadline)
        login.enter(deadline)
        if not self.link.proving:
            self._check_ready(deadline)
        elif login.is_basic:
            self._prove(deadline)

    def _prove(self, deadline: Deadline) -> None:
        """Only a path that is closed without a password says anything about one."""
        client = self._client
        paths = [Request(path=path) for path in client.learned.paths.values()]
        for each in [*filter(None, [self._ready]), *paths, Request(path="/")]:
            request = client.compose(each)
            if client.send(request, {}, deadline).status in (401, 403):
                self._login.check(request, self._talk.ask(request, deadline), refusals=(401,))
                return
        reason = "the password cannot be proved; name a path that asks for it in the option 'ready'"
        raise Failure(Kind.INCOMPATIBLE, reason)

    def _check_ready(self, deadline: Deadline, *, waits: bool = True) -> None:
        if not (ready := self._ready):
            return
        request = self._client.compose(ready)
        response = self._talk.ask(
            request, deadline, ready.accept if waits else (*ready.accept, *range(400, 600))
        )
        if response.status not in ready.accept:
            self._login.check(request, response)
            if not response.is_success:
                raise self._login.not_ready(request, response)
        for pattern in ready.expect:
            if not re.search(pattern, response.text):
                raise Passing(Kind.UNREACHABLE, f"it is not ready: {request} does not show `{pattern}`")

    def _wait_until_down(self, deadline: Deadline) -> None:
        """Its web server may stay up while the service behind it restarts."""
        still_up = Failure(Kind.TIMEOUT, "the appliance never went down, though the step says 'reconnect'")

        def look() -> None:
            limit = Deadline.after(_LOOK_SECONDS)
            try:
                self._client.wire.connect(limit)
                self._check_ready(limit, waits=False)
            except Failure:
                return
            raise still_up

        deadline.retry(look, when=lambda failure: failure is still_up, longest_pause=0.5)
        self._login.forget()

    def _perform(self, operation: Request, turn: Turn, deadline: Deadline) -> Reply:
        learned, request = self._client.learned, self._client.compose(operation)
        begun, self._begun = self._begun, None
        task = begun[2] if begun and begun[:2] == (turn.step, operation) else None
        was_cut, learned.unanswered = learned.unanswered == operation, None
        if task is None:
            try:
                response = self._ask(operation, request, deadline)
            except ConnectionLost:
                learned.unanswered = operation
                raise
            if operation.follow and response.status == 202:
                task = self._talk.task_of(request, response)
        if task:
            request = task
            response = self._talk.outcome(task, deadline, through_restart=turn.parting is Parting.STAYS)
            self._begun = (turn.step, operation, task)
        elif response.status == 202:
            turn.effect.note = "it was accepted, and not waited for"
        is_gone = was_cut and request.method == "DELETE" and response.status == 404
        if not (response.is_success or response.status in operation.accept or turn.judges_status or is_gone):
            self._begun = None
            failure = self._rejection(request, response)
            # `until` waits out a bad status, which here would begin the task again.
            raise Failure(failure.kind, f"the task failed: {failure}") if task else failure
        return response.reply(changed=False if operation.only_reads else None)

    def _ask(self, operation: Request, request: Outgoing, deadline: Deadline) -> Response:
        response, learned = self._talk.ask(request, deadline, operation.accept), self._client.learned
        is_refused = response.status == 401 and 401 not in operation.accept
        learned.paths["refused" if is_refused else "taken"] = request.path
        if is_refused and self._login.is_basic:
            learned.refused.add(self.link.password_in_force)
            if len(learned.refused) < self.link.candidates:
                # A new session has the next password.
                raise NotSent(self._login.refusal(request, response).reason)
        learned.refused.clear()
        return response

    def _rejection(self, request: Outgoing, response: Response) -> Failure:
        if response.status == 401:
            return self._login.refusal(request, response)
        if response.status < 400 and (location := response.header("location")):
            if self._client.origin.resolve(location, request.target) is None:
                why = f"it leads away from {self._client.origin}"
            else:
                why = (
                    "there are too many" if request.only_reads else "correct the path, or 'accept' the status"
                )
            return BadStatus(
                f"{request} got {response.status}, a redirect to {location} that is not followed: {why}"
            )
        return BadStatus(self._client.described(request, response))


def open_session(link: Link, deadline: Deadline) -> Session:
    session = HttpSession(link)
    with ExitStack() as on_failure:
        on_failure.callback(session.close)
        session.open(deadline)
        on_failure.pop_all()
    return session
