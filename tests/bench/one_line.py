"""One line of 5,000 is changed on a real FRR, by tools that are given the whole configuration."""

from dataclasses import dataclass

from tests.bench import contenders as start
from tests.bench import report
from tests.bench.contenders import ANSIBLE, ENSURE
from tests.bench.measure import Contender, Spoiled
from tests.bench.one_router import community_lists, require_exactly
from tests.bench.report import against
from tests.lab import parts
from tests.lab.frr import Router

RELOAD = "frr-reload.py, on the router"
LISTS = community_lists(4_999)
# Each of the tools can change such a line in place.
BEFORE, AFTER = (f"ip prefix-list EDGE seq 5 permit 10.0.0.0/{length}" for length in (8, 9))
OLD, NEW = ([*LISTS[:2_500], line, *LISTS[2_500:]] for line in (BEFORE, AFTER))


@dataclass(frozen=True)
class Changed:
    router: Router
    password: str
    # What it starts with.
    loaded: list[str]

    def reset(self):
        self.router.start_frr()
        self.router.inside("vtysh", "--inputfile", "/dev/stdin", input="\n".join([*self.loaded, ""]))

    def check(self, _output):
        running = self.router.running()
        require_exactly(LISTS, running)
        if BEFORE in running or AFTER not in running:
            raise Spoiled("the line has not been changed")


def _reload(router):
    """From FRR's own file, so that it has nothing to save. It needs no login."""
    program = parts.program("frr-reload.py", "apt-get install frr-pythontools")

    def prepare(_folder):
        shown = router.running().partition("Current configuration:\n")[2]
        (router.folder / "frr/frr.conf").write_text(shown.replace(f"{BEFORE}\n", f"{AFTER}\n"))
        return router._enter(program, "--reload", "/etc/frr/frr.conf")

    return prepare


def one_line(bench):
    work = "One line changed in 5,000"
    report.heading(work, "FRR has the old lines, and each tool is given all the new ones. Ours is an UPDATE.")
    with Router() as router:
        port = router.ssh_port
        empty, loaded = (Changed(router, router.password, lines) for lines in ([], OLD))
        contenders = [
            Contender(ENSURE, start.our_update(port, OLD, NEW, router.password), empty),
            Contender(ANSIBLE, start.ansible(port, NEW, match="line"), loaded),
            Contender(RELOAD, _reload(router), loaded),
        ]
        results = bench.race(contenders)
    report.times(results, ENSURE)
    return report.goals([[work, *(against(results, ENSURE, limit, ANSIBLE, RELOAD) for limit in (0.5, 0.2))]])
