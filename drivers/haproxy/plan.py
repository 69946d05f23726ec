"""Works out what a step has to do for each member, and refuses what cannot be done. It changes nothing."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from bootstrapper.driver import Failure, Kind

from .backend import RETIRED
from .members import OFF, ON, Member, Settings, in_force, normal_address
from .section import Section, ServerLine
from .server import Server

# A copy of a member, with which a new address or new settings are tried.
STAND_IN = re.compile(r"(.+):trial-[0-9a-f]{8}")


class Work(Enum):
    NONE = auto()
    CREATE = auto()
    # It exists, and has to pass its check and be put in service.
    ADMIT = auto()
    MOVE = auto()
    # HAProxy can change only a few settings of a server that exists.
    RECREATE = auto()


@dataclass(frozen=True)
class Found:
    """All that is known of a backend."""

    servers: Mapping[str, Server]
    states_left: Mapping[str, str]
    settings_given: Mapping[str, Settings]
    # Those with no record that were added at run time, so that no file has given them hidden settings.
    dynamic: Collection[str]
    # None if HAProxy's configuration cannot be read.
    section: Section | None
    # The step keeps the section's lines.
    keeps_lines: bool

    def line(self, name: str) -> ServerLine | None:
        return self.section.servers.get(name) if self.section else None

    @property
    def defaults(self) -> Settings:
        return self.section.defaults if self.section else {}

    def known_settings(self, name: str) -> Settings | None:
        if name in self.settings_given:
            return self.settings_given[name]
        line = self.line(name)
        return line.settings if line else None

    def present(self) -> dict[str, Server]:
        """The servers, less those that have left and could not be deleted."""
        return {name: server for name, server in self.servers.items() if not self._is_retired(server)}

    def _is_retired(self, server: Server) -> bool:
        return server.forced_state == "maint" and self.states_left.get(server.name) == RETIRED

    def endpoints(self) -> dict[str, str | None]:
        """Of the members that run, and of those that a reload would bring."""
        lines = self.section.servers if self.section and self.keeps_lines else {}
        running = {name: server.endpoint for name, server in self.present().items()}
        return {name: line.endpoint for name, line in lines.items()} | running

    def is_held(self, server: Server) -> bool:
        """Whether someone else has put it in maintenance or drain."""
        ours = ("ready", self.states_left.get(server.name))
        return server.forced_state not in ours and not self._is_retired(server)


@dataclass
class Goal:
    """What is wanted of one member."""

    member: Member
    server: Server | None
    # All that it is to have, as far as they are known.
    settings: Settings
    work: Work = Work.NONE
    # Those of its settings that change, and those among them that HAProxy can change in a running member.
    changed: Settings = field(default_factory=dict)
    tuning: Settings = field(default_factory=dict)
    # "health" and "agent", if they are stated and have been turned off.
    to_enable: list[str] = field(default_factory=list)
    # It stays in the state into which someone else has put it.
    is_held: bool = False
    # `settings` are enough to make another server like it.
    can_copy: bool = True
    # Its line in the file, if the step keeps that.
    line: ServerLine | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def changes_server(self) -> bool:
        return self.work is not Work.NONE or bool(self.tuning or self.to_enable)


@dataclass(frozen=True)
class Plan:
    found: Found
    goals: Collection[Goal]
    leaving: Collection[str]

    def lines_due(self) -> dict[str, ServerLine]:
        """A dead member gets no line, since after a reload it would get requests until its first check."""
        due = {}
        for goal in self.goals:
            old = self.found.line(goal.name)
            is_dead = goal.work is Work.NONE and not goal.is_held and goal.server and not goal.server.is_up
            if goal.line and not goal.line.means(old) and (old or not is_dead):
                due[goal.name] = goal.line
        return due

    def differences(self) -> list[str]:
        servers = self.found.servers
        changing = [goal for goal in self.goals if goal.changes_server]
        old = [
            servers[name] for name in (*self.leaving, *(goal.name for goal in changing)) if name in servers
        ]
        lines = [f"- {server.name} {server.endpoint} {server.state}" for server in old]
        for goal in changing:
            state = goal.server.state if goal.server and goal.is_held else "ready"
            settings = [f"{key}={value}" for key, value in goal.changed.items()]
            lines.append(" ".join(["+", goal.name, goal.member.endpoint, state, *settings]))
        lines += [f"- the file's line for {name}" for name in self.leaving if name not in servers]
        return lines + [f"+ the file's line for {name}" for name in self.lines_due()]


def goal_for(member: Member, stated: Settings, found: Found, *, must_serve: bool) -> Goal:
    server = found.servers.get(member.name)
    if server is None:
        goal = Goal(member, None, _settings_of_new(member.name, stated, found), Work.CREATE)
        if must_serve and goal.settings.get("weight") == "0":
            goal.settings["weight"] = "1"
    else:
        goal = _goal_for_existing(member, server, stated, found, must_serve)
    if "track" in stated and "check" not in stated:  # HAProxy takes only one of the two.
        goal.settings["check"] = OFF
    if must_serve and goal.settings.get("backup") == ON and "backup" not in stated:
        raise cannot_serve(goal.name, "it is a backup; state the setting 'backup' as true or false")
    if found.keeps_lines:
        goal.line = _line_of_goal(goal, stated, found)
    return goal


def cannot_serve(name: str, reason: str) -> Failure:
    return Failure(Kind.REJECTED, f"{name} would get no request, because {reason}")


def obstacle(server: Server) -> str | None:
    """What keeps requests from a member, of the things that no command and no check of its own can mend."""
    if server.imposed_state != "ready":
        return f"the server that it tracks, or the DNS, keeps it in {server.imposed_state}"
    if server.agent_says_down:
        return "its agent says that it is down"
    if not server.is_up and not server.has_check and server.state != "maint":
        return "it is down, and has no check of its own that could bring it up"
    return None


def _settings_of_new(name: str, stated: Settings, found: Found) -> Settings:
    """HAProxy itself gives a server that is added at run time nothing of `default-server`."""
    line = found.line(name)
    settings = (line.settings if line else found.defaults) | stated
    if "check" in settings or "track" in settings:
        return settings
    others = [each for each in found.servers.values() if each.has_check and not STAND_IN.fullmatch(each.name)]
    if not others:
        return settings
    common = {"check": ON}
    for key in ("port", "rise", "fall"):
        values = {each.settings.get(key) for each in others}
        if not found.section and len(values) == 1 and None not in values:
            common[key] = others[0].settings[key]
    if common.get("port") in {str(each.port) for each in others}:
        del common["port"]
    return common | settings


def _goal_for_existing(
    member: Member, server: Server, stated: Settings, found: Found, must_serve: bool
) -> Goal:
    known = found.known_settings(member.name)
    present = {"maxconn": "0"} | (known or {}) | server.settings
    wanted = _following_the_move(member, server) | stated
    wanted.pop("disabled", None)
    is_held = found.is_held(server) and "disabled" not in stated
    if must_serve:
        wanted |= _to_make_it_serve(member, server, stated, found, is_held)
        is_held = False

    base = in_force(server.settings) if known is None else known | {"weight": server.settings["weight"]}
    goal = Goal(member, server, found.defaults | base | wanted, is_held=is_held)
    if known is not None and found.line(member.name):  # A later `default-server` is not for its line.
        goal.settings = base | wanted
    if known is None:
        goal.can_copy = member.name in found.dynamic and server.settings["ssl"] == OFF
    unset = None if known is None else OFF
    goal.changed = {key: value for key, value in wanted.items() if present.get(key, unset) != value}
    tunable = ("maxconn",) if server.has_agent else ("maxconn", "weight")
    goal.tuning = {key: value for key, value in goal.changed.items() if key in tunable}
    if stated.get("check") == ON and server.has_check and not server.is_checked:
        goal.to_enable.append("health")
    if stated.get("agent-check") == ON and server.has_agent and not server.asks_agent and not is_held:
        goal.to_enable.append("agent")
    _choose_work(goal, server, must_serve)

    if is_held:
        goal.notes.append(f"{goal.name} stays in {server.forced_state}, which was not set by a job")
    weight = int((known or {}).get("weight", server.first_weight))
    if "weight" not in wanted and not server.has_agent and (server.weight != weight or not server.weight):
        goal.notes.append(f"{goal.name} keeps its weight of {server.weight}, which was not set by this job")
    return goal


def _choose_work(goal: Goal, server: Server, must_serve: bool) -> None:
    movable = ("port", "addr") if server.has_check else ()
    fixed = [key for key in goal.changed if key not in (*goal.tuning, *movable)]
    if fixed and goal.is_held:
        goal.notes.append(f"{goal.name} gets '{fixed[0]}' once it is in service again")
        # Its line must not claim what it does not have.
        goal.settings = {key: value for key, value in goal.settings.items() if key not in fixed}
        goal.changed = {key: value for key, value in goal.changed.items() if key not in fixed}
        fixed = []
    if fixed and not goal.can_copy:
        raise unknown_settings(goal.name, f"'{fixed[0]}' cannot be made sure of")
    if fixed:
        goal.work = Work.RECREATE
    elif server.endpoint != goal.member.endpoint or any(key in goal.changed for key in movable):
        goal.work = Work.MOVE
    elif not goal.is_held and (server.forced_state != "ready" or (must_serve and not server.is_up)):
        goal.work = Work.ADMIT


def _following_the_move(member: Member, server: Server) -> Settings:
    """A check of the member's own address or port goes with it."""
    settings = {}
    if server.has_check and server.settings.get("port") == str(server.port) and member.port != server.port:
        settings["port"] = str(member.port)
    address = normal_address(member.address)
    if server.has_check and server.check_address == server.address and address != server.address:
        settings["addr"] = address
    return settings


def _to_make_it_serve(
    member: Member, server: Server, stated: Settings, found: Found, is_held: bool
) -> Settings:
    """What the file has turned off is turned on. What an operator has turned off since is refused."""
    line = found.line(member.name)
    is_by_hand = line is not None and line.by_hand
    who = "by hand or by its agent" if server.has_agent else "by hand"
    is_spare = (
        server.was_disabled_in_file and server.state == "maint" and member.name not in found.states_left
    )
    if is_held and (is_by_hand or not is_spare):
        advice = "make it ready, or state the setting 'enabled: true'"
        raise cannot_serve(member.name, f"it was put in {server.forced_state} {who}; {advice}")
    if server.endpoint == member.endpoint and (reason := obstacle(server)):
        raise cannot_serve(member.name, reason)
    if server.weight or ("weight" in stated and not (server.has_agent and server.first_weight)):
        return {}
    if server.first_weight or is_by_hand:
        raise cannot_serve(member.name, f"its weight was set to 0 {who}")
    return {"weight": "1"}


def _line_of_goal(goal: Goal, stated: Settings, found: Found) -> ServerLine:
    if not goal.can_copy:
        raise unknown_settings(goal.name, "its line cannot be written")
    old = found.line(goal.name)
    address = goal.member.endpoint
    if old and old.endpoint is None and goal.server and goal.server.endpoint == address:
        address = old.address
    return line_for(address, goal.settings, old, goal.is_held, is_weight_stated="weight" in stated)


def line_for(
    address: str, settings: Settings, old: ServerLine | None, is_held: bool, *, is_weight_stated: bool = False
) -> ServerLine:
    is_out = is_held or (settings.get("weight") == "0" and not is_weight_stated)
    was_written_out = old is not None and (
        old.settings.get("disabled") == ON or old.settings.get("weight") == "0"
    )
    by_hand = is_out and (old is None or old.by_hand or not was_written_out)
    settings = settings | {"disabled": ON if is_held else OFF}
    return ServerLine(address, settings, by_hand)


def unknown_settings(name: str, consequence: str) -> Failure:
    reason = f"HAProxy does not show all the settings of {name}, which no job has made, so {consequence}"
    return Failure(
        Kind.REJECTED, f"{reason}; name its file in the option 'config', or remove the member first"
    )
