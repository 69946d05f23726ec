"""The one deadline that every wait draws from."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from bootstrapper._errors import Failure, Passing

T = TypeVar("T")

# An attempt with less time than this would fail for want of time, and hide the real cause.
_LAST_CHANCE = 0.25


@dataclass(frozen=True)
class Deadline:
    at: float

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    @property
    def remaining(self) -> float:
        return max(0.0, self.at - time.monotonic())

    def within(self, seconds: float | None) -> "Deadline":
        return self if seconds is None else Deadline(min(self.at, time.monotonic() + seconds))

    def retry(
        self,
        attempt: Callable[[], T],
        *,
        when: Callable[[Failure], bool] = lambda failure: isinstance(failure, Passing),
        tell: Callable[[Failure], None] = lambda _: None,
        first_pause: float = 0.1,
        longest_pause: float = 3,
    ) -> T:
        """Try until `attempt` returns, `when` declines its failure, or time is up; then raise it."""
        growing = wait_exponential(multiplier=first_pause, max=longest_pause)

        def before_sleep(state: RetryCallState) -> None:
            if state.outcome and isinstance(failure := state.outcome.exception(), Failure):
                tell(failure)

        return Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, Failure) and when(error)),
            wait=lambda state: min(growing(state), max(0.0, self.remaining - _LAST_CHANCE)),
            stop=lambda _: self.remaining <= _LAST_CHANCE,
            before_sleep=before_sleep,
            reraise=True,
        )(attempt)
