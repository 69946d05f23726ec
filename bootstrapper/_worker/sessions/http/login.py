"""Basic and bearer credentials, and logging in for a token or a cookie."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.http.messages import Outgoing, Response
from bootstrapper._shared.drivers.http.operations import HttpRequest, check_headers
from bootstrapper._shared.drivers.http.selectors import parsed
from bootstrapper._shared.drivers.render import as_json
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Mistake, Passing
from bootstrapper._shared.job.values import CONTROL, to_text
from bootstrapper._shared.rendering.render import Piece
from bootstrapper._worker.sessions.http.client import HttpClient

_NAMES = re.compile(r"<(username|password|new_password|basic|token|location|options\.\w+)>")
_LOGOUT_SECONDS = 2
# A shorter cookie is more likely a setting, such as a language, than a secret.
_SHORTEST_SECRET_COOKIE = 16


class PasswordExpired(Failure):
    """The appliance takes the password only for setting a new one."""


class HttpLogin:
    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self._link = client.link
        self._auth = client.api.auth
        self._token = client.link.target.token or None
        self._location: str | None = None
        self.is_logged_in = False
        self.has_request = self._auth.login is not None and not self._token
        self._uses_password = self._link.password is not None and not self._token
        self.is_basic = self._uses_password and not self.has_request

    def credentials(self) -> dict[str, str]:
        if self._token:
            return self._headers(self._auth.headers)
        if self.is_basic:
            return self._headers({"Authorization": "Basic <basic>"})
        return {}

    def log_in(self, deadline: Deadline) -> None:
        if not (self._auth.login and self.has_request):
            return
        self.is_logged_in, self._token = False, None
        request = self._composed(self._auth.login)
        response = self._client.send(request, {}, deadline, private=True)
        self.check(request, response, refusals=(400, 401, 403, 422))
        # A form's login answers with a redirect to the first page.
        if not (response.is_success or (response.status in (302, 303) and not self._auth.token)):
            raise self.not_ready(request, response)
        for value in self._client.cookies.values():
            if len(value) >= _SHORTEST_SECRET_COOKIE:
                self._link.appliance.add_secret(value)
        self._token = self._token_in(request, response)
        self._location = response.header("location") or None
        self.is_logged_in = True

    def check(self, request: Outgoing, response: Response, *, refusals: tuple[int, ...] = (401, 403)) -> None:
        expired = self._auth.expired
        if expired and response.status >= 400 and re.search(expired.when, response.text):
            advice = "give the present one as 'factory_password', and a new 'password'"
            raise PasswordExpired(Kind.LOGIN_REFUSED, f"it demands a new password; {advice}")
        if response.status in refusals:
            raise self.refusal(request, response)

    def refusal(self, request: Outgoing, response: Response) -> LoginRefused:
        reason = "it wants a 'username' and 'password', or a 'token'"
        if self._uses_password or self._token:
            reason = f"the {'password' if self._uses_password else 'token'} was refused"
        return LoginRefused(f"{reason}: {self._client.describe(request, response)}")

    def not_ready(self, request: Outgoing, response: Response) -> Failure:
        reason = f"it is not ready: {self._client.describe(request, response)}"
        if location := response.header("location"):
            reason += f", a redirect to {location}"
        return Passing(Kind.UNREACHABLE, reason)

    def change_password(self, deadline: Deadline) -> None:
        assert self._auth.expired
        request = self._composed(self._auth.expired)
        credentials = self.credentials()
        # If no reply comes, the next login must try the new password first.
        self._link.changed_password = True
        response = self._client.send(request, credentials, deadline, private=True)
        self._link.changed_password = response.is_success
        if response.status == 404 or response.status > 500:
            raise self.not_ready(request, response)
        if not response.is_success:
            reason = f"it did not take the new password: {self._client.describe(request, response)}"
            raise Failure(Kind.REJECTED, reason)

    def log_out(self) -> None:
        """Appliances allow few sessions, and keep a forgotten one for long."""
        was_logged_in, self.is_logged_in = self.is_logged_in, False
        if was_logged_in and self._auth.logout:
            with suppress(Failure):
                request = self._composed(self._auth.logout)
                deadline = Deadline.after(_LOGOUT_SECONDS)
                self._client.send_once(request, self.credentials(), deadline, private=True)

    def _token_in(self, request: Outgoing, response: Response) -> str | None:
        if (selector := self._auth.token) is None:
            return None
        if token := selector.find(response).strip():
            self._link.appliance.add_secret(token)
            if CONTROL.search(token):
                raise Failure(Kind.INCOMPATIBLE, "its token holds a control character, so it cannot be sent")
            return token
        # Its words are not quoted: they may hold the token, somewhere else.
        reason = f"{request} got {response.status}, but no token at '{selector}'"
        if selector.json and parsed(response) is None:
            raise Passing(Kind.UNREACHABLE, f"it is not ready: {reason}")
        raise LoginRefused(reason)

    def _composed(self, written: HttpRequest) -> Outgoing:
        def in_path(text: str) -> str:
            return text if written.path == "<location>" else quote(text, safe="")

        def in_body(body: str) -> str:
            pieces = [Piece(part) for part in _NAMES.split(body)]
            pieces[1::2] = [Piece(self._value(name.text), is_value=True) for name in pieces[1::2]]
            return self._client.api.quote(pieces)

        filled = replace(
            written,
            path=self._filled(written.path, in_path),
            query=self._filled(written.query),
            headers=self._headers(written.headers),
            json=self._filled(as_json(written.json)),
            form=self._filled(written.form),
            body=written.body and in_body(written.body),
        )
        return self._client.compose(filled)

    def _headers(self, written: dict[str, str]) -> dict[str, str]:
        headers: dict[str, str] = self._filled(written)
        check_headers(headers)
        return headers

    def _filled(self, tree: Any, escape: Callable[[str], str] = str) -> Any:
        if isinstance(tree, dict):
            return {key: self._filled(value) for key, value in tree.items()}
        if isinstance(tree, list | tuple):
            return [self._filled(member) for member in tree]
        if isinstance(tree, str):
            return _NAMES.sub(lambda found: escape(self._value(found[1])), tree)
        return tree

    def _value(self, name: str) -> str:
        link = self._link
        if name == "basic":
            if ":" in (username := self._value("username")):
                raise Mistake("basic authentication cannot send a 'username' that holds a colon")
            return base64.b64encode(f"{username}:{self._value('password')}".encode()).decode()
        known = {
            "username": link.target.username,
            "password": link.password_in_force,
            "new_password": link.target.password,
            "token": self._token,
            "location": self._location,
        }
        value = known[name] if name in known else getattr(link.options, name.removeprefix("options."), None)
        if value is None:
            raise Mistake(f"logging in needs the appliance's '{name}'")
        return to_text(value)
