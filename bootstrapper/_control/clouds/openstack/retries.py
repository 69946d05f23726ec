"""Repeats a request that has failed in passing, without doing anything twice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from bootstrapper._control.clouds.openstack.failures import Refused, Unavailable
from bootstrapper._shared.deadline import CLOCK, Deadline
from bootstrapper._shared.errors import Failure, Passing

T = TypeVar("T")
# Looks for what a request has made. It returns the body that the lost answer had, or None.
Find = Callable[[], Any]

_RETRY_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.25
# How long a request that nothing has answered is given to take effect, before it is sent again.
_SETTLE_SECONDS = 8


@dataclass(frozen=True)
class Found:
    """Stands for an answer that was lost."""

    body: Any
    ok = True
    status_code = 200

    def json(self) -> Any:
        return self.body


def repeat(send: Callable[[], T], when: Callable[[Unavailable], bool] = lambda _: True) -> T:
    """The time for it starts after the first failure and its Retry-After, so one failure is never final."""
    try:
        return send()
    except Unavailable as failure:
        if not when(failure):
            raise
        CLOCK.get().sleep(max(failure.retry_after, _FIRST_PAUSE_SECONDS))
    deadline = Deadline.after(_RETRY_SECONDS)

    def is_worth_it(failure: Failure) -> bool:
        if isinstance(failure, Unavailable) and not when(failure):
            return False
        return isinstance(failure, Passing) and failure.retry_after < deadline.remaining

    return deadline.retry(send, when=is_worth_it, first_pause=2 * _FIRST_PAUSE_SECONDS)


def repeat_unless_found(send: Callable[[], Any], find: Find) -> Any:
    settling: Deadline | None = None

    def once() -> Any:
        nonlocal settling
        if settling and (body := _look(find, settling)) is not None:
            return Found(body)
        try:
            return send()
        except Unavailable as failure:
            settling = Deadline.after(_SETTLE_SECONDS if failure.may_be_running else 0)
            raise
        except Refused as refusal:  # An earlier try may have landed since the look.
            if settling and refusal.status == 409 and (body := find()) is not None:
                return Found(body)
            raise

    return repeat(once)


def _look(find: Find, deadline: Deadline) -> Any:
    while (body := find()) is None and deadline.remaining:
        CLOCK.get().sleep(min(deadline.remaining, 1))
    return body
