"""The one deadline that every wait draws from."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Thread
from typing import Any, Protocol, TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_exponential

from bootstrapper._shared.errors import Failure, Kind, Passing

T = TypeVar("T")

# An attempt with less time than this would fail for want of time, and hide the real cause.
_LAST_CHANCE = 0.25
# Rate limits are counted by the minute at most. A longer wait would keep a worker, or a thread of Heat's.
_LONGEST_RETRY_AFTER = 60.0


class Clock(Protocol):
    def monotonic(self) -> float: ...

    def sleep(self, seconds: float, /) -> None: ...


# A replay has a clock of its own, on which a wait takes no time.
CLOCK: ContextVar[Clock] = ContextVar("clock", default=time)


@dataclass(frozen=True)
class Deadline:
    at: float

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(CLOCK.get().monotonic() + seconds)

    @property
    def remaining(self) -> float:
        return max(0.0, self.at - CLOCK.get().monotonic())

    def within(self, seconds: float | None) -> "Deadline":
        return self if seconds is None else Deadline(min(self.at, CLOCK.get().monotonic() + seconds))

    def call(self, function: Callable[[], T]) -> T:
        """For a call that takes no timeout, such as a name's lookup. Raises TimeoutError, and lets it run."""
        outcome: list[T | Exception] = []

        def work() -> None:
            try:
                outcome.append(function())
            except Exception as error:
                outcome.append(error)

        thread = Thread(target=work, daemon=True)
        thread.start()
        thread.join(self.remaining)
        if not outcome:
            raise TimeoutError
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def retry(
        self,
        attempt: Callable[[], T],
        *,
        when: Callable[[Failure], bool] = lambda failure: isinstance(failure, Passing),
        notify: Callable[[Failure], None] = lambda _: None,
        first_pause: float = 0.1,
        longest_pause: float = 3,
    ) -> T:
        """Try until `attempt` returns, `when` declines its failure, or time is up; then raise it."""
        backoff = wait_exponential(multiplier=first_pause, max=longest_pause)
        earlier: Failure | None = None

        def before_sleep(state: RetryCallState) -> None:
            nonlocal earlier
            failure = state.outcome and state.outcome.exception()
            if isinstance(failure, Failure):
                earlier = failure
                notify(failure)

        def pause(state: RetryCallState) -> float:
            failure = state.outcome and state.outcome.exception()
            asked = failure.retry_after if isinstance(failure, Passing) else 0.0
            return min(max(backoff(state), asked), max(0.0, self.remaining - _LAST_CHANCE))

        is_retried = retry_if_exception(lambda error: isinstance(error, Failure) and when(error))
        retrying = Retrying(
            retry=is_retried,
            wait=pause,
            stop=lambda _: self.remaining <= _LAST_CHANCE,
            before_sleep=before_sleep,
            sleep=CLOCK.get().sleep,
            reraise=True,
        )
        try:
            return retrying(attempt)
        except Failure as last:
            # The last try has little time, and to say that it ran out would hide what the wait was for.
            is_cut_short = last.kind is Kind.TIMEOUT and not isinstance(last, Passing) and not self.remaining
            if is_cut_short and earlier and earlier.reason not in last.reason:
                last.within(f"{earlier.reason}; at the last try")
            raise


def retry_after(headers: Any) -> float:
    """The seconds that an HTTP response asks for. A date goes by the server's own clock."""
    from email.utils import parsedate_to_datetime

    text = headers.get("Retry-After") or "0"
    try:
        seconds = float(text)
    except ValueError:
        try:
            now = parsedate_to_datetime(headers["Date"]).timestamp() if "Date" in headers else time.time()
            seconds = parsedate_to_datetime(text).timestamp() - now
        except (ValueError, OverflowError):
            return 0.0
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else 0.0
