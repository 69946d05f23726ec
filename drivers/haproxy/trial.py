"""Tries members out before they get a request, and before any that serves makes way for them."""

import hashlib
from collections.abc import Callable, Collection

from bootstrapper.driver import Appliance, Failure, Kind

from .backend import Backend, StaticAlgorithm
from .members import OFF, ON, Member, Settings, normal_endpoint
from .plan import STAND_IN, Goal, Plan, Work, cannot_serve, obstacle
from .server import Server

# A member is given by its address, so these mean nothing to it.
_FOR_NAMES = ("init-addr", "resolvers", "resolve-prefer", "resolve-net", "resolve-opts")
_PROBE = {"check": ON, "inter": "500ms", "id": OFF, "guid": OFF, "track": OFF, "agent-check": OFF}


class Trial:
    """With `must_serve`, a member that fails its check is waited for."""

    def __init__(
        self,
        appliance: Appliance,
        backend: Backend,
        plan: Plan,
        stated: Settings,
        note: Callable[[str], None],
        *,
        must_serve: bool,
    ) -> None:
        self._appliance = appliance
        self._backend = backend
        self._plan = plan
        self._stated = stated
        self._note = note
        self._must_serve = must_serve
        # The servers that it has added.
        self.made: list[str] = []
        # For each member on trial, the server that is tried: the member itself, or its stand-in.
        self.tried: dict[str, str] = {}

    def run(self) -> dict[str, Server]:
        """Returns the backend's servers once those on trial have been checked."""
        for goal in self._plan.goals:
            if goal.work is Work.CREATE:
                if self._must_serve:
                    self._require_answer_if_unsure(goal)
                self.create(goal)
                self.made.append(goal.name)
            if goal.work in (Work.CREATE, Work.ADMIT):
                self.tried[goal.name] = goal.name
            elif goal.work in (Work.MOVE, Work.RECREATE) and not goal.is_held:
                self._add_stand_in(goal)
        return self.check(list(self.tried.values()))

    def _require_answer_if_unsure(self, goal: Goal) -> None:
        """With no file and no other member, nothing tells whether the backend would have checked it."""
        found = self._plan.found
        has_members = not all(map(STAND_IN.fullmatch, found.present()))
        if found.section or has_members or goal.settings.keys() & {"check", "track"}:
            return
        if not self._answers(goal.member, goal.settings):
            advice = "HAProxy's file cannot be read, so state the setting 'check' as true or false"
            raise Failure(Kind.REJECTED, f"{goal.name} does not answer; {advice}")

    def create(self, goal: Goal) -> None:
        left_out = self._backend.add(goal.member, goal.settings, self._optional(goal))
        if lacking := [key for key in left_out if key not in _FOR_NAMES]:
            self._note(f"HAProxy gives '{lacking[0]}' of default-server only to the members in its file")

    def check(self, names: Collection[str], *, is_probe: bool = False) -> dict[str, Server]:
        servers = self._backend.servers(*names)
        for name in names:
            # The stand-in of a step that was cut off may be all that serves.
            if not servers[name].is_serving:
                self._backend.start_check(servers[name])

        def checked() -> list[dict[str, Server]]:
            servers = self._backend.servers(*names)
            if is_probe or not self._must_serve:
                return [servers] if all(servers[name].has_verdict for name in names) else []
            for member, name in self.tried.items():
                if name in names and (reason := obstacle(servers[name])):
                    raise cannot_serve(member, reason)
            return [servers] if all(servers[name].has_passed for name in names) else []

        return self._appliance.wait_until(checked, f"the health check of {', '.join(names)}")[0]

    def require_successor(self, servers: dict[str, Server]) -> None:
        """Refuse a list that would take the last healthy member out of service."""
        losing = [*self._plan.leaving]
        heirs = {}
        for goal in self._plan.goals:
            is_reworked = goal.work in (Work.MOVE, Work.RECREATE)
            if is_reworked:
                losing.append(goal.name)
            can_take_over = not is_reworked or goal.name in self.tried
            if can_take_over and not goal.is_held and goal.settings.get("weight") != "0":
                heirs[self.tried.get(goal.name, goal.name)] = goal
        losing = [
            name for name in losing if name in servers and servers[name].is_serving and name not in heirs
        ]
        if not losing:
            return

        def judged() -> list[list[Server]]:
            now = self._backend.servers(*heirs)
            passed = [now[name] for name in heirs if _can_serve(now[name], heirs[name])]
            is_certain = any(each.is_checked for each in passed) or all(
                now[name].has_verdict for name in heirs
            )
            return [passed] if is_certain else []

        [passed] = self._appliance.wait_until(judged, "the first health check of the listed members")
        if any(each.is_checked for each in passed):
            return
        if any(self._answers(_as_member(each), heirs[each.name].settings) for each in passed):
            return
        if passed and not any(self._is_healthy(servers[name]) for name in losing):
            return
        raise would_empty(losing)

    def _is_healthy(self, server: Server) -> bool:
        settings = self._plan.found.known_settings(server.name) or {}
        return server.is_checked or self._answers(_as_member(server), settings)

    def _answers(self, member: Member | None, settings: Settings) -> bool:
        """Have HAProxy check a copy of a member that has no check. Where it cannot, the member counts."""
        if member is None or "track" in settings:
            return True
        settings = settings | _PROBE
        probe = _stand_in(member, settings)
        if probe.name not in self._plan.found.servers:
            try:
                self._backend.add(probe, settings, optional=settings)
            except StaticAlgorithm:
                return True
        self.made.append(probe.name)
        return self.check([probe.name], is_probe=True)[probe.name].has_passed

    def _add_stand_in(self, goal: Goal) -> None:
        if not goal.can_copy:
            return
        settings = goal.settings | {"id": OFF, "guid": OFF}
        stand_in = _stand_in(goal.member, settings)
        if stand_in.name not in self._plan.found.servers:
            optional = settings if goal.work is Work.MOVE else self._optional(goal)
            try:
                self._backend.add(stand_in, settings, optional)
            except StaticAlgorithm:
                if goal.work is Work.RECREATE:
                    raise
                return
            self.made.append(stand_in.name)
        self.tried[goal.name] = stand_in.name

    def _optional(self, goal: Goal) -> list[str]:
        defaults = self._plan.found.defaults
        inherited = [key for key, value in goal.settings.items() if defaults.get(key) == value]
        return [key for key in (*inherited, *_FOR_NAMES) if key not in self._stated]


def would_empty(losing: Collection[str]) -> Failure:
    reason = f"no listed member can take over from {', '.join(losing)}, so the pool would serve nobody"
    return Failure(Kind.REJECTED, f"{reason}; 'allow_empty: true' allows that")


def _as_member(server: Server) -> Member | None:
    """None for one whose address is a name, or whose port follows the client's."""
    if normal_endpoint(server.endpoint) is None:
        return None
    return Member(name=server.name, address=server.address, port=server.port)


def _can_serve(server: Server, goal: Goal) -> bool:
    has_weight = server.weight > 0 or "weight" in goal.tuning
    return server.has_passed and has_weight and obstacle(server) is None


def _stand_in(member: Member, settings: Settings) -> Member:
    """A step that is repeated finds it by its name."""
    digest = hashlib.sha256(repr([member.endpoint, sorted(settings.items())]).encode()).hexdigest()[:8]
    return Member(name=f"{member.name}:trial-{digest}", address=member.address, port=member.port)
