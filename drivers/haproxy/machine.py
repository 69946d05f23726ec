"""HAProxy's own machine: its configuration file, and its processes."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from bootstrapper.driver import Appliance, Failure, Kind, Mistake, Passing

from .members import Settings
from .runtime import ask
from .section import Section, ServerLine

_OVERTAKEN = 75
# The new text has all arrived before the lock is taken, so a worker that dies holds none. The lock is on the
# folder, because the file is replaced. Arguments: the path, and the SHA-256 of the old text and of the new.
_REPLACE = rf"""
set -e
text=$(cat; echo .)
file=$(readlink -f "$1")
new="${{file%/*}}/.${{file##*/}}.new"
has() {{ test "$(sha256sum <"$1")" = "$2  -"; }}
access() {{ stat -c %u:%g:%a "$1"; }}
fail() {{ echo "$1" >&2; exit 1; }}
exec 9<"${{file%/*}}/"
flock 9
trap 'rm -f "$new"' EXIT
has "$file" "$2" || exit {_OVERTAKEN}
rm -f "$new"
cp -a "$file" "$new"
test "$(access "$new")" = "$(access "$file")" || fail "only root or its owner can replace it"
printf %s "${{text%.}}" >"$new"
has "$new" "$3" || fail "the new text did not arrive whole"
PATH=$PATH:/usr/local/sbin:/usr/sbin
if ! said=$(haproxy -c -f "$new" 2>&1) && haproxy -c -f "$file" >/dev/null 2>&1; then
    fail "HAProxy would not start from it: $(echo "$said" | grep ALERT | head -n 1)"
fi
sync "$new"
has "$file" "$2" || exit {_OVERTAKEN}
mv "$new" "$file"
"""
_READ_ALL = """
for each; do
    if test -d "$each"; then cat "$each"/*.cfg; else cat "$each"; fi || exit
done
"""
_PROCESSES = """
grep -lsx 'Name:.haproxy' /proc/[0-9]*/status | xargs -r grep -HsE '^(State|PPid|SigBlk|SigCgt):'
exit 0
"""
# HAProxy takes this signal, SIGTTOU, only once it has its listeners. A master blocks it while it reloads.
_LAST_SIGNAL = 1 << 21
# A jump host need not run programs, and may then keep silent.
_LOOK_SECONDS = 5


class ConfigFile:
    """The file that the option `config` names."""

    def __init__(self, appliance: Appliance, backend: str) -> None:
        self._appliance = appliance
        self.backend = backend
        self.path: str = appliance.options.config
        if not self.path.startswith("/"):
            raise Mistake(f"the option 'config' is a path that starts with /, not {self.path[:80]!r}")
        self.was_written = False
        self._inherited: Settings = {}

    def read(self, process: int) -> Section:
        loaded = loaded_section(self._appliance, self.backend, process)
        self._inherited = loaded.inherited if loaded else {}
        return self._section(self._read_text())

    def has_plain_backend(self) -> bool:
        section = Section(self._read_text().decode("latin-1"), self.backend, {})
        return section.count == 1 and not section.unclear

    def write(self, changes: Mapping[str, ServerLine | None]) -> None:
        if changes:
            self._appliance.wait_until(lambda: self._replace(changes), f"its turn to write {self.path}")

    def _replace(self, changes: Mapping[str, ServerLine | None]) -> bool:
        """False if another has changed the file meanwhile."""
        old = self._read_text()
        new = self._section(old).with_servers(changes).encode("latin-1")
        if new == old:
            return True
        self.was_written = True
        digests = [hashlib.sha256(text).hexdigest() for text in (old, new)]
        done = self._appliance.run_program("sh", "-c", _REPLACE, "sh", self.path, *digests, stdin=new)
        if done.status == _OVERTAKEN:
            return False
        if done.status:
            raise self._refusal("cannot write it", done.stderr)
        self._appliance.log(f"wrote {self.path}, for {', '.join(changes)}")
        return True

    def _read_text(self) -> bytes:
        try:
            done = self._appliance.run_program("cat", self.path)
        except Mistake as mistake:
            raise mistake.within("the option 'config'") from None
        if done.status:
            raise self._refusal("cannot read it", done.stderr or done.stdout)
        return done.stdout

    def _section(self, text: bytes) -> Section:
        section = Section(text.decode("latin-1"), self.backend, self._inherited)
        if section.count != 1:
            reason = f"it must have one backend '{self.backend}', and has {section.count}"
            raise Failure(Kind.REJECTED, f"{self.path}: {reason}")
        if section.unclear:
            reason = f"backend '{self.backend}' has `{section.unclear}`, so its members are not its lines"
            raise Failure(Kind.REJECTED, f"{self.path}: {reason}")
        return section

    def _refusal(self, what: str, said: bytes) -> Failure:
        words = " ".join(said.decode(errors="replace").split())[:300]
        return Failure(Kind.REJECTED, f"{self.path}: {what}: {words}")


def loaded_section(appliance: Appliance, backend: str, process: int) -> Section | None:
    """The backend in the files from which HAProxy was started, if they can be read."""
    if appliance.memory.get("has_no_files"):
        return None
    if not (listed := _variable(appliance, "HAPROXY_CFGFILES")):
        return None
    files = listed.split(";")
    section = _read_section(appliance, backend, f"/proc/{process}/cwd", files)
    is_relative = not all(each.startswith("/") for each in files)
    if section or not is_relative or appliance.memory.get("has_no_files"):
        return section
    # `chroot` takes it out of the folder in which it was started.
    started_in = _variable(appliance, "PWD")
    return _read_section(appliance, backend, started_in, files) if started_in else None


def _variable(appliance: Appliance, name: str) -> str | None:
    found = re.match(f"{name}=(.+)", ask(appliance, f"show env {name}"))
    return found[1] if found else None


def _read_section(appliance: Appliance, backend: str, folder: str, files: list[str]) -> Section | None:
    paths = [posixpath.join(folder, each) for each in files]
    try:
        done = appliance.run_program("sh", "-c", _READ_ALL, "sh", *paths, seconds=_LOOK_SECONDS)
    except Failure as failure:
        if isinstance(failure, Passing) or not appliance.remaining:
            raise
        appliance.memory["has_no_files"] = True
        return None
    section = Section(done.stdout.decode("latin-1"), backend, {})
    return section if done.status == 0 and section.count == 1 else None


@dataclass(frozen=True)
class Process:
    parent: int
    is_starting: bool


def processes(appliance: Appliance) -> dict[int, Process]:
    """The machine's processes of HAProxy."""
    shown = appliance.run_program("sh", "-c", _PROCESSES).stdout.decode(errors="replace")
    statuses: dict[int, dict[str, str]] = defaultdict(dict)
    for pid, key, value in re.findall(r"(?m)^/proc/(\d+)/status:(\w+):\s*(\S+)", shown):
        statuses[int(pid)][key] = value
    found = {}
    for pid, status in statuses.items():
        if len(status) == 4 and status["State"] not in "ZX":
            taken = int(status["SigCgt"], 16) & ~int(status["SigBlk"], 16)
            found[pid] = Process(int(status["PPid"]), is_starting=not taken & _LAST_SIGNAL)
    return found


def await_reloads(appliance: Appliance) -> None:
    """A reload that is under way may have read the file before it was written. No socket shows that."""
    starting = None

    def have_started() -> bool:
        nonlocal starting
        now = {pid for pid, process in processes(appliance).items() if process.is_starting}
        starting = now if starting is None else starting & now
        return not starting

    appliance.wait_until(have_started, "HAProxy to finish a reload")
