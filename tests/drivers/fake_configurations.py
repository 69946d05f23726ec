"""Fakes of Junos, PAN-OS and IOS that keep a configuration, and show it in another form than it is typed.

They were written from documentation, so they show only that `ensure` copes with what we have read.
"""

import copy
import hashlib
import re
import shlex
from itertools import groupby


def hashed(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class Fake:
    def __init__(self, fake):
        fake.show_prompt = lambda line: line.send(self.prompt(line))
        fake.greet = lambda line: (line.ask("login: "), line.ask("Password: "))
        fake.echo = self._echo
        fake.on("", self._answer)

    def _echo(self, line, command):
        line.command = command.strip()
        line.send(command + "\n")

    def _answer(self, line):
        if line.command and (reply := self.reply(line, line.command)):
            line.send(reply + "\n")


class SetLines(Fake):
    """A configuration is a tree of words. All users share the candidate."""

    def __init__(self, fake, *lines):
        super().__init__(fake)
        self.candidate = {}
        for line in lines:
            self.change(line)
        self.running = copy.deepcopy(self.candidate)

    def prompt(self, line):
        return "\n[edit]\nadmin@fw# " if line.mode else "admin@fw> "

    def shown(self):
        return "\n".join(self.lines(self.running))

    def lines(self, tree, start="set"):
        for word, inner in tree.items():
            line = f'{start} "{word}"' if " " in word else f"{start} {word}"
            yield from self.lines(inner, line) if inner else [line]

    def change(self, command):
        verb, *words = shlex.split(command)
        if verb not in ("set", "delete") or "bogus" in words or words[-1] in self.needing_names:
            return self.unknown
        if verb == "delete":
            return self.delete(words)
        node = self.candidate
        for word in words:
            if word in self.single:
                node.pop(word, None)
            node = node.setdefault(word, {})
        return ""

    def delete(self, words):
        """The nodes above stay, but for a keyword that has lost its last value."""
        nodes = [self.candidate]
        for word in words:
            if word not in nodes[-1]:
                return self.absent
            nodes.append(nodes[-1][word])
        del nodes[-2][words[-1]]
        for word, above in reversed(list(zip(words[:-1], nodes, strict=False))):
            if above[word] or word not in (*self.single, *self.needing_names, *self.containers):
                break
            del above[word]
        return ""

    def pending(self):
        old, new = set(self.lines(self.running)), set(self.lines(self.candidate))
        return "\n".join([*(f"-{each}" for each in old - new), *(f"+{each}" for each in new - old)])


class FakeJunos(SetLines):
    unknown, absent = "syntax error.", "warning: statement not found"
    single = ("host-name", "description", "peer-as", "class", "encrypted-password", "root-login", "location")
    needing_names = ("unit", "family", "address", "user", "group", "neighbor")
    containers = ("interfaces", "protocols", "bgp", "login", "snmp")
    # What comes back unless a commit confirms.
    unconfirmed = None

    def change(self, command):
        def encrypted(found):
            return f"encrypted-password $6${hashed(found[1])}"

        command = re.sub(r"(interfaces \S+)\.(\d+)", r"\1 unit \2", command)
        return super().change(re.sub(r"plain-text-password-value (\S+)", encrypted, command))

    def reply(self, line, command):
        if not line.mode:
            line.mode = command * command.startswith("configure")
            if command.startswith("show configuration"):
                return self.shown()
            return "Junos: 23.4" if command == "show version" else ""
        if command.startswith("show | compare"):
            return re.sub("(?m)^.", r"\g<0> ", self.pending())
        if command.startswith("commit"):
            return self._commit(line, command)
        if command == "rollback 0" or (command.startswith("exit") and "exclusive" in line.mode):
            self.candidate = copy.deepcopy(self.running)
        if command.startswith("exit"):
            line.mode = ""
        elif command == "rollback 0":
            return "load complete"
        return self.change(command) if line.mode and command != "top" else ""

    def _commit(self, line, command):
        users = self.candidate.get("system", {}).get("login", {}).get("user", {})
        if not all("class" in user for user in users.values()):
            return (
                "Missing mandatory statement: 'class'\nerror: commit failed: (missing mandatory statements)"
            )
        for number, user in enumerate(users.values(), 2000):
            user.setdefault("uid", {str(number): {}})
        self.unconfirmed = self.running if "confirmed" in command else None
        self.running, line.mode = copy.deepcopy(self.candidate), ""
        return "commit complete"


class FakePanOs(SetLines):
    unknown, absent = "Invalid syntax.", "Object doesn't exist"
    single = ("hostname", "ip-netmask", "action", "description")
    needing_names = ()
    containers = ("address", "rulebase", "security", "rules", "destination")

    def lines(self, tree, start="set"):
        if start.endswith(" destination") and len(tree) > 1:
            return [f"{start} [ {' '.join(tree)} ]"]
        return super().lines(tree, start)

    def _used(self):
        rules = self.candidate.get("rulebase", {}).get("security", {}).get("rules", {})
        return {name for rule in rules.values() for name in rule.get("destination", ())}

    def delete(self, words):
        if words[0] == "address" and words[-1] in self._used():
            return f"Server error : {words[-1]} cannot be deleted because of references from:"
        return super().delete(words)

    def reply(self, line, command):
        if not line.mode:
            line.mode = command * (command == "configure")
            return {"show chassis-ready": "yes", "show config diff": self.pending()}.get(command)
        if command == "show":
            return "\n".join(self.lines(self.candidate))
        if command.startswith("commit"):
            if not self._used() <= self.candidate.get("address", {}).keys():
                return "Validation Error:\n destination is not a valid reference\nCommit failed"
            self.running = copy.deepcopy(self.candidate)
            return "Configuration committed successfully"
        if command.startswith("revert config"):
            self.candidate = copy.deepcopy(self.running)
            return "All changes were reverted from configuration"
        line.mode = "" if command == "exit" else line.mode
        return self.change(command) if line.mode and command != "top" else ""


class FakeIos(Fake):
    """`running` has the lines under each line of the top. With an archive, it has a revert timer."""

    invalid = "% Invalid input detected at '^' marker."
    sections = r"interface \S+|vlan \d+|router bgp \d+|ip access-list extended \S+"
    inner = r"(no )?(description|name|ip address|shutdown|neighbor|permit|deny|\d+)\b.*"
    single = (
        r"hostname|username \S+|banner motd|description|name|ip address|neighbor \S+ (remote-as|description)"
    )

    def __init__(self, fake, *, has_archive):
        super().__init__(fake)
        self.has_archive, self.unconfirmed, self.saved = has_archive, None, ""
        self.running = {
            "hostname sw": [],
            "vlan 11": [],
            "interface GigabitEthernet2": ["no ip address", "shutdown"],
            "banner motd ^C\nOld\n^C": [],
        }

    def prompt(self, line):
        return f"sw({'config' if line.mode == 'top' else 'config-sub'})#" if line.mode else "sw#"

    def shown(self):
        """VLANs without a name are shown as ranges."""
        bare = [top for top, inner in self.running.items() if top.startswith("vlan ") and not inner]
        numbers = sorted(int(top[5:]) for top in bare)
        runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0])]
        lines = ["vlan " + ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)]
        for top in sorted(self.running.keys() - set(bare)):
            lines += [top, *(f" {each}" for each in sorted(self.running[top])), "!"]
        return "\n".join(lines)

    def reply(self, line, command):
        if not line.mode:
            return self._execute(line, command)
        if command == "exit":
            line.mode = "" if line.mode == "top" else "top"
            return ""
        if line.mode != "top" and re.fullmatch(self.inner, command):
            return self._in_section(self.running[line.mode], command)
        line.mode = "top"
        return self._remove(line, command[3:]) if command.startswith("no ") else self._add(line, command)

    def _execute(self, line, command):
        if command.startswith("configure terminal"):
            line.mode, self.unconfirmed = "top", copy.deepcopy(self.running) if "revert" in command else None
        elif command == "configure revert now":
            self.running, self.unconfirmed = self.unconfirmed, None
            return "Rollback Done"
        elif command == "configure confirm":
            self.unconfirmed = None
        elif command == "write memory":
            self.saved = self.shown()
            return "[OK]"
        elif command == "show startup-config":
            return self.saved
        archive = (
            "The next archive file will be named a-1" if self.has_archive else " Archive feature not enabled"
        )
        return {
            "show version": "Cisco IOS",
            "show archive": archive,
            "show running-config": self.shown(),
        }.get(command)

    def _rivals(self, lines, command):
        key = re.match(self.single, command)
        return [each for each in lines if key and each.removeprefix("no ").startswith(key[0])]

    def _add(self, line, command):
        if re.fullmatch(self.sections, command):
            line.mode = command
            self.running.setdefault(command, ["no ip address"] if command.startswith("interface") else [])
            return ""
        if command.startswith("banner motd "):
            delimiter, text = command[12], command[13:]
            line.send(f"Enter TEXT message.  End with the character '{delimiter}'.\n")
            while delimiter not in text:
                typed = line.read()
                line.send(typed + "\n")
                text += "\n" + typed
            command = f"banner motd ^C{text.partition(delimiter)[0]}^C"
        elif not command.startswith(("hostname ", "username ", "ntp server ")):
            return self.invalid
        for rival in self._rivals(self.running, command):
            del self.running[rival]
        self.running[re.sub("secret 0 (.*)", lambda found: f"secret 9 $9${hashed(found[1])}", command)] = []
        return ""

    def _remove(self, line, words):
        if words.startswith("interface Gigabit"):
            return "% Removal of physical interfaces is not permitted"
        if words.startswith("username "):
            line.ask(
                "This operation will remove all username related configurations with same name."
                "Do you want to continue? [confirm]"
            )
        self.running = {
            top: inner for top, inner in self.running.items() if not f"{top} ".startswith(f"{words} ")
        }
        return ""

    def _in_section(self, lines, command):
        if command.startswith("no "):
            words = re.sub(r"^(neighbor \S+) remote-as.*|^(ip address).*", r"\1\2", command[3:])
            lines[:] = [each for each in lines if not f"{each} ".startswith(f"{words} ")]
            lines += ["no ip address"] * (words == "ip address" and "no ip address" not in lines)
            return ""
        if command.startswith(("permit", "deny")):
            if command in (each.partition(" ")[2] for each in lines):
                return ""
            command = f"{max((int(each.split()[0]) for each in lines), default=0) + 10} {command}"
        elif command[0].isdigit() and command.split()[0] in (each.split()[0] for each in lines):
            return "% Duplicate sequence number"
        lines[:] = [each for each in lines if each not in (command, *self._rivals(lines, command))] + [
            command
        ]
        return ""
