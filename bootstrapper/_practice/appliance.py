"""The simulation's state and its command language. It routes nothing."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from bootstrapper import __version__

BANNER = """\
##############################################################
#  Practice appliance. This is a simulation, not a device.   #
##############################################################
"""
_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}"
# A setting replaces the one whose first group is the same.
_SETTINGS = (rf"(ip route {_ADDRESS}/\d\d? {_ADDRESS})", r"(ntp server \S+)", r"(vlan \d{1,4}) name \S+")
# As on IOS, such a line is taken and never shown.
_UNSEEN = r"(no )?snmp-server user \S+"


@dataclass
class Simulator:
    username: str = "admin"
    password: str = "admin"
    is_factory_fresh: bool = True
    hostname: str = "practice"
    settings: dict[str, str] = field(default_factory=dict)
    saved: str = ""

    def configuration(self) -> str:
        return "\n".join([f"hostname {self.hostname}", *self.settings.values()])


@dataclass
class SimulatorShell:
    """One login. `ask` shows a prompt and reads a line, echoing it or not."""

    appliance: Simulator
    say: Callable[[str], None]
    ask: Callable[[str, bool], str]
    configuring: bool = False

    def serve(self) -> None:
        self.say(BANNER)
        while self.appliance.is_factory_fresh:
            self._change_password()
        while True:
            mode = "(config)" if self.configuring else ""
            line = " ".join(self.ask(f"{self.appliance.hostname}{mode}# ", True).split())
            if line == "exit" and not self.configuring:
                return
            handle = self._configure if self.configuring else self._execute
            if line and (reply := handle(line)):
                self.say(reply)

    def _change_password(self) -> None:
        self.say("You must change the factory password before you go on.")
        chosen = self.ask("New password: ", False)
        if len(chosen) < 8:
            self.say("The password must have at least 8 characters.")
        elif chosen != self.ask("Retype new password: ", False):
            self.say("The passwords differ.")
        else:
            self.appliance.password, self.appliance.is_factory_fresh = chosen, False

    def _execute(self, line: str) -> str:
        match line:
            case "configure":
                self.configuring = True
                return ""
            case "show version":
                return f"Practice appliance {__version__} (simulation)"
            case "show running-config":
                return self.appliance.configuration()
            case "show startup-config":
                return self.appliance.saved
            case "save":
                self.appliance.saved = self.appliance.configuration()
                return "Saved."
        return f"% Unknown command: {line}"

    def _configure(self, line: str) -> str:
        settings = self.appliance.settings
        if line in ("end", "exit"):
            self.configuring = False
        elif name := re.fullmatch(r"hostname ([\w.-]+)", line):
            self.appliance.hostname = name[1]
        elif key := _key_of(line):
            settings[key] = line
        elif line.startswith("no ") and line[3:] in settings.values():
            del settings[_key_of(line[3:])]
        elif not re.fullmatch(_UNSEEN, line):
            return f"% Invalid setting: {line}"
        return ""


def _key_of(line: str) -> str:
    """Empty if the line is no setting."""
    for pattern in _SETTINGS:
        if found := re.fullmatch(pattern, line):
            return found[1]
    return ""
