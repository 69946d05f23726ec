"""Answers an appliance's login questions, each by its text and in whatever order they come."""

import re
from collections import Counter

from bootstrapper._driver.dialog import Answer
from bootstrapper._driver.reading import last_words
from bootstrapper._driver.spec import Driver
from bootstrapper._errors import Failure, Kind
from bootstrapper._job.target import Target
from bootstrapper._transport.contract import LoginRefused

_USUAL = {
    r"(?i)(new|retype|repeat|confirm|re-?enter|verify)\b.{0,20}password[^:]{0,20}:$": "<new_password>",
    r"(?i)(old|current)\b.{0,10}password ?:$": "<password>",
    r"(?i)^(\S+ )?password( for \S+)? ?:$": "<password>",
    r"(?i)^(user ?name|(?!last )(\S+ )?login)( as)? ?:$": "<username>",
    r"(?i)^press (return|enter) to (get started|continue)\W*$": "",
}


class Login:
    """One try, with one password. `password` is None when the appliance was given none."""

    def __init__(self, driver: Driver, target: Target, password: str | None) -> None:
        self._questions = [(re.compile(p), answer) for p, answer in (*driver.login.items(), *_USUAL.items())]
        self._target = target
        self.password = password
        self._asked: Counter[str] = Counter()
        self.gave_password = False
        self.changed_password = False

    @property
    def is_fallback(self) -> bool:
        return self.password != self._target.password and self._target.password is not None

    def answer(self, question: str, said: list[str]) -> Answer | None:
        found = next((answer for pattern, answer in self._questions if pattern.search(question)), None)
        if found is None or (found.startswith("<") and question.endswith("\n")):
            return None
        self._asked[question] += 1
        again = self._asked[question] > 1
        match found:
            case "<username>":
                return self._username(again, said)
            case "<password>":
                return self._old_password(again, said)
            case "<new_password>":
                return self._new_password(again, said)
            case "<enable_password>":
                return enable_answer(self._target, again)
        if self._asked[question] > 3:
            raise Failure(Kind.UNEXPECTED_PROMPT, f'it keeps asking "{question.strip()}"')
        return Answer(found)

    def challenge(self, text: str) -> str:
        """The same questions, asked inside SSH's keyboard-interactive login."""
        *said, question = [line.strip() for line in text.strip().splitlines()] or [""]
        if answer := self.answer(question, said):
            return answer.text
        raise Failure(Kind.UNEXPECTED_PROMPT, f'it asked "{question}", and no answer is declared')

    def _username(self, again: bool, said: list[str]) -> Answer:
        if self._target.username is None:
            raise Failure(Kind.LOGIN_REFUSED, "it asks for a user name, and the job gives no 'username'")
        if again:
            raise _refused(said)
        return Answer(self._target.username)

    def _old_password(self, again: bool, said: list[str]) -> Answer:
        if self.password is None:
            raise Failure(Kind.LOGIN_REFUSED, "it asks for a password, and the job gives no 'password'")
        if again:
            raise _refused(said)
        self.gave_password = True
        return Answer(self.password, secret=True)

    def _new_password(self, again: bool, said: list[str]) -> Answer:
        if again:
            raise Failure(Kind.REJECTED, f'it refused the new password: "{last_words(said)}"')
        if self._target.password is None or not self.is_fallback:
            reason = "it demands a new password; give that as 'password', and this one as 'factory_password'"
            raise Failure(Kind.LOGIN_REFUSED, reason)
        self.changed_password = True
        return Answer(self._target.password, secret=True)


def enable_answer(target: Target, again: bool) -> Answer:
    if target.enable_password is None:
        raise Failure(
            Kind.LOGIN_REFUSED, "it asks for an enable password, and the job gives no 'enable_password'"
        )
    if again:
        raise Failure(Kind.LOGIN_REFUSED, "it refused the enable password")
    return Answer(target.enable_password, secret=True)


def _refused(said: list[str]) -> LoginRefused:
    words = next(
        (line.strip() for line in said[-2:] if re.search("(?i)fail|incorrect|invalid|denied", line)), ""
    )
    return LoginRefused("it refused the password" + (f': "{words}"' if words else ""))
