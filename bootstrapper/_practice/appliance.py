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
_SETTINGS = (rf"ip route {_ADDRESS}/\d\d? {_ADDRESS}", r"ntp server \S+", r"vlan \d{1,4} name \S+")


@dataclass
class Simulator:
    username: str = "admin"
    password: str = "admin"
    is_factory_fresh: bool = True
    hostname: str = "practice"
    settings: list[str] = field(default_factory=list)
    saved: str = ""

    def configuration(self) -> str:
        return "\n".join([f"hostname {self.hostname}", *self.settings])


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
        elif line.startswith("no ") and line[3:] in settings:
            settings.remove(line[3:])
        elif not any(re.fullmatch(pattern, line) for pattern in _SETTINGS):
            return f"% Invalid setting: {line}"
        elif line not in settings:
            settings.append(line)
        return ""
