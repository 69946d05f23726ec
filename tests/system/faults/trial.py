"""One run of the campaign: the job under its fault, a reap, a rerun, and the checks."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.lab.command import Command
from tests.system.faults import checks
from tests.system.faults.meddler import Meddler
from tests.system.faults.plan import Plan
from tests.system.faults.proxies import ADDRESS
from tests.system.faults.site import PARALLEL, Site

# A run whose fault lasts has to wait for its deadline, so it gets a short one.
_SHORT_SECONDS, _AMPLE_SECONDS = 6, 120


@dataclass(frozen=True)
class Verdict:
    plan: Plan
    # The first attempt's error, "success", or "not reached" if it ended before the fault's point.
    outcome: str
    recovery: str
    complaints: list[str]
    printed: str = ""


def hold_trial(world, plan):
    with tempfile.TemporaryDirectory(dir=world.folder) as folder:
        work = Path(folder) / "work"
        work.mkdir()
        with Command(work) as cli:
            return _Trial(world, Site(world, plan, Path(folder)), cli).verdict()


class _Trial:
    def __init__(self, world, site, cli):
        self._world, self._site, self._cli, self._plan = world, site, cli, site.plan
        self._meddler = Meddler(world, site, cli)
        self._rounds = len(site.users)
        self._complaints, self._results, self._chosen, self._secrets = [], [], [], set()
        cli.environment = {k: v for k, v in cli.environment.items() if not k.lower().endswith("_proxy")}
        cli.environment["TMPDIR"] = str(cli.folder)
        if self._plan.store == "vault":
            cli.environment |= world.vault.approle() | {
                "VAULT_ADDR": f"http://{ADDRESS}:{world.to_vault.port}"
            }

    def verdict(self):
        seconds = _SHORT_SECONDS if self._plan.lasts else _AMPLE_SECONDS
        first = self._command(seconds, "run", self._cli.write(self._site.job(seconds)), *self._targets())
        self._meddler.mend()
        self._cli.printed += f"exchanges: {dict(self._meddler.exchanges)}\n"
        self._command(_SHORT_SECONDS, "reap")
        first = first or next(iter(self._command(_SHORT_SECONDS, "list")), None)
        self._check_result(first, seconds)
        if first and first["status"] == "IN_PROGRESS":
            self._complaints.append("hang: the run has no result after a reap")
        outcome = (first["error"] or "success") if self._meddler.has_struck else "not reached"
        recovery = self._recover(first["run"])
        self._complaints += checks.run_twice(self._site, self._results, self._chosen)
        self._complaints += checks.locked_out(self._site, settled=True)
        self._complaints += checks.leak(self._secrets | self._meddler.tokens, self._places())
        return Verdict(self._plan, outcome, recovery, sorted(set(self._complaints)), self._cli.printed)

    def _targets(self):
        names = [user.name for user in self._site.users]
        if self._plan.shape == "one":
            return "-i", f"user={names[0]}"
        return "--each", self._cli.write("\n".join(["user", *names]), name="rows.csv"), "--parallel", PARALLEL

    def _recover(self, run):
        more_time = ["--job", self._cli.write(self._site.job(_AMPLE_SECONDS))]
        rerun = ["rerun", run, *(more_time if self._plan.lasts and self._results[0]["error"] else [])]
        result, recovery = self._command(_AMPLE_SECONDS, *rerun), "rerun"
        self._check_result(result, _AMPLE_SECONDS)
        if result and result["error"] == "outcome_unknown":
            recovery = f"rerun --unknown {self._choose(result)}"
            result = self._command(_AMPLE_SECONDS, "rerun", run, *recovery.split()[1:])
            self._check_result(result, _AMPLE_SECONDS)
        if not result or result["status"] != "SUCCESS":
            self._complaints.append(f"not recovered: {result and result['reason']}")
        return recovery

    def _choose(self, result):
        """As an operator would, by looking at the appliance. One choice has to serve all the rows."""
        site = self._site
        open_steps = [
            (user, step["name"])
            for user, row in checks.rows_of(site, result)
            for step in row["steps"]
            if row["error"] == "outcome_unknown" and step["status"] == "failed"
        ]
        missing = [
            (user, step)
            for user, step in open_steps
            if not (site.has_token(user) if step == "mint" else site.runs(user, step))
        ]
        if missing == open_steps:
            self._chosen += [(user, step) for user, step in missing if step == "mint"]
            return "repeat"
        for user, step in missing:
            if step == "count":  # By hand. The product itself repeats a capture that it lacks.
                (user.home / "count.runs").write_text("ran\n")
        return "skip"

    def _command(self, seconds, *arguments):
        """Its JSON, or None if it was killed."""
        began, allowed = time.monotonic(), seconds * self._rounds
        process = self._meddler.launcher = self._cli.start(*arguments, "--json")
        try:
            out, err = process.communicate(timeout=allowed + 60 + checks.slack())
        except subprocess.TimeoutExpired:
            process.kill()
            out, err = process.communicate()
        self._cli._started.remove(process)
        self._cli.printed += f"$ bootstrapper {' '.join(map(str, arguments))}\n{err}{out}"
        self._complaints += checks.hang(time.monotonic() - began, allowed)
        if "Traceback" in err or "the worker crashed" in out:
            self._complaints.append(f"crash: in '{arguments[0]}'")
        if process.returncode < 0:
            return None
        value = json.loads(out)
        if "run" in arguments[0] and (process.returncode == 0) != (value["status"] == "SUCCESS"):
            self._complaints.append(f"false success: exit code {process.returncode} for {value['status']}")
        return value

    def _check_result(self, result, seconds):
        plan, site = self._plan, self._site
        if result and result not in self._results:
            self._results.append(result)
            self._complaints += checks.false_success(site, result)
        self._complaints += checks.locked_out(site, settled=False)
        unrevoked = plan.fault in ("kill launcher", "kill both", "store fails")
        may_last = seconds * self._rounds + checks.slack() if unrevoked else None
        self._complaints += checks.left_behind(self._world, self._cli, self._meddler.tokens, may_last)
        self._secrets |= site.secrets()

    def _places(self):
        files = [file for file in self._cli.folder.rglob("*") if file.is_file()]
        files += self._site.files.glob(".*")
        return {
            "what was printed": self._cli.printed.encode(),
            "a signal, or the worker's console, arguments or environment": b"\n".join(self._meddler.seen),
            **{file.name: file.read_bytes() for file in files},
        }
