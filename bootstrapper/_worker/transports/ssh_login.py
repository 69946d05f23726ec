"""SSH's own login: by key, by keyboard-interactive challenges, by password, or by several of them."""

import io
import re
from collections.abc import Callable
from contextlib import suppress

import paramiko

from bootstrapper._shared.errors import Failure, Kind, LoginRefused
from bootstrapper._worker.transports.base import Endpoint
from bootstrapper._worker.transports.ssh_session import SHA1_RSA, SHA2_RSA, RSAKey, SshTransport

_KEY, _INTERACTIVE, _PASSWORD = "publickey", "keyboard-interactive", "password"
# Not a vendor's fork, which may let anyone in and ask for the password in its shell.
_STOCK_OPENSSH = re.compile(r"SSH-2\.0-OpenSSH_[\d.]+(p\d+)?( |$)")


class SshLogin:
    """Gives the password once at most, since each refusal counts towards locking the account."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._username = endpoint.username or ""
        self._key = private_key(endpoint.private_key) if endpoint.private_key else None
        self._offered = [_KEY, _PASSWORD]
        self._lets_anyone_in = False
        self._answered = False
        self._unanswerable: Failure | None = None

    def authenticate(self, session: SshTransport) -> bool:
        """False if this session is spent, and the login has to go on in a new one."""
        if not self._lets_anyone_in:
            # This asks for the list of methods, and is also how many devices take a blank password.
            self._try(lambda: session.auth_none(self._username))
            if session.is_authenticated():
                # That says nothing of the password, and the caller has to know which one is in force.
                self._refuse_open_account(session)
                self._lets_anyone_in = True
                return not self._endpoint.password
            if not session.is_active():
                raise EOFError
        tried = self._try_methods(session)
        if self._unanswerable and not session.is_active() and _PASSWORD not in tried:
            if _INTERACTIVE in tried and _PASSWORD in self._offered and not self._answered:
                return False
            raise self._unanswerable
        if self._lets_anyone_in and session.is_active() and not {_PASSWORD, _INTERACTIVE} & {*self._offered}:
            # Such a device asks for the password in its shell.
            self._try(lambda: session.auth_none(self._username))
        if not session.is_authenticated():
            raise self._refusal(session, tried)
        if tried == [_INTERACTIVE] and not self._answered:
            self._refuse_open_account(session)
        return True

    def _refuse_open_account(self, session: SshTransport) -> None:
        """PAM takes any password for an account that has none, so ours would seem to be in force."""
        if self._endpoint.password and not self._key and _STOCK_OPENSSH.match(session.remote_version):
            raise LoginRefused(f"user '{self._username}' has a blank password; set 'factory_password: \"\"'")

    def _try_methods(self, session: SshTransport) -> list[str]:
        # Challenges come before the plain password, which cannot accept a banner or replace an expired one.
        ways = {_KEY: self._sign, _INTERACTIVE: self._answer, _PASSWORD: self._send_password}
        if not self._key:
            del ways[_KEY]
        if self._unanswerable:
            del ways[_INTERACTIVE]
        if self._key and self._endpoint.password is None:
            ways = {_KEY: self._sign}
        tried: list[str] = []
        while session.is_active() and not session.is_authenticated():
            method = next((way for way in ways if way in self._offered and way not in tried), None)
            if method is None:
                break
            tried.append(method)
            accepted = ways[method](session)
            gave_password = self._answered if method == _INTERACTIVE else method in self._offered
            if not accepted and method != _KEY and gave_password:
                break
        return tried

    def _try(self, request: Callable[[], list[str]]) -> bool:
        """Whether the server accepted this much. It may want another method as well."""
        try:
            self._offered = request() or self._offered
        except paramiko.BadAuthenticationType as error:
            self._offered = error.allowed_types
            return False
        except paramiko.AuthenticationException:
            return False
        return True

    def _sign(self, session: SshTransport) -> bool:
        key = self._key
        assert key
        choices: list[tuple[str, ...]] = [SHA2_RSA]
        if self._endpoint.legacy_ssh and isinstance(key, paramiko.RSAKey):
            # OpenSSH lists every signature that it knows, and not those that it accepts.
            choices.insert(0 if session.predates_sha2 else 1, (SHA1_RSA,))
        for algorithms in choices:
            session.sign_with(algorithms)
            if session.is_active() and self._try(lambda: session.auth_publickey(self._username, key)):
                return True
        return False

    def _send_password(self, session: SshTransport) -> bool:
        password = self._endpoint.password or ""
        # paramiko's own fallback would give the password to whatever question came first.
        return self._try(lambda: session.auth_password(self._username, password, fallback=False))

    def _answer(self, session: SshTransport) -> bool:
        failures: list[Failure] = []

        def answer(title: str, instructions: str, questions: list[tuple[str, bool]]) -> list[str]:
            try:
                answers = [self._endpoint.challenge(f"{instructions}\n{text}") for text, _ in questions]
            except Failure as failure:  # This is paramiko's thread, which ends the session and may lose it.
                failures.append(failure)
                raise
            self._answered |= bool(answers)
            return answers

        with suppress(Failure):
            accepted = self._try(lambda: session.auth_interactive(self._username, answer))
        if not failures:
            return accepted
        if failures[0].kind != Kind.UNEXPECTED_PROMPT:
            raise failures[0]
        self._unanswerable = failures[0]
        return False

    def _refusal(self, session: SshTransport, tried: list[str]) -> Failure:
        if not tried:
            methods = ", ".join(self._offered)
            return Failure(Kind.LOGIN_REFUSED, f"it takes only these ways to log in: {methods}")
        user, by_key = f"user '{self._username}'", tried == [_KEY]
        reason = f"it refused the {'key' if by_key else 'password'} of {user}"
        needs_sha1 = isinstance(self._key, paramiko.RSAKey) and session.predates_sha2
        if by_key and _KEY not in self._offered:
            reason = f"after the key of {user}, it wants: {', '.join(self._offered)}"
        elif self._endpoint.password is None and not self._key:
            reason = f"{user} needs a 'password' or a 'private_key', and the job gives neither"
        elif self._unanswerable:
            reason += f"; before that, {self._unanswerable.reason}"
        elif needs_sha1 and not self._endpoint.legacy_ssh:
            reason += "; an old device takes an RSA key only with 'legacy_ssh: true'"
        # A hang-up after a password may be a refusal as well, and must count towards the few tries.
        if not session.is_active():
            reason += "; it hung up, so the link may be at fault instead"
        return LoginRefused(reason)


def private_key(text: str) -> paramiko.PKey:
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, RSAKey):
        try:
            return kind.from_private_key(io.StringIO(text))
        except paramiko.PasswordRequiredException:
            raise Failure(Kind.INVALID_JOB, "private_key has a passphrase; store it without one") from None
        except Exception:  # paramiko's parsers raise many kinds for a key of another type
            continue
    raise Failure(Kind.INVALID_JOB, "private_key is not an Ed25519, ECDSA or RSA key as ssh-keygen writes it")
