"""Takes members out of service without losing their requests."""

import time
from collections.abc import Callable, Collection

from bootstrapper.driver import Appliance

from .backend import Backend, Undeletable
from .machine import processes
from .runtime import Interrupted, is_master, old_workers, sessions_in, statistics


class Drainer:
    """It outlasts a reload, after which a member's sessions go on in the old worker."""

    def __init__(
        self,
        appliance: Appliance,
        seconds: float,
        must_leave: Callable[[str, str | None], bool],
        note: Callable[[str], None],
    ) -> None:
        self._appliance = appliance
        self._seconds = seconds
        self._must_leave = must_leave
        self._note = note
        # When each member's time is up.
        self._ends: dict[str, float] = {}
        # The names and the former addresses of the members that have moved.
        self._moved: set[tuple[str, str]] = set()
        # The processes in which a member has been drained.
        self._processes: set[int] = set()

    def watch_old_address(self, name: str, endpoint: str) -> None:
        self._moved.add((name, endpoint))

    def drain(self, backend: Backend, names: Collection[str]) -> None:
        """Wait for their sessions to end, cut those that take too long, and leave them in maintenance."""
        if not names:
            return
        self._processes.add(backend.process)
        servers = [server for name, server in backend.servers().items() if name in names]
        for server in servers:
            self._end_for(server.name)
            # Draining would wake one that is in maintenance.
            if server.forced_state != "maint":
                backend.set_state(server, "drain")
        busy: dict[str, int] = {}

        def is_over() -> bool:
            nonlocal busy
            now = backend.servers()
            busy = {each.name: now[each.name].sessions for each in servers if each.name in now}
            busy = {name: count for name, count in busy.items() if count}
            return self._is_time_up(busy)

        what = f"the sessions of {', '.join(names)} to end"
        self._appliance.wait_until(is_over, what)
        for server in servers:
            backend.set_state(server, "maint")
        # A client with a cookie can still have got in.
        self._appliance.wait_until(is_over, what)
        for name in busy:
            backend.cut_sessions(name)
        if busy:
            self._note(f"cut the sessions that outlasted the drain: {sum(busy.values())}")

    def remove(self, backend: Backend, names: Collection[str]) -> None:
        self.drain(backend, names)
        for name in names:
            try:
                self.delete(backend, name)
            except Undeletable:
                backend.retire(name)
                self._note(f"HAProxy cannot delete {name} at run time, so it stays in maintenance")

    def delete(self, backend: Backend, name: str) -> None:
        what = f"HAProxy to close its connections to {name}"
        self._appliance.wait_until(lambda: self._is_deleted(backend, name), what)

    def _is_deleted(self, backend: Backend, name: str) -> bool:
        if backend.delete(name):
            return True
        # A reload or another run may have put it in service again.
        server = backend.servers().get(name)
        if server and server.forced_state != "maint":
            raise Interrupted(f"{name} was in service again")
        return False

    def await_old_workers(self, backend: Backend) -> None:
        """An old worker takes no command that changes a server, so its sessions cannot be cut."""
        busy: Collection[str] = ()

        def is_over() -> bool:
            nonlocal busy
            busy = self._busy_in_old_workers(backend)
            return self._is_time_up(busy)

        self._appliance.wait_until(is_over, "a worker from before a reload to finish its sessions")
        if busy:
            self._note(f"a worker from before a reload may still have sessions with {', '.join(busy)}")

    def _busy_in_old_workers(self, backend: Backend) -> Collection[str]:
        if is_master(self._appliance):
            busy = set()
            for worker in old_workers(self._appliance):
                for name, row in statistics(self._appliance, backend.name, worker).items():
                    has_left = self._must_leave(name, row["addr"]) or (name, row["addr"]) in self._moved
                    if has_left and sessions_in(row):
                        busy.add(name)
            return sorted(busy)
        if not self._appliance.options.config or not self._processes:
            return ()
        # Without the master's socket, all that can be seen of an old worker is that it still runs.
        running = processes(self._appliance)
        old = self._processes & running.keys()
        if backend.process in running and (master := running[backend.process].parent) in running:
            old |= {pid for pid, each in running.items() if each.parent == master}
        return list(self._ends) if old - {backend.process} else ()

    def _is_time_up(self, busy: Collection[str]) -> bool:
        return all(time.monotonic() >= self._end_for(name) for name in busy)

    def _end_for(self, name: str) -> float:
        return self._ends.setdefault(name, time.monotonic() + self._seconds)
