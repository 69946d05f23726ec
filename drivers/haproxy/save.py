"""Makes HAProxy's file hold the members that are running."""

from collections.abc import Iterator

from bootstrapper.driver import Appliance, Failure, Kind, Mistake

from .backend import Backend
from .change import look
from .machine import ConfigFile, await_reloads
from .members import ON, in_force
from .plan import STAND_IN, Found, line_for, unknown_settings
from .runtime import ask, process_id, table
from .section import ServerLine


class Saver:
    def __init__(self, appliance: Appliance) -> None:
        if not appliance.options.config:
            example = "options: {config: /etc/haproxy/haproxy.cfg}"
            raise Mistake(f"'save' has to know HAProxy's file; give the appliance {example}")
        self._appliance = appliance
        self.changed = False

    def differences(self) -> list[str]:
        return [
            f"{'+' if line else '-'} the file's line for {file.backend}/{name}"
            for file, lines in self._unsaved()
            for name, line in lines.items()
        ]

    def save(self) -> None:
        process = process_id(self._appliance)
        for file, lines in self._unsaved():
            self.changed |= bool(lines)
            file.write(lines)
        if self.changed:
            await_reloads(self._appliance)
            if process_id(self._appliance) != process and self.differences():
                reason = "HAProxy was reloaded just before the file was written; reload it again"
                raise Failure(Kind.REJECTED, reason)

    def _unsaved(self) -> Iterator[tuple[ConfigFile, dict[str, ServerLine | None]]]:
        """For each backend that is in the file, and has its members as plain lines."""
        names = [line for line in table(ask(self._appliance, "show backend")) if line and line[0] != "#"]
        files = [ConfigFile(self._appliance, name) for name in names]
        kept = [file for file in files if file.has_plain_backend()]
        if not kept:
            raise Failure(Kind.REJECTED, f"{self._appliance.options.config} has none of HAProxy's backends")
        for file in kept:
            found = look(self._appliance, Backend(self._appliance, file.backend), file)
            yield file, _changes(found)


def _changes(found: Found) -> dict[str, ServerLine | None]:
    changes: dict[str, ServerLine | None] = {}
    for name in sorted(found.endpoints().keys() - found.present().keys()):
        changes[name] = None
    for name, server in found.servers.items():
        is_held = found.is_held(server)
        # A member that is joining or leaving is left to its own step.
        if STAND_IN.fullmatch(name) or (server.forced_state != "ready" and not is_held):
            continue
        known, old = found.known_settings(name), found.line(name)
        if known is None and server.settings["ssl"] == ON:
            raise unknown_settings(name, "its line cannot be written")
        if known is None:
            known = found.defaults | in_force(server.settings)
        settings = known | {"weight": server.settings["weight"]}
        address = old.address if old and old.endpoint is None else server.endpoint
        line = line_for(address, settings, old, is_held)
        if not line.means(old):
            changes[name] = line
    return changes
