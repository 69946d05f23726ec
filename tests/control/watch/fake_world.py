"""A fake cloud and fake runs, for the loop of a watch."""

import logging
import time

from bootstrapper._control.watch.config import Heat, Reconcile, Sources, Watch
from bootstrapper._control.watch.loop import Loop
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE, GroupEvent, GroupSnapshot, Member
from bootstrapper._control.watch.subprocesses import Outcome
from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.protocol.attempt import run_id_for

OUTAGE = Passing(Kind.LAUNCH_FAILED, "the cloud is down")
POOL = Reconcile(job="pool", inputs={"name": "{{ members | join(' ') }}"}, member="{{ member.name }}")


def join(member, rank=1.0):
    return GroupEvent(f"join-{member}-{rank}", member, JOIN, rank)


def leave(member, rank=FINAL):
    return GroupEvent(f"leave-{member}-{rank}", member, LEAVE, rank)


class FakeRun:
    pid = 2**22  # No process can have it.

    def __init__(self, world, what):
        self.world, self.what, self.cancelled = world, what, False

    def cancel(self):
        self.cancelled = True

    def has_ended(self):
        return self.cancelled or self.what not in self.world.hanging

    def outcome(self):
        succeeded = not self.cancelled and self.what not in self.world.failing
        error = None if succeeded else self.world.error
        return Outcome(succeeded, run_id_for(self.what), f"{error}: no", error=error)


class FakeWorld(logging.Handler):
    """The source, the commands and the log."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        folder.mkdir(parents=True)
        self.events, self.members, self.in_transit = [], [], set()
        self.hanging, self.failing, self.down = set(), set(), set()
        self.ran, self.options, self.answers, self.said = [], {}, [], []
        self.reapings = 0
        self.addresses = {}
        self.heard, self.error, self.outage = None, Kind.REJECTED, OUTAGE

    def emit(self, record):
        self.said.append(record.getMessage())

    def start(self, once=False, **settings):
        """A new watch, as after a kill."""
        inputs = settings.pop("inputs", {"name": "{{ member.name }}"})
        source = Sources(heat=Heat(stack="s", resource="r"))
        self.watch = Watch(version=1, name="w", source=source, job="job", inputs=inputs, **settings)
        roster = Roster(self.folder, source.group)
        self.loop = Loop(self.watch, {JOIN, LEAVE}, self, roster, self, once=once)
        return self.loop

    def once(self, *events, **settings):
        self.events += events
        return self.start(once=True, **settings).run()

    def turns(self, *events):
        self.events += events
        for _ in range(10):
            self.loop.step(0)

    def _reach(self, call):
        if call in self.down:
            raise self.outage

    def _facts(self, member):
        return Member(member, member, self.addresses.get(member, ""))

    def pending(self, _):
        self._reach("pending")
        self.heard = time.time()
        return list(self.events)

    def describe(self, event):
        self._reach("describe")
        return self._facts(event.member) if event.member in self.members else None

    def finish(self, event, *, go_on):
        self._reach("finish")
        self.events = [other for other in self.events if other != event]
        self.answers.append((event.action, event.member, go_on))

    def snapshot(self):
        self._reach("snapshot")
        settled = [self._facts(each) for each in self.members if each not in self.in_transit]
        return GroupSnapshot(settled, frozenset(self.in_transit))

    def run(self, job, inputs, options, locks):
        given = dict(option[2:].split("=", 1) for option in options)
        what = f"{given.get('action', job)} {inputs['name']}"
        self.ran.append(what)
        self.options[what] = given
        return FakeRun(self, what)

    def reap(self):
        self.reapings += 1
        return FakeRun(self, "reap")
