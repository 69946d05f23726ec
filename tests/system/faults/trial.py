"""One run of the campaign: the job under its faults, what an operator would do next, and the checks."""

import shutil
import tempfile
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from tests.lab.command import Command
from tests.system.faults import checks, configuration
from tests.system.faults.console import Console
from tests.system.faults.jobs import job_text
from tests.system.faults.plan import JOBS, Plan
from tests.system.faults.proxies import ADDRESS
from tests.system.faults.site import Site

_PARALLEL = 2


@dataclass(frozen=True)
class Verdict:
    plan: Plan
    # The names of the faults whose points were reached.
    struck: list[str]
    # Each command from the first fault's on, with its outcome.
    story: list[str]
    complaints: list[str]
    printed: str = ""


def hold_trial(world, plan, package=None):
    """`package` is a folder with another copy of the product."""
    with tempfile.TemporaryDirectory(dir=world.folder) as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "work").mkdir()
        cli = _command(world, plan, folder / "work", package)
        try:
            with Site(world, plan, folder) as site, cli:
                return _Trial(site, cli).verdict()
        except Exception as error:
            error.add_note(cli.printed)
            raise
        finally:
            shutil.rmtree(cli.home, ignore_errors=True)


def _command(world, plan, folder, package):
    cli = Command(folder)
    cli.home = world.ledger_disk.folder / "home"
    cli.environment = {k: v for k, v in cli.environment.items() if not k.lower().endswith("_proxy")}
    cli.environment |= {"TMPDIR": str(folder), "BOOTSTRAPPER_HOME": str(cli.home)}
    if package:
        cli.environment["PYTHONPATH"] = str(package)
    if plan.store == "vault":
        cli.environment |= world.vault.approle() | {"VAULT_ADDR": f"http://{ADDRESS}:{world.to_vault.port}"}
    return cli


class _Trial:
    def __init__(self, site, cli):
        self._site, self._cli, self._plan, self._router = site, cli, site.plan, site.world.router
        self._console = Console(site, cli)
        self._complaints = self._console.complaints
        self._story, self._secrets = [], set()
        # The faults for each of the next commands.
        self._turns = []
        # How often the operator has let a step run, by (user, step).
        self._allowed = {}
        # The router's lines: as the current run must leave them, and before or after any change so far.
        self._goal = site.configured({})
        self._wholes = {self._goal}
        self._running = self._saved = self._goal
        # What FRR has saved while a daemon restarted, where the next fault has left no time to save again.
        self._torn = None
        if "image" in site.uploads:
            (cli.folder / "image").write_bytes(site.uploads["image"])

    def verdict(self):
        plan, site, console = self._plan, self._site, self._console
        if plan.old:
            self._finish(self._start("create", plan.old))
            self._story.clear()
        first, *others = plan.faults
        self._turns = [[first], others] if first.is_fatal else [plan.faults]
        if plan.job == "undo":
            self._fail_and_go_back()
        elif plan.job == "delete":
            self._finish(self._start("delete", plan.old))
        else:
            result = self._start("update" if plan.old else "create", plan.new, plan.steps)
            if plan.deletion != "instead":
                self._finish(result)
        if plan.deletion != "never":
            self._finish(self._start("delete", plan.new))
        self._complaints += checks.run_twice(site, self._allowed)
        self._complaints += checks.broken_upload(site, settled=True)
        self._complaints += checks.locked_out(site, settled=True)
        self._complaints += checks.leak({*self._secrets, *console.tokens}, self._places())
        struck = [fault.name for fault in console.struck]
        return Verdict(plan, struck, self._story, sorted(set(self._complaints)), self._cli.printed)

    def _fail_and_go_back(self):
        """An undo that was cut off is finished by an UPDATE with the old lines."""
        plan, before = self._plan, self._goal
        result = self._start("update", plan.new, plan.steps)
        if result and result["status"] == "SUCCESS":
            self._complaints.append("false success: a step that had to fail has not")
        is_back = result and result["error"] in ("rejected", "expectation_failed")
        if plan.deletion != "instead" and not (is_back and self._running == self._saved == before):
            self._finish(self._start("update", plan.old))

    def _start(self, action, settings, steps=None):
        """A new run's first result. None if its command was killed."""
        if self._console.was_killed:
            self._reap()
        self._action, self._settings = action, settings
        self._steps = steps or JOBS[self._plan.job].router_steps
        before = self._running
        is_settled = self._running == self._saved == self._goal
        self._aim_at({} if action == "delete" else settings)
        faults = self._next_faults()
        arguments = ["run", self._job(faults), "--action", action, *self._targets()]
        result = self._attempt(action, arguments, faults)
        is_declared = self._plan.job in ("create", "update", "delete", "undo")
        if result and result["error"] and is_declared and is_settled:
            has_restarted = any(fault.name in ("reboot", "restart daemon") for fault in self._console.struck)
            self._complaints += checks.false_undo(
                result, self._running, self._saved, before, has_restarted=has_restarted
            )
        return result

    def _aim_at(self, settings):
        site = self._site
        if self._plan.is_fleet:
            rows = [configuration.of_row(site.number_of(user)).items() for user in site.users]
            for count in range(1, len(rows) + 1):
                for some in combinations(rows, count):
                    settings = dict(setting for row in some for setting in row)
                    self._wholes.add(site.configured(settings))
        self._goal = site.configured(settings)
        self._wholes.add(self._goal)

    def _finish(self, result):
        """Once the faults are over, one rerun must do, and one more if that asks about an unknown outcome."""
        if result is None and self._plan.reaps:
            result = self._reap()
        is_calm = has_chosen = False
        while not (result and self._is_over(result)):
            open_steps = self._open_steps(result) if result else []
            if open_steps and not has_chosen:
                has_chosen = is_calm = True
                result = self._rerun([], "--unknown", self._choose(open_steps))
            elif not is_calm:
                faults = self._next_faults()
                is_calm = not faults
                result = self._rerun(faults)
            else:
                self._complaints.append(f"not recovered: {result and result['reason']}")
                return
        if self._plan.has_router:
            self._complaints += checks.wrong_configuration(self._running, self._saved, self._goal)

    def _is_over(self, result):
        """A DELETE is refused if the run before it has declared nothing."""
        is_refused = self._action == "delete" and result["error"] == "invalid_job" and not result["run"]
        return is_refused or result["status"] == "SUCCESS"

    def _rerun(self, faults, *options):
        earlier_job = self._job_text
        job = ["--job", self._job(faults)]
        if not self._console.run_id:  # It has ended before there was a record.
            arguments = ["run", job[1], "--action", self._action, *self._targets()]
            return self._attempt("run again", arguments, faults)
        arguments = ["rerun", self._console.run_id, *options, *(job if self._job_text != earlier_job else [])]
        return self._attempt(" ".join(["rerun", *options]), arguments, faults)

    def _next_faults(self):
        return self._turns.pop(0) if self._turns else []

    def _job(self, faults):
        self._job_text = job_text(self._site, self._settings, self._steps, Console.seconds_for(faults))
        return self._cli.write(self._job_text)

    def _targets(self):
        names = [user.name for user in self._site.users]
        if not self._plan.is_fleet:
            return "-i", f"user={names[0]}"
        rows = self._cli.write("\n".join(["user", *names]), name="rows.csv")
        return "--each", rows, "--parallel", _PARALLEL

    def _attempt(self, title, arguments, faults):
        result = self._console(*arguments, faults=faults)
        is_cut_off = len(faults) == 2 and faults[1].is_fatal and faults[1] in self._console.struck
        if is_cut_off and faults[0].name == "restart daemon":
            self._torn = configuration.parse(self._router.last_saved())
        self._story.append(f"{title}: {(result['error'] or 'success') if result else 'killed'}")
        self._look(result)
        return result

    def _reap(self):
        """The killed command's result, if it has a record."""
        console = self._console
        console("reap")
        console.wait_for_standby()
        result = console("show", console.run_id) if console.run_id else None
        if result and result["status"] == "IN_PROGRESS":
            self._complaints.append("hang: the run has no result after a reap")
        self._look(result)
        return result

    def _look(self, result):
        """The checks that hold after any command."""
        site = self._site
        if self._plan.has_router:
            self._running, self._saved = self._router.running_lines(), self._router.saved_lines()
            bootable = configuration.parse(self._router.last_saved())
            self._complaints += checks.damage(self._running, bootable, self._wholes, self._torn)
        if result and result["run"] and self._plan.has_host:
            self._complaints += checks.false_success(site, result)
        if not (result and result["status"] == "SUCCESS"):  # After a success comes the stricter form.
            self._complaints += checks.locked_out(site, settled=False)
        if not self._console.was_killed:
            self._complaints += checks.left_behind(site.world, self._cli, self._console.tokens)
        self._complaints += checks.broken_upload(site, settled=False)
        self._secrets |= site.secrets()

    def _open_steps(self, result):
        """Those about which a rerun asks."""
        if not result["run"]:
            return []
        return [
            (user, step["name"])
            for user, row in checks.rows_of(self._site, result)
            for step in row["steps"]
            if row["error"] == "outcome_unknown"
            and step["status"] == "failed"
            and step["name"] in ("count", "mint")
        ]

    def _choose(self, open_steps):
        """As an operator would, by looking at the appliance. One choice has to serve all the rows."""
        site = self._site
        missing = [
            (user, step)
            for user, step in open_steps
            if not (site.has_token(user) if step == "mint" else site.runs(user, step))
        ]
        for user, step in missing:
            self._allowed[user, step] = len(site.runs(user, step)) + 1
        if missing == open_steps:
            return "repeat"
        for user, step in missing:
            if step == "count":  # By hand. The product itself repeats a capture that it lacks.
                (user.home / "tally/count").write_text("ran\n")
        return "skip"

    def _places(self):
        cli = self._cli
        files = [file for folder in (cli.folder, cli.home) for file in folder.rglob("*") if file.is_file()]
        files += self._site.files.glob(".*")
        return {
            "what was printed": cli.printed.encode(),
            "a signal, or the worker's console, arguments or environment": b"\n".join(self._console.seen),
            **{file.name: file.read_bytes() for file in files},
        }
