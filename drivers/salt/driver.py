"""The minions' keys on a Salt master, by salt-api. No private key passes through here."""

import json
import re
import time
from dataclasses import dataclass
from typing import Any

from bootstrapper.driver import Appliance, Duration, Failure, Kind, Mistake, Model, Operation, Reply

_ACCEPTED, _PENDING, _REJECTED, _DENIED = "minions", "minions_pre", "minions_rejected", "minions_denied"
_STATES = {_ACCEPTED: "accepted", _PENDING: "pending", _REJECTED: "rejected", _DENIED: "denied"}
_PUBLIC_KEY = re.compile(r"-----BEGIN PUBLIC KEY-----[A-Za-z0-9+/=\s]{64,}-----END PUBLIC KEY-----")
_ANSWER_SECONDS = 2
# Each deletion makes every minion of the master log in again.
_MOST_EVICTIONS = 5


class Options(Model, frozen=True, kw_only=True):
    eauth: str = "pam"


def _without_spaces(key: str) -> str:
    return "".join(key.split())


def _check_key(key: str) -> None:
    # It is not quoted, since it may be the private one.
    if not _PUBLIC_KEY.fullmatch(key.strip()):
        raise Mistake("'public_key' is the text of the minion's minion.pub, from BEGIN PUBLIC KEY to its END")


@dataclass
class _Name:
    """One minion id on the master."""

    appliance: Appliance
    name: str
    changed: bool = False

    def read(self) -> dict[str, list[str]]:
        """Its keys, by state. Only 'denied' can have several, and stand beside another state."""
        found = self.wheel("key.print", match=self.name)
        keys = {}
        for state in _STATES:
            if self.name in found.get(state, {}):
                listed = found[state][self.name]
                texts = [listed] if isinstance(listed, str) else listed
                keys[state] = [_without_spaces(text) for text in texts]
        return keys

    def accept(self) -> None:
        self.changed = True
        self.wheel("key.accept_dict", reads=False, match={_PENDING: [self.name]})

    def delete(self, *states: str) -> None:
        self.changed = True
        self.wheel("key.delete_dict", reads=False, match={state: [self.name] for state in states})

    def ping(self) -> bool | None:
        """None if the master did not ask it, which says nothing about the minion."""
        answer = self._ask("test.ping", reads=True)
        return None if answer is None else answer is True

    def stop(self) -> None:
        """A minion that outlives its key offers it again, and leaves it among the pending."""
        try:
            self._ask("minion.kill", reads=False)
        except Failure as failure:
            if failure.kind is not Kind.REJECTED:
                raise
            self.appliance.note(f"the minion was not stopped: {failure}")

    def _ask(self, function: str, *, reads: bool) -> Any:
        call = {"client": "local", "fun": function, "tgt": [self.name], "tgt_type": "list"}
        answers = self._call(call | {"timeout": _ANSWER_SECONDS, "gather_job_timeout": 1}, reads)
        return answers.get(self.name)

    def is_alive(self, key: list[str], patience: float) -> bool:
        """One lost ping is no death: the minion may be restarting, or logging in again."""
        end = time.monotonic() + patience
        silences = 0

        def state() -> str | None:
            nonlocal silences
            if answer := self.ping():
                return "alive"
            if self.read().get(_ACCEPTED) != key:
                raise Failure(Kind.BUSY, f"another job is changing the key of '{self.name}'")
            silences += answer is False
            return "dead" if silences >= 2 and time.monotonic() >= end else None

        return self.appliance.wait_until(state, f"a sign of life from the minion '{self.name}'") == "alive"

    def wheel(self, function: str, *, reads: bool = True, **arguments: Any) -> dict[str, Any]:
        data = self._call({"client": "wheel", "fun": function, **arguments}, reads).get("data")
        if not isinstance(data, dict):
            raise _not_salt_api(function)
        # A failure comes with status 200.
        if not (data.get("success") and isinstance(result := data.get("return"), dict)):
            words = str(data.get("return")).strip().rpartition("\n")[2][:150]
            raise Failure(Kind.REJECTED, f"{function} failed: {words}")
        return result

    def _call(self, call: dict[str, Any], reads: bool) -> dict[str, Any]:
        request = {"method": "POST", "path": "/", "json": [call], "read_only": reads}
        reply = self.appliance.call("request", any_status=True, **request)
        if reply.status != 200:
            raise _refusal(call, reply)
        try:
            [result] = json.loads(reply.text)["return"]
        except (ValueError, LookupError, TypeError):
            raise _not_salt_api(call["fun"]) from None
        if not isinstance(result, dict):
            raise Failure(Kind.REJECTED, f"{call['fun']} failed: {str(result)[:150]}")
        return result


def _not_salt_api(function: str) -> Failure:
    return Failure(Kind.INCOMPATIBLE, f"the reply to {function} is not salt-api's")


def _refusal(call: dict[str, Any], reply: Reply) -> Failure:
    kind, advice = Kind.REJECTED, "see salt-api's log"
    if reply.status in (401, 403):
        advice = "allow it for this user in the master's 'external_auth'"
    elif "Client disabled" in reply.text:
        advice = f"add '{call['client']}' to the master's 'netapi_enable_clients'"
    elif reply.status in (502, 503, 504):
        kind = Kind.BUSY
    return Failure(kind, f"{call['fun']} got {reply.status}; {advice}")


class _OnName(Operation, frozen=True, kw_only=True):
    idempotent = True

    name: str

    def check(self) -> None:
        # Salt reads a name as a list of globs, and keeps it as a file.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}", self.name):
            reason = f"a minion's name has letters and digits, with - _ . among them, not {self.name[:60]!r}"
            raise Mistake(reason, self.name)


class Enrol(_OnName, frozen=True, kw_only=True):
    """Accept this key, and no other, under this name. Then wait until the minion answers."""

    styles = {"public_key": "data"}

    public_key: str
    patience: Duration = 30

    def check(self) -> None:
        super().check()
        _check_key(self.public_key)

    def preview(self, appliance: Appliance) -> list[str]:
        accepted = _Name(appliance, self.name).read().get(_ACCEPTED)
        if accepted == [_without_spaces(self.public_key)]:
            return []
        taken = [f"- {self.name}: the key of another minion, if that is dead"] if accepted else []
        return [*taken, f"+ {self.name}: this key"]

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        ours = _without_spaces(self.public_key)
        evictions = 0

        def is_accepted() -> bool:
            nonlocal evictions
            keys = name.read()
            if _REJECTED in keys:
                reason = f"the name '{self.name}' is rejected on the master; see salt-key"
                raise Failure(Kind.REJECTED, reason)
            if keys.get(_ACCEPTED) == [ours]:
                return True
            if keys.get(_PENDING) == [ours]:
                return self._accept(name, ours)
            if _ACCEPTED in keys:
                if name.is_alive(keys[_ACCEPTED], self.patience):
                    raise Failure(Kind.REJECTED, f"the name '{self.name}' belongs to a minion that is alive")
                appliance.note("it replaces a minion of that name, which did not answer")
            elif _PENDING not in keys:
                return False
            evictions += 1
            if evictions > _MOST_EVICTIONS:
                raise Failure(Kind.REJECTED, f"a minion with another key keeps asking for '{self.name}'")
            name.delete(*keys)
            return False

        appliance.wait_until(is_accepted, f"the minion '{self.name}' to offer the master its key")
        # A minion that asks in the moment of its acceptance can put its key back among the pending.
        appliance.wait_until(lambda: is_accepted() and name.ping(), f"the minion '{self.name}' to answer")
        if ours in name.read().get(_DENIED, ()):
            name.delete(_DENIED)
        return Reply(changed=name.changed)

    def _accept(self, name: _Name, ours: str) -> bool:
        """Salt accepts by name, so the key that it took must be looked at."""
        name.accept()
        accepted = name.read().get(_ACCEPTED)
        if accepted not in (None, [ours]):
            name.delete(_ACCEPTED)
        return accepted == [ours]


class Revoke(_OnName, frozen=True, kw_only=True):
    """Delete this key. Another key of the same name stays."""

    styles = {"public_key": "data"}

    public_key: str = ""
    stop: bool = False
    patience: Duration = 30

    def check(self) -> None:
        super().check()
        if self.public_key:
            _check_key(self.public_key)

    def _states_to_delete(self, keys: dict[str, list[str]]) -> list[str]:
        """A rejected key is an operator's ban, so it stays."""
        ours = _without_spaces(self.public_key)
        return [state for state in keys if state != _REJECTED and (ours in keys[state] or not ours)]

    def preview(self, appliance: Appliance) -> list[str]:
        states = self._states_to_delete(_Name(appliance, self.name).read())
        return [f"- {self.name}: the {_STATES[state]} key" for state in states]

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        keys = name.read()
        if _ACCEPTED in self._states_to_delete(keys):
            if not self.public_key and name.is_alive(keys[_ACCEPTED], self.patience):
                reason = f"'{self.name}' is alive and may be a newer member, so it takes its 'public_key'"
                raise Failure(Kind.REJECTED, reason)
            if self.public_key and self.stop:
                name.stop()
                keys = name.read()
        if states := self._states_to_delete(keys):
            name.delete(*states)
            keys = name.read()
        if _ACCEPTED in self._states_to_delete(keys):
            raise Failure(Kind.REJECTED, f"the key of '{self.name}' is still accepted; is 'auto_accept' on?")
        if _ACCEPTED in keys:
            appliance.note(f"'{self.name}' belongs to another key, which stays")
        return Reply(changed=name.changed)


class ShowKey(_OnName, frozen=True, kw_only=True):
    """Read the state of a name's key, and the fingerprint of the master's own."""

    shorthand = "name"
    can_read = True
    never_changes = True

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        state = next((_STATES[state] for state in name.read()), "absent")
        finger = name.wheel("key.finger_master").get("local", {}).get("master.pub")
        return Reply(json.dumps({"state": state, "master_finger": finger}), changed=False)


OPERATIONS = {"enrol": Enrol, "revoke": Revoke, "show_key": ShowKey}
