"""A fake FortiGate, with or without VDOMs, that takes each command only where FortiOS does."""

import copy
import ipaddress
import re
import shlex
import uuid

GLOBAL_SECTIONS = ("system admin", "system global")
TABLES = ("system admin", "firewall address", "firewall policy", "vdom")
SETTINGS = ("password", "hostname", "comment", "subnet", "name", "dstaddr", "nat", "uuid")
UNKNOWN = "Unknown action 0"


def parse_error(word):
    return f"command parse error before '{word}'\nCommand fail. Return code -61"


class FakeFortiGate:
    """`running` has the settings of each section, by the lines that lead to it."""

    def __init__(self, fake, *, vdoms, role=""):
        self.vdoms, self.role = vdoms, role
        self.in_global = ("config global",) if vdoms else ()
        self.in_root = ("config vdom", "edit root") if vdoms else ()
        self.running = {self.account(name): {"password": f"{name}-Old-7"} for name in ("admin", "ops")}
        # A transaction outlasts its session, and keeps what it has touched locked.
        self.candidate = None
        self.has_transactions = True
        fake.greet, fake.show_prompt, fake.echo = self._log_in, self._prompt, self._echo
        fake.on("", self._answer)

    def account(self, name):
        return (*self.in_global, "config system admin", f"edit {name}")

    def _log_in(self, line):
        line.path, line.edits = (), {}
        name = line.ask("fw1 login: ")
        if line.ask("Password: ") != self.running[self.account(name)]["password"]:
            line.send("Login incorrect\n")
            raise EOFError

    def _prompt(self, line):
        section = f"({line.path[-1].split()[-1]}) " if line.path else ""
        line.send(f"\nfw1{self.role} {section}# ")

    def _echo(self, line, typed):
        """A question mark asks for help, and is text only after Ctrl-V."""
        line.command = re.sub(r"(?<!\x16)\?|\x16", "", typed)
        line.send(line.command + "\n")

    def _answer(self, line):
        if line.command and (reply := self._reply(line, *shlex.split(line.command))):
            line.send(reply + "\n")

    def _reply(self, line, verb, *words):
        rest = " ".join(words)
        if line.path in ((), self.in_global, self.in_root):
            verbs = {"config": self._config, "get": self._status, "execute": self._execute}
            verbs["show"] = self._show_all
            if self.vdoms and line.path == self.in_root:
                verbs["next"] = self._leave_vdom
        elif line.path[-1].removeprefix("config ") in TABLES:
            verbs = {"edit": self._edit, "delete": self._delete}
        else:
            verbs = {"set": self._set, "unset": self._unset, "show": self._show, "abort": self._abort}
            if line.path[-1].startswith("edit "):
                verbs["next"] = self._next
        if line.path:
            verbs["end"] = self._end
        return verbs[verb](line, rest) if verb in verbs else UNKNOWN

    def _status(self, line, rest):
        mode = "multiple" if self.vdoms else "disable"
        return f"Version: FortiGate-VM64 v7.6.7,build3704\nVirtual domain configuration: {mode}"

    def _execute(self, line, rest):
        if not (self.has_transactions and rest.startswith("config-transaction ")):
            return parse_error(rest.split()[0])
        if rest.endswith("commit"):
            self.running = self.candidate
        self.candidate = copy.deepcopy(self.running) if rest.endswith("start") else None
        return ""

    def _config(self, line, name):
        places = dict.fromkeys(("firewall address", "firewall policy"), self.in_root)
        places |= dict.fromkeys(GLOBAL_SECTIONS, self.in_global)
        if self.vdoms:
            places |= {"global": (), "vdom": ()}
        if places.get(name) != line.path:
            return parse_error(name.split()[0])
        line.path += (f"config {name}",)
        return ""

    @property
    def _store(self):
        return self.running if self.candidate is None else self.candidate

    def _edit(self, line, name):
        line.path += (f"edit {name}",)
        if line.path == self.in_root:
            return "current vf=root:0"
        return "" if line.path in self._store else f"new entry '{name}' added"

    def _set(self, line, rest):
        key, _, value = rest.partition(" ")
        if key not in SETTINGS:
            return parse_error(key)
        if (
            key == "dstaddr"
            and (*self.in_root, "config firewall address", f"edit {value}") not in self._store
        ):
            return f"entry not found in datasource\n\nvalue parse error before '{value}'"
        if key == "subnet":
            value = ipaddress.ip_interface(value.replace(" ", "/")).with_netmask.replace("/", " ")
        if key != "uuid":  # Here it follows from the entry's name.
            line.edits[key] = value
        return "Warning: the comment is long" if key == "comment" and len(value) > 20 else ""

    def _unset(self, line, key):
        line.edits.pop(key, None)
        self._store.get(line.path, {}).pop(key, None)

    def _delete(self, line, name):
        if any(settings.get("dstaddr") == name for settings in self._store.values()):
            return "The entry is used by other 1 entries\nCommand fail. Return code -23"
        if self._store.pop((*line.path, f"edit {name}"), None) is None:
            return "entry is not found in table\nCommand fail. Return code 1"
        return ""

    def _show_all(self, line, rest):
        """Without defaults, and with each password encrypted anew."""
        lines = []
        for path, settings in self.running.items():
            outer = next(each for each in (self.in_root, self.in_global) if path[: len(each)] == each)
            table, *entry = path[len(outer) :]
            shown = {
                key: f'"{value}"' for key, value in settings.items() if (key, value) != ("nat", "disable")
            }
            if "password" in shown:
                shown["password"] = f"ENC {uuid.uuid4().hex}"
            if table.startswith("config firewall"):
                shown["uuid"] = uuid.uuid5(uuid.NAMESPACE_OID, path[-1])
            body = [f"    set {key} {value}" for key, value in shown.items()]
            if entry:
                body = [f"    {each}" for each in (f'edit "{entry[0][5:]}"', *body, "next")]
            lines += [*outer, table, *body, "end", *["end"] * bool(outer)]
        return "\n".join(lines)

    def _leave_vdom(self, line, rest):
        line.path = line.path[:-1]

    def _show(self, line, rest):
        """It leaves out the way into the VDOM."""
        table, entry = line.path[-2:]
        settings = [f'        set {key} "{value}"' for key, value in line.edits.items()]
        return "\n".join([table, f"    {entry}", *settings, "    next", "end"])

    def _next(self, line, rest):
        self._store.setdefault(line.path, {}).update(line.edits)
        line.path, line.edits = line.path[:-1], {}

    def _end(self, line, rest):
        if line.edits:
            self._store.setdefault(line.path, {}).update(line.edits)
        self._abort(line, rest)

    def _abort(self, line, rest):
        line.path, line.edits = line.path[: -2 if line.path[-1].startswith("edit ") else -1], {}
