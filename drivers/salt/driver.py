"""The minions' keys on a Salt master, by salt-api. No private key passes through here."""

import json
import math
import re
import textwrap
import time
from dataclasses import dataclass
from typing import Any

from bootstrapper.driver import Appliance, Duration, Failure, Kind, Mistake, Model, Operation, Reply

_ACCEPTED, _PENDING, _REJECTED, _DENIED = "minions", "minions_pre", "minions_rejected", "minions_denied"
_STATES = {_ACCEPTED: "accepted", _PENDING: "pending", _REJECTED: "rejected", _DENIED: "denied"}
_PUBLIC_KEY = re.compile(r"-----BEGIN PUBLIC KEY-----[A-Za-z0-9+/=\s]{64,}-----END PUBLIC KEY-----")
_ANSWER_SECONDS = 2
# A minion that is told to exit works on for 5 s, in which it may log in again.
_EXIT_SECONDS = 30
# Each deletion makes every minion of the master log in again.
_MOST_EVICTIONS = 5
# salt-api answers 500 to any error that it has no status for, and a busy master has passing ones.
_READ_TRIES = 3
# A busy master can fail to file a job in its cache, after it has carried the job out.
_NOT_FILED = re.compile(r"/jobs/[0-9a-f]{2}/[0-9a-f]+/\S+ does not exist")
_REPLACED = "it replaces a minion of that name, which did not answer"


class Options(Model, frozen=True, kw_only=True):
    eauth: str = "pam"


def _without_spaces(key: str) -> str:
    return "".join(key.split())


def _check_key(key: str, argument: str = "public_key") -> None:
    # It is not quoted, since it may be the private one.
    if not _PUBLIC_KEY.fullmatch(key.strip()):
        raise Mistake(f"'{argument}' is the text of a minion's minion.pub, from BEGIN PUBLIC KEY to its END")


def _as_pem(key: str) -> str:
    """The reverse of `_without_spaces`."""
    body = key.removeprefix("-----BEGINPUBLICKEY-----").removesuffix("-----ENDPUBLICKEY-----")
    return "\n".join(["-----BEGIN PUBLIC KEY-----", *textwrap.wrap(body, 64), "-----END PUBLIC KEY-----"])


@dataclass
class _Name:
    """One minion id on the master."""

    appliance: Appliance
    name: str
    changed: bool = False
    # When the first of the pings that are unanswered was sent.
    silent_since: float | None = None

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

    def read_unless_rejected(self) -> dict[str, list[str]]:
        keys = self.read()
        if _REJECTED in keys:
            raise Failure(Kind.REJECTED, f"the name '{self.name}' is rejected on the master; see salt-key")
        return keys

    def is_accepted(self, key: str) -> bool:
        return self.read().get(_ACCEPTED) == [key]

    def accept(self, key: str, state: str) -> bool:
        """Salt accepts by name, so the key that it took must be looked at."""
        self.changed = True
        match = {state: [self.name]}
        self.wheel("key.accept_dict", reads=False, match=match, include_denied=state == _DENIED)
        accepted = self.read().get(_ACCEPTED)
        if accepted not in (None, [key]):
            self.delete(_ACCEPTED)
        return accepted == [key]

    def delete(self, *states: str) -> None:
        self.changed = True
        self.wheel("key.delete_dict", reads=False, match={state: [self.name] for state in states})

    def ping(self, end: float = math.inf) -> bool | None:
        """None if the master did not ask it, which says nothing about the minion. `end` is patience's."""
        now = time.monotonic()
        self.silent_since = self.silent_since or now
        # A late answer is lost, so a slow minion is heard only if the pings grow longer.
        seconds = min(now - self.silent_since, end - now, self.appliance.remaining / 4)
        answer = self._ask("test.ping", {}, reads=True, seconds=seconds)
        if answer is None:
            return None
        if answer is False or str(answer).startswith("Minion did not return"):
            return False
        # A minion that is broken, and sends back an error, is alive too.
        self.silent_since = None
        return True

    def answers(self, key: str, patience: float) -> bool:
        """Whether the minion with this key does. It may be restarting, failing over or logging in again."""
        end = time.monotonic() + patience

        def state() -> str | None:
            if not self.is_accepted(key):
                return "gone"
            if self.ping(end):
                return "answers"
            return "silent" if time.monotonic() >= end else None

        return self.appliance.wait_until(state, f"the minion '{self.name}' to answer") == "answers"

    def is_alive(self, key: list[str], patience: float) -> bool:
        """For a key that will be deleted if it is not. So only pings that the master has sent count."""
        end = time.monotonic() + patience
        silences = 0

        def state() -> str | None:
            nonlocal silences
            answer = self.ping(end)
            if self.read().get(_ACCEPTED) != key:
                raise Failure(Kind.BUSY, f"another job is changing the key of '{self.name}'")
            if answer:
                return "alive"
            silences += answer is False
            return "dead" if silences >= 2 and time.monotonic() >= end else None

        return self.appliance.wait_until(state, f"a sign of life from the minion '{self.name}'") == "alive"

    def require_dead(self, key: list[str], patience: float) -> None:
        if self.is_alive(key, patience):
            raise Failure(Kind.REJECTED, f"the name '{self.name}' belongs to a minion that is alive")

    def stop(self, key: str, patience: float) -> bool:
        """Whether the minion with this key was here, and has exited."""
        # Each wait must leave time to delete the key.
        if not self.answers(key, min(patience, self.appliance.remaining / 4)):
            return False
        try:
            # By default it waits for its own end, and so never replies.
            self._ask("minion.kill", {"timeout": 0}, reads=False)
        except Failure as failure:
            if failure.kind is not Kind.REJECTED:
                raise
            self.appliance.note(f"the minion was not stopped: {failure}")
            return False
        self.changed = True
        end = time.monotonic() + min(_EXIT_SECONDS, self.appliance.remaining / 4)
        while time.monotonic() < end:
            if not self.answers(key, 0):
                return True
            time.sleep(1)
        self.appliance.note("the minion was told to exit, and had not yet done so")
        return False

    def _ask(self, function: str, arguments: dict[str, Any], *, reads: bool, seconds: float = 0) -> Any:
        call: dict[str, Any] = {"client": "local", "fun": function, "tgt": [self.name], "tgt_type": "list"}
        call |= {"kwarg": arguments, "timeout": max(_ANSWER_SECONDS, int(seconds)), "gather_job_timeout": 1}
        answers = self._call(call, reads)
        return answers.get(self.name)

    def wheel(self, function: str, *, reads: bool = True, **arguments: Any) -> dict[str, Any]:
        """A change may give no result, so it has to be read back."""

        def results() -> list[dict[str, Any]]:
            data = self._call({"client": "wheel", "fun": function, **arguments}, reads).get("data")
            if not isinstance(data, dict):
                raise _not_salt_api(function)
            if data.get("success") and isinstance(result := data.get("return"), dict):
                return [result]
            # A failure comes with status 200.
            words = str(data.get("return")).strip().rpartition("\n")[2]
            if not _NOT_FILED.search(words):
                raise Failure(Kind.REJECTED, f"{function} failed: {words}")
            return [] if reads else [{}]

        return self.appliance.wait_until(results, f"a result of {function}")[0]

    def _call(self, call: dict[str, Any], reads: bool) -> dict[str, Any]:
        request = {"method": "POST", "path": "/", "json": [call], "read_only": reads}
        for _ in range(_READ_TRIES if reads else 1):
            reply = self.appliance.call("request", any_status=True, **request)
            if reply.status != 500:
                break
        if reply.status != 200:
            raise _refusal(call, reply)
        try:
            [result] = json.loads(reply.text)["return"]
        except (ValueError, LookupError, TypeError):
            raise _not_salt_api(call["fun"]) from None
        if not isinstance(result, dict):
            raise Failure(Kind.REJECTED, f"{call['fun']} failed: {result}")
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
    concurrent = True
    styles = {"public_key": "data", "replaces": "data"}

    name: str

    def check(self) -> None:
        # Salt reads a name as a list of globs, and keeps it as a file.
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,252}", self.name):
            reason = f"a minion's name has letters and digits, with - _ . among them, not {self.name[:60]!r}"
            raise Mistake(reason, self.name)


class _Joining(_OnName, frozen=True, kw_only=True):
    public_key: str

    def check(self) -> None:
        super().check()
        _check_key(self.public_key)

    @property
    def ours(self) -> str:
        return _without_spaces(self.public_key)

    def preview(self, appliance: Appliance) -> list[str]:
        accepted = _Name(appliance, self.name).read().get(_ACCEPTED)
        if accepted == [self.ours]:
            return []
        taken = [f"- {self.name}: the key of another minion, if that is dead"] if accepted else []
        return [*taken, f"+ {self.name}: this key"]


class Enrol(_Joining, frozen=True, kw_only=True):
    """Accept this key, and no other, from a minion that runs. Then wait until it answers."""

    patience: Duration = 30

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        evictions = 0

        def is_accepted() -> bool:
            nonlocal evictions
            keys = name.read_unless_rejected()
            if keys.get(_ACCEPTED) == [self.ours]:
                return True
            if keys.get(_PENDING) == [self.ours]:
                return name.accept(self.ours, _PENDING)
            if _ACCEPTED in keys:
                name.require_dead(keys[_ACCEPTED], self.patience)
                appliance.note(_REPLACED)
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
        if self.ours in name.read().get(_DENIED, ()):
            name.delete(_DENIED)
        return Reply(changed=name.changed)


class Claim(_Joining, frozen=True, kw_only=True):
    """Fail if a minion with another key answers to this name. Otherwise make ready for this key's offer."""

    patience: Duration = 30

    def preview(self, appliance: Appliance) -> list[str]:
        if self._is_crowded_out(_Name(appliance, self.name).read()):
            return [f"- {self.name}: the denied key of another minion"]
        return []

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        keys = name.read_unless_rejected()
        silent_key = ""
        if _ACCEPTED in keys and keys[_ACCEPTED] != [self.ours]:
            name.require_dead(keys[_ACCEPTED], self.patience)
            silent_key = _as_pem(keys[_ACCEPTED][0])
        if self._is_crowded_out(name.read()):
            name.delete(_DENIED)
        return Reply(json.dumps({"silent_key": silent_key}), changed=name.changed)

    def _is_crowded_out(self, keys: dict[str, list[str]]) -> bool:
        """An offer for a name that is taken is filed as denied, and a master keeps only the first such."""
        return keys.get(_ACCEPTED) != [self.ours] and keys.get(_DENIED, [self.ours]) != [self.ours]


class Accept(_Joining, frozen=True, kw_only=True):
    """Accept this key, which the member has offered. Its minion need not run, or be on this master."""

    replaces: str = ""

    def check(self) -> None:
        super().check()
        if self.replaces:
            _check_key(self.replaces, "replaces")

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        keys = name.read_unless_rejected()
        if keys.get(_ACCEPTED) != [self.ours]:
            offered = self._offered_as(keys)
            if _ACCEPTED in keys:
                self._evict(name, keys[_ACCEPTED])
            if not name.accept(self.ours, offered):
                raise Failure(Kind.BUSY, f"another job is changing the key of '{self.name}'")
            keys = name.read()
        if keys.get(_DENIED) == [self.ours]:
            name.delete(_DENIED)
        return Reply(changed=name.changed)

    def _offered_as(self, keys: dict[str, list[str]]) -> str:
        for state in (_PENDING, _DENIED):
            if keys.get(state) == [self.ours]:
                return state
        reason = f"the master has no offer of this key for '{self.name}'"
        raise Failure(Kind.REJECTED, f"{reason}; if an earlier attempt made one, rerun with '--from-start'")

    def _evict(self, name: _Name, key: list[str]) -> None:
        # Silence here proves nothing, since the minion may be on another master.
        if key != [_without_spaces(self.replaces)]:
            reason = f"the name '{self.name}' belongs to another key, and 'replaces' does not give that one"
            raise Failure(Kind.REJECTED, reason)
        # It may have failed over to this master while the others were asked.
        name.require_dead(key, 0)
        name.delete(_ACCEPTED)
        name.appliance.note(_REPLACED)


class Ping(_Joining, frozen=True, kw_only=True):
    """Tell whether the minion with this key answers through this master."""

    can_read = True
    never_changes = True

    patience: Duration = 30

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        answers = name.answers(self.ours, self.patience)
        if not (answers or name.is_accepted(self.ours)):
            raise Failure(Kind.REJECTED, f"the master has not accepted this key for '{self.name}'")
        return Reply(json.dumps({"answers": answers}), changed=False)


class StopMinion(_OnName, frozen=True, kw_only=True):
    """Tell the minion with this key to exit, if it is on this master. A blank key is no minion's."""

    public_key: str
    patience: Duration = 30

    def check(self) -> None:
        super().check()
        if self.public_key:
            _check_key(self.public_key)

    def preview(self, appliance: Appliance) -> list[str]:
        if _Name(appliance, self.name).answers(_without_spaces(self.public_key), 0):
            return [f"- {self.name}: the running minion"]
        return []

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        stopped = name.stop(_without_spaces(self.public_key), self.patience)
        return Reply(json.dumps({"stopped": stopped}), changed=name.changed)


class Revoke(_OnName, frozen=True, kw_only=True):
    """Delete this key. Another key of the same name stays, and a blank key is no minion's."""

    public_key: str | None = None
    any_key: bool = False
    stop: bool = False
    patience: Duration = 30

    def check(self) -> None:
        super().check()
        if self.public_key and self.any_key:
            raise Mistake("give 'public_key' or 'any_key', not both")
        if self.public_key:
            _check_key(self.public_key)

    @property
    def ours(self) -> str:
        return _without_spaces(self.public_key or "")

    def _states_to_delete(self, keys: dict[str, list[str]]) -> list[str]:
        """A rejected key is an operator's ban, so it stays. Salt deletes all of a state's keys or none."""
        states = [state for state in keys if state != _REJECTED]
        if self.any_key:
            return states
        return [state for state in states if self.ours and keys[state] == [self.ours]]

    def preview(self, appliance: Appliance) -> list[str]:
        states = self._states_to_delete(_Name(appliance, self.name).read())
        return [f"- {self.name}: the {_STATES[state]} key" for state in states]

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        if self.stop and self.ours:
            name.stop(self.ours, self.patience)
        keys = name.read()
        if keys.keys() - {_REJECTED} and self.public_key is None and not self.any_key:
            advice = "give the minion's 'public_key', or 'any_key: true' to delete whoever has the name"
            raise Failure(Kind.REJECTED, f"the key of '{self.name}' may be another's; {advice}")
        if self.any_key and _ACCEPTED in keys:
            if name.is_alive(keys[_ACCEPTED], self.patience):
                reason = f"'{self.name}' is alive and may be a newer member, so it takes its 'public_key'"
                raise Failure(Kind.REJECTED, reason)
            keys = name.read()
        if states := self._states_to_delete(keys):
            name.delete(*states)
            keys = name.read()
        if _ACCEPTED in self._states_to_delete(keys):
            raise Failure(Kind.REJECTED, f"the key of '{self.name}' is still accepted; is 'auto_accept' on?")
        if keys and not (self.ours or self.any_key):
            appliance.note(f"'{self.name}' has a key, which stays because 'public_key' is blank")
        elif _ACCEPTED in keys:
            appliance.note(f"'{self.name}' belongs to another key, which stays")
        return Reply(changed=name.changed)


class ShowKey(_OnName, frozen=True, kw_only=True):
    """Read the state of a name's key, or of this key alone, and the fingerprint of the master's own."""

    shorthand = "name"
    can_read = True
    never_changes = True

    public_key: str | None = None

    def check(self) -> None:
        super().check()
        if self.public_key is not None:
            _check_key(self.public_key)

    def perform(self, appliance: Appliance) -> Reply:
        name = _Name(appliance, self.name)
        keys = name.read()
        if self.public_key:
            keys = {state: keys[state] for state in keys if _without_spaces(self.public_key) in keys[state]}
        state = next((_STATES[state] for state in keys), "absent")
        finger = name.wheel("key.finger_master").get("local", {}).get("master.pub")
        return Reply(json.dumps({"state": state, "master_finger": finger}), changed=False)


OPERATIONS = {
    "enrol": Enrol,
    "claim": Claim,
    "accept": Accept,
    "ping": Ping,
    "stop_minion": StopMinion,
    "revoke": Revoke,
    "show_key": ShowKey,
}
