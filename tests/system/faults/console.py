"""Gives a run's commands, each under the faults that are due, and checks how each one ends."""

import json
import re
import subprocess
import time

from tenacity import RetryError

from tests.lab.waiting import wait_until
from tests.system.faults import checks
from tests.system.faults.meddler import Meddler

# A command whose fault lasts has to wait for its deadline, so it gets a short one.
_SHORT_SECONDS, _AMPLE_SECONDS = 8, 90
# Endless output keeps a core busy until then.
_FLOOD_SECONDS = 4
# After these, nobody may be able to revoke a worker's token.
_UNREVOKED = ("kill launcher", "kill both", "store fails", "full ledger")


class Console:
    def __init__(self, site, cli):
        self._site, self._cli = site, cli
        self.complaints, self.struck = [], []
        self.seen = set()
        # For each of Vault's that a worker was given, how many seconds it may outlast its command.
        self.tokens = {}
        # That of the last `run` or `rerun`.
        self.run_id = None
        self.was_killed = False

    @staticmethod
    def seconds_for(faults):
        if any(fault.name == "endless output" for fault in faults):
            return _FLOOD_SECONDS
        return _SHORT_SECONDS if any(fault.lasts for fault in faults) else _AMPLE_SECONDS

    def __call__(self, *arguments, faults=()):
        """Its JSON, or None if it was killed."""
        cli = self._cli
        allowed = self.seconds_for(faults) * len(self._site.users)
        meddler = Meddler(self._site, cli, faults)
        began = time.monotonic()
        process = meddler.launcher = cli.start(*arguments, "--json")
        try:
            out, err = process.communicate(timeout=allowed + 15 + 2 * checks.slack())
        except subprocess.TimeoutExpired:
            process.kill()
            out, err = process.communicate()
        seconds = time.monotonic() - began
        cli._started.remove(process)
        cli.printed += f"$ bootstrapper {' '.join(map(str, arguments))}\n{err}{out}"
        meddler.mend()
        struck = ", ".join(map(str, meddler.struck))
        cli.printed += f"# {seconds:.1f} s; faults: {struck}; exchanges since: {dict(meddler.exchanges)}\n"
        self._note(meddler, allowed)
        self.complaints += checks.hang(seconds, allowed)
        if "Traceback" in err or "the worker crashed" in out:
            self.complaints.append(f"crash: in '{arguments[0]}'")
        self.was_killed = process.returncode < 0
        if arguments[0] == "run":
            announced = re.search(r"(?m)^run (\w+):", err)
            self.run_id = announced and announced[1]
        if self.was_killed:
            return None
        value = json.loads(out)
        if "run" in arguments[0] and (process.returncode == 0) != (value["status"] == "SUCCESS"):
            self.complaints.append(f"false success: exit code {process.returncode} for {value['status']}")
        return value

    def _note(self, meddler, allowed):
        self.struck += meddler.struck
        self.seen |= meddler.seen
        is_unrevoked = any(fault.name in _UNREVOKED for fault in meddler.struck)
        self.tokens |= dict.fromkeys(meddler.tokens, allowed + checks.slack() if is_unrevoked else 0)

    def wait_for_standby(self):
        """A worker that its killed command had not launched yet has no record, and ends by itself."""
        try:
            wait_until(lambda: not self._site.world.workers(), checks.slack(), 0.1)
        except RetryError:
            return
