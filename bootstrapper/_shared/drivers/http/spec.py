"""The driver.yaml of an HTTP API, and the appliance's `options`, which say the same things."""

from typing import Annotated

from msgspec import field

from bootstrapper._shared.drivers import spec
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.http.bodies import for_body
from bootstrapper._shared.drivers.http.operations import EnsureObject, HttpRequest, Methods, check_headers
from bootstrapper._shared.drivers.http.selectors import Selector
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import Model, under
from bootstrapper._shared.job.model import doc
from bootstrapper._shared.job.values import Pattern
from bootstrapper._shared.rendering.render import Piece
from bootstrapper._shared.rendering.target import Target
from bootstrapper._shared.rendering.template_text import is_template


class Ready(HttpRequest, frozen=True, kw_only=True):
    """The appliance is ready once this succeeds, and its reply shows all of `expect`."""

    expect: tuple[Pattern, ...] = ()


class Expired(HttpRequest, frozen=True, kw_only=True):
    """Changes a password that the appliance will not take until it is changed."""

    when: Annotated[Pattern, doc("What the refusal says.")]


class Auth(Model, frozen=True, kw_only=True):
    login: HttpRequest | None = None
    token: Annotated[Selector | None, doc("Where the login's reply has it. Without it, cookies do.")] = None
    headers: dict[str, str] = field(default_factory=lambda: {"Authorization": "Bearer <token>"})
    logout: HttpRequest | None = None
    expired: Expired | None = None


class HttpOptions(Model, frozen=True, kw_only=True):
    """Each replaces the driver's, but `headers` are added to them."""

    auth: Auth | None = None
    headers: dict[str, str] = {}
    ready: Ready | None = None
    busy: Annotated[tuple[Pattern, ...] | None, doc("Statuses, or what an error says.")] = None
    gave_up: Annotated[tuple[Pattern, ...] | None, doc("The same, for a request that may go on.")] = None
    error: Annotated[tuple[Selector, ...] | None, doc("Where an error's message is.")] = None
    ensure: Methods | None = None

    def __post_init__(self) -> None:
        _check(self.auth or Auth(), self.headers, self.ready)


class Spec(spec.Spec, frozen=True, kw_only=True):
    ports = {"https": 443, "http": 80}
    options = HttpOptions

    auth: Auth = Auth()
    headers: dict[str, str] = {}
    ready: Ready | None = None
    busy: tuple[Pattern, ...] = ("429", "503")
    gave_up: tuple[Pattern, ...] = ()
    error: tuple[Selector, ...] = ()
    ensure: Methods = Methods()

    def operations(self) -> dict[str, type[Operation]]:
        return {"request": HttpRequest, "ensure": EnsureObject}

    def abilities(self) -> list[str]:
        able = {"readiness check": self.ready, "forced password change": self.auth.expired}
        return [name for name, declared in able.items() if declared]

    def check(self) -> None:
        super().check()
        _check(self.auth, self.headers, self.ready)

    def check_target(self, target: Target, transport: str) -> None:
        if transport == "http" and (target.ca_cert or target.host_key):
            raise Mistake("transport 'http' has no certificate to check by 'ca_cert' or 'host_key'")

    def check_read(self, operation: Operation) -> None:
        if isinstance(operation, HttpRequest) and not (operation.only_reads or is_template(operation.method)):
            reason = f"'unless' must only read; if this {operation.verb} does, say 'read_only: true'"
            raise Mistake(reason, operation.method)

    def is_idempotent(self, operation: Operation) -> bool:
        return operation.is_idempotent if isinstance(operation, HttpRequest) else operation.idempotent

    def only_reads(self, operation: Operation) -> bool:
        return isinstance(operation, HttpRequest) and operation.only_reads

    def quote(self, pieces: list[Piece]) -> str:
        return for_body(pieces)


def _check(auth: Auth, headers: dict[str, str], ready: Ready | None) -> None:
    check_headers(headers)
    check_headers(auth.headers)
    if (auth.token or auth.logout) and not auth.login:
        raise Mistake("in 'auth', 'token' and 'logout' need a 'login'")
    requests = {"login": auth.login, "logout": auth.logout, "expired": auth.expired, "ready": ready}
    for name, request in requests.items():
        with under(name):
            if request:
                request.check()
    if ready and not ready.only_reads:
        raise Mistake("'ready' is sent again and again, so it must only read; see 'read_only'", ready.method)
