"""A real netconfd behind real OpenSSH, in a `Machine`."""

import itertools
import os
import select
import subprocess
from contextlib import contextmanager
from xml.etree.ElementTree import fromstring

from tests.lab import parts
from tests.lab.waiting import wait_until

INSTALL = "apt-get install netconfd"
BASE = "urn:ietf:params:xml:ns:netconf:base:1.0"
INTERFACES = 'xmlns="urn:ietf:params:xml:ns:yang:ietf-interfaces"'
END = b"]]>]]>"

# A fake, for faults that netconfd does not have. Each line of its rules is "WAY\tPATTERN\tREPLACEMENT".
# The way is "request" or "reply"; or "cut", for a request after which the link is dead but stays open.
# With the way "wait", the server's hello is held back until the client has sent its own.
# With "slow", the reply to a request comes late by the seconds that stand for the replacement.
# It hides base:1.1, so that a message can change its length.
TAMPERER = r"""
import os, re, select, subprocess, sys, threading, time
rules = [line.split(b"\t") for line in open(sys.argv[1], "rb").read().splitlines()]
rules += [[way, rb"netconf:base:1\.1<", b"hidden<"] for way in (b"request", b"reply")]
server = subprocess.Popen(sys.argv[2:], stdin=-1, stdout=-1)
cut, delays = threading.Event(), []
def relay(way, source, sink):
    unread = b""
    while data := os.read(source, 65536):
        *messages, unread = (unread + data).split(b"]]>]]>")
        for message in messages:
            for _, pattern, replacement in (rule for rule in rules if rule[0] == way):
                message = re.sub(pattern, replacement, message, flags=re.S)
            if way == b"reply" and cut.is_set():
                continue
            if way == b"request":
                delays.extend(float(rule[2]) for rule in rules if rule[0] == b"slow" and rule[1] in message)
            elif delays:
                time.sleep(delays.pop())
            if any(rule[0] == b"cut" and rule[1] in message for rule in rules):
                cut.set()
            os.write(sink, message + b"]]>]]>")
    while cut.is_set() and os.path.exists(sys.argv[1]):
        time.sleep(0.1)
    server.kill()
    os._exit(0)
if any(rule[0] == b"wait" for rule in rules):
    select.select([0], [], [])
    select.select([server.stdout], [], [])
threading.Thread(target=relay, args=(b"request", 0, server.stdin.fileno())).start()
relay(b"reply", server.stdout.fileno(), 1)
"""

_numbers = itertools.count()


class Netconfd:
    def __init__(self, machine, user, *options):
        self.user = user
        self.folder = machine.folder / f"netconfd-{next(_numbers)}"
        self.folder.mkdir()
        self.startup = self.folder / "startup.xml"
        self.startup.write_text(f'<config xmlns="{BASE}"/>')
        self._socket = self.folder / "socket"
        self._rules = self.folder / "rules"
        self._subsystem = parts.program("netconf-subsystem", INSTALL)
        (self.folder / "tamperer.py").write_text(TAMPERER)
        (launcher := self.folder / "subsystem").write_text(
            "#!/bin/sh\n"
            f'set -- {self._subsystem} "--ncxserver-sockname=${{SSH_CONNECTION##* }}@{self._socket}"\n'
            f"cd {self.folder}\n"
            '[ -e rules ] && exec /usr/bin/python3 -IS tamperer.py rules "$@"\n'
            'exec "$@"\n'
        )
        launcher.chmod(0o755)
        self.sshd = machine.sshd(f"Subsystem netconf {launcher}")
        self.port = self.sshd.port
        self.log_file = machine.start(
            *("env", f"HOME={self.folder}", parts.program("netconfd", INSTALL)),
            *(f"--module={name}" for name in ("ietf-interfaces", "iana-if-type", "ietf-system")),
            f"--startup={self.startup}",
            f"--ncxserver-sockname={self._socket}",
            f"--port={self.port}",
            f"--superuser={user.name}",
            *options,
        )
        wait_until(self._socket.exists)
        self._socket.chmod(0o777)

    @contextmanager
    def tampered(self, *rules):
        parts.program("/usr/bin/python3", "apt-get install python3")
        self._rules.write_text("".join("\t".join(rule) + "\n" for rule in rules))
        try:
            yield
        finally:
            self._rules.unlink()

    @contextmanager
    def session(self):
        """Another user's. It goes to the daemon's Unix socket, a path that the product never takes."""
        environment = {"USER": self.user.name, "SSH_CONNECTION": f"127.0.0.1 1 127.0.0.1 {self.port}"}
        command = [self._subsystem, f"--ncxserver-sockname={self.port}@{self._socket}"]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        ) as child:

            def send(text):
                os.write(child.stdin.fileno(), text.encode() + END)

            def receive():
                data = b""
                while END not in data:
                    assert select.select([child.stdout], [], [], 30)[0], "netconfd does not answer"
                    data += (more := os.read(child.stdout.fileno(), 1 << 20))
                    assert more, self.log_file.read_text()
                return data.partition(END)[0].decode().strip()

            def ask(body):
                send(f'<rpc xmlns="{BASE}" message-id="1">{body}</rpc>')
                reply = receive()
                assert "<rpc-error" not in reply, reply
                return reply

            try:
                number = fromstring(receive()).findtext("{*}session-id")
                capability = "<capability>urn:ietf:params:netconf:base:1.0</capability>"
                send(f'<hello xmlns="{BASE}"><capabilities>{capability}</capabilities></hello>')
                # netconfd would sit on a request that came in one piece with the hello.
                wait_until(lambda: f"Session {number} for" in self.log_file.read_text())
                yield ask
            finally:
                child.kill()

    def interfaces(self, source="running"):
        """Each one's description, by its name."""
        with self.session() as ask:
            subtree = f"<filter><interfaces {INTERFACES}/></filter>"
            return descriptions(ask(f"<get-config><source><{source}/></source>{subtree}</get-config>"))

    def saved(self):
        return descriptions(self.startup.read_text())


def descriptions(xml):
    found = fromstring(xml).iterfind(".//{*}interfaces/{*}interface")
    return {each.findtext("{*}name").strip(): each.findtext("{*}description", "").strip() for each in found}
