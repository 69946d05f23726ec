"""Every way in which a run can fail, named for what the operator does next."""

from collections.abc import Iterable

from bootstrapper._shared.text_enum import TextEnum


class Kind(TextEnum):
    INVALID_JOB = "invalid_job"
    LAUNCH_FAILED = "launch_failed"
    SECRET_UNAVAILABLE = "secret_unavailable"
    UNREACHABLE = "unreachable"
    HOST_KEY_MISMATCH = "host_key_mismatch"
    INCOMPATIBLE = "incompatible"
    LOGIN_REFUSED = "login_refused"
    UNEXPECTED_PROMPT = "unexpected_prompt"
    BUSY = "busy"
    REJECTED = "rejected"
    EXPECTATION_FAILED = "expectation_failed"
    OUTCOME_UNKNOWN = "outcome_unknown"
    WORKER_LOST = "worker_lost"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"


class Failure(Exception):
    """The root of our exceptions. Its text is for the user, who never sees a traceback for it."""

    def __init__(self, kind: Kind, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind
        self.reason = reason

    def __str__(self) -> str:
        return self.reason

    def within(self, context: str) -> "Failure":
        """Say where it happened, ahead of what happened."""
        self.reason = f"{context}: {self.reason}"
        return self


class Passing(Failure):
    """A transient failure: waiting may cure it, as when a service is still starting."""

    # The seconds that the other end has asked to be left alone.
    retry_after = 0.0


class ConnectionLost(Passing):
    def __init__(self, reason: str = "the appliance closed the connection") -> None:
        super().__init__(Kind.UNREACHABLE, reason)
        # The lines of the reply that was cut off.
        self.said: list[str] = []


class LoginRefused(Failure):
    def __init__(self, reason: str) -> None:
        super().__init__(Kind.LOGIN_REFUSED, reason)


class Mistake(Failure):
    """Something wrong in a file or a call, which the user can put right."""

    def __init__(self, reason: str, at: object = None, *, line: int | None = None) -> None:
        """`at` is the faulty value, which knows its line if it was read from a file."""
        super().__init__(Kind.INVALID_JOB, reason)
        self.line: int | None = line or getattr(at, "line", None)
        self.file: str | None = None

    def __str__(self) -> str:
        if self.file and self.line:
            return f"{self.file}:{self.line}: {self.reason}"
        if self.line:
            return f"line {self.line}: {self.reason}"
        return f"{self.file}: {self.reason}" if self.file else self.reason


class WrongType(Mistake):
    """A value of the wrong type or form. Its reason does not say which value, so the key is put before it."""

    has_context = False

    def within(self, context: str) -> Failure:
        self.has_context = True
        return super().within(context)


def unknown(what: str, word: str, known: Iterable[str], at: object = None) -> Mistake:
    """A mistake that names the word most likely meant, or else the choices."""
    return Mistake(f"unknown {what} {word[:80]!r}; {hint_for(word, known)}", word if at is None else at)


def hint_for(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    choices = {choice.lower(): choice for choice in known}
    if likely := get_close_matches(word[:80].lower(), choices, n=1):
        return f"did you mean '{choices[likely[0]]}'?"
    if choices:
        return f"choose from {', '.join(sorted(choices.values())[:20])}"
    return "there are none"
