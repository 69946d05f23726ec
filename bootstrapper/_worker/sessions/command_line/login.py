"""Answers an appliance's login questions, each by its text and in whatever order they come."""

import re
from collections import Counter

from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.errors import Failure, Kind, LoginRefused
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.command_line.prompts import Answer
from bootstrapper._worker.sessions.command_line.reply_parser import last_words
from bootstrapper._worker.sessions.link import LoginAttempt

PASSWORD_QUESTIONS = {
    r"(?i)(new|retype|repeat|confirm|re-?enter|verify)\b.{0,20}password[^:]{0,20}:$": "<new_password>",
    r"(?i)(old|current)\b.{0,10}password ?:$": "<password>",
}
_USUAL = {
    **PASSWORD_QUESTIONS,
    r"(?i)^(\S+ )?password( for \S+)? ?:$": "<password>",
    r"(?i)^(user ?name|(?!last )(\S+ )?login)( as)? ?:$": "<username>",
    r"(?i)^press (return|enter) to (get started|continue)\W*$": "",
}


class LoginDialog:
    """The answers for one login, with one password."""

    def __init__(self, spec: Spec, link: LoginAttempt) -> None:
        self._questions = [(re.compile(p), answer) for p, answer in (*spec.login.items(), *_USUAL.items())]
        self._link = link
        self._target = link.target
        self._asked: Counter[str] = Counter()
        self.username = link.target.username and link.target.username + spec.username_suffix
        self.gave_password = False
        # Whether the transport has logged in by itself.
        self.is_inside = True

    def expects_question(self) -> bool:
        awaits_password = not (self.is_inside or self.gave_password or self._link.password is None)
        return awaits_password or (self._link.is_fallback and not self._link.changed_password)

    def starts(self, question: str) -> bool:
        """Whether it is asked of someone who is not logged in."""
        return any(pattern.search(question) for pattern, _ in self._questions)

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
        if self.username is None:
            raise Failure(Kind.LOGIN_REFUSED, "it asks for a user name, and the job gives no 'username'")
        # A console may ask once more, for the Enter that woke it.
        if (again and self.gave_password) or self._asked.total() > 6:
            raise _refused(said)
        if self.gave_password:  # That Enter was taken for a user name, so the password has yet to be tried.
            self.gave_password = False
            self._asked = Counter({each: n for each, n in self._asked.items() if "assword" not in each})
        return Answer(self.username)

    def _old_password(self, again: bool, said: list[str]) -> Answer:
        if self._link.password is None:
            raise Failure(Kind.LOGIN_REFUSED, "it asks for a password, and the job gives no 'password'")
        if again:
            raise _refused(said)
        self.gave_password = True
        return Answer(self._link.password, secret=True)

    def _new_password(self, again: bool, said: list[str]) -> Answer:
        if again:
            raise Failure(Kind.REJECTED, f'it refused the new password: "{last_words(said)}"')
        has_logged_in = self.is_inside or self.gave_password
        if self._target.password is None or (has_logged_in and not self._link.is_fallback):
            reason = "it demands a new password; give that as 'password', and this one as 'factory_password'"
            raise Failure(Kind.LOGIN_REFUSED, reason)
        self._link.changed_password = True
        return Answer(self._target.password, secret=True)


def enable_answer(target: Target, again: bool) -> Answer:
    if target.enable_password is None:
        reason = "it asks for an enable password, and the job gives no 'enable_password'"
        raise Failure(Kind.LOGIN_REFUSED, reason)
    if again:
        raise Failure(Kind.LOGIN_REFUSED, "it refused the enable password")
    return Answer(target.enable_password, secret=True)


def _refused(said: list[str]) -> LoginRefused:
    for line in said[-2:]:
        if re.search("(?i)fail|incorrect|invalid|denied", line):
            return LoginRefused(f'it refused the password: "{line.strip()}"')
    return LoginRefused("it refused the password")
