"""Turns a cloud's errors into ours, which say whether another try may do better."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bootstrapper._shared.deadline import retry_after
from bootstrapper._shared.errors import Failure, Kind, Passing

# A gateway says these when it has given up on a service, which may still be at work.
_NO_ANSWER = (502, 504)


class Refused(Failure):
    def __init__(self, reason: str, status: int) -> None:
        super().__init__(Kind.LAUNCH_FAILED, reason)
        self.status = status


class BarbicanForbidden(Failure):
    """The user may neither list secrets nor store one."""

    def __init__(self, purpose: str, roles: list[str]) -> None:
        lacking = " or ".join(f"'{role}'" for role in ("creator", "member") if role not in roles)
        advice = "ask the cloud's operator which role may store secrets"
        if lacking:
            advice = f"ask for the role {lacking} in the project (up to 2026.1 it wants 'creator')"
        refusal = f"Barbican's policy refuses the roles {', '.join(sorted(roles))}"
        super().__init__(Kind.LAUNCH_FAILED, f"cannot {purpose}: {refusal}; {advice}")


class NotInCatalog(Failure):
    def __init__(self, reason: str) -> None:
        super().__init__(Kind.LAUNCH_FAILED, reason)


class Unavailable(Passing):
    """`status` is None if nothing answered."""

    def __init__(self, reason: str, response: Any = None) -> None:
        super().__init__(Kind.LAUNCH_FAILED, reason)
        self.status: int | None = None
        if response is not None:
            self.status = response.status_code
            self.retry_after = retry_after(response.headers)

    @property
    def may_be_running(self) -> bool:
        return self.status is None or self.status in _NO_ANSWER


def failure_of(response: Any, purpose: str) -> Failure:
    reason, status = f"cannot {purpose}: {_error_message(response)}", response.status_code
    return Unavailable(reason, response) if _is_passing(status) else Refused(reason, status)


@contextmanager
def explained(purpose: str) -> Iterator[None]:
    """For what keystoneauth raises."""
    from keystoneauth1 import exceptions

    try:
        yield
    except (exceptions.ClientException, OSError) as error:
        reason = f"cannot {purpose}: {error}"
        # The library reports a Keystone that is down as a failure to find its versions.
        cause = error.__context__ if isinstance(error, exceptions.DiscoveryFailure) else error
        if isinstance(cause, exceptions.HttpError) and not _is_passing(cause.http_status):
            raise Refused(reason, cause.http_status) from None
        if isinstance(cause, exceptions.HttpError | exceptions.ConnectionError):
            raise Unavailable(reason, getattr(cause, "response", None)) from None
        raise Failure(Kind.LAUNCH_FAILED, reason) from None


def _is_passing(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _error_message(response: Any) -> str:
    """Each service has its own shape of error."""
    try:
        body = response.json()
    except ValueError:
        body = {}
    if isinstance(body, dict):
        for part in (body, *body.values()):
            if isinstance(part, dict) and (part.get("message") or part.get("description")):
                return str(part.get("message") or part["description"])
    return f"{response.status_code} {response.reason}"
