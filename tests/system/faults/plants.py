"""Bugs to plant in a copy of the product, one for each check, to show that the campaign reports them."""

import shutil
import tempfile
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

import bootstrapper
from bootstrapper._shared.paths import shipped
from tests.system.faults.campaign import verdicts_on
from tests.system.faults.plan import plan_for

PACKAGE = Path(bootstrapper.__file__).parent
# A run's fault may strike where the bug does no harm, so it takes a few.
_MOST_RUNS = 30


class Plant(NamedTuple):
    file: str
    right: str
    wrong: str
    # The runs that can show it have this job and this first fault, and perhaps this store.
    job: str
    fault: str
    store: str | None = None

    def applied(self):
        """The file's text, with the bug."""
        source = (PACKAGE / self.file).read_text()
        if source.count(self.right) != 1:
            raise LookupError(f"{self.file} must have this exactly once, for a planted bug: {self.right}")
        return source.replace(self.right, self.wrong)

    def suits(self, plan):
        first = plan.faults[0]
        is_harmful = first.is_fatal or first.name == "reboot"
        return (
            is_harmful
            and (plan.job, first.name) == (self.job, self.fault)
            and self.store in (None, plan.store)
        )


_ASKS = "if not (appliance.spec.is_idempotent(operation) or step.unless):"
# By the check that must complain.
PLANTS = {
    # A step that was sent and never confirmed is taken for done.
    "false success": Plant(
        "_worker/steps/step.py",
        "raise Failure(Kind.OUTCOME_UNKNOWN, reason)",
        'return Status.DONE, ""',
        "rotation",
        "kill worker",
    ),
    # What a reboot has lost is not sent again.
    "wrong configuration": Plant(
        "_worker/steps/unsaved.py",
        "self._repeat(name, operation, context)",
        "pass",
        "config",
        "reboot",
    ),
    # An undo forgets the lines that the change has removed.
    "false undo": Plant(
        "_worker/ensure/journal.py",
        "(whole.removed | removed).items() if item not in shown}",
        "{}.items()}",
        "undo",
        "reboot",
    ),
    # A line that was there before is taken for the job's own, and withdrawn.
    "damage": Plant(
        "_worker/ensure/ownership.py",
        "step, existed=True, was_shown=True)",
        "step, existed=bool(item.path) or shown.has_lines(item), was_shown=True)",
        "delete",
        "kill worker",
    ),
    # A draft that could not be filled takes the file's place.
    "broken upload": Plant(
        "_worker/transports/upload_sftp.py",
        "            if not renamed:\n",
        "            if not renamed and not self._rename(draft, transfer):\n",
        "upload",
        "full appliance",
    ),
    # A short timeout is not taken at its word.
    "hang": Plant(
        "_shared/protocol/attempt.py",
        "deadline=now + job.timeout,",
        "deadline=now + max(job.timeout, 600),",
        "config",
        "receiver fails",
    ),
    # A killed worker's token is not revoked.
    "left behind": Plant(
        "_shared/secrets/vault.py", "until.callback(api.revoke)", "pass", "config", "kill worker", "vault"
    ),
    # A rerun repeats a step of unknown outcome without asking.
    "run twice": Plant("_worker/steps/step.py", _ASKS, "if False:", "rotation", "kill worker"),
    # The new password is dropped from the store before it has replaced the old one.
    "locked out": Plant(
        "_shared/secrets/store.py",
        "        self.supersede(path, pending)\n",
        "        self.write(path + PENDING, None)\n        self.supersede(path, pending)\n",
        "rotation",
        "full store",
    ),
    # The lines that a step has changed are reported as they are.
    "leak": Plant(
        "_worker/reporting/reporter.py",
        "diff=redactor.lines(event.diff)",
        "diff=event.diff",
        "create",
        "reboot",
    ),
    # The code for a lost connection has a wrong name in it.
    "crash": Plant(
        "_worker/steps/appliance.py",
        "self.unsaved.connection_lost = True",
        "self._unsaved.connection_lost = True",
        "config",
        "reboot",
    ),
    # A rerun will not send even an idempotent step again.
    "not recovered": Plant("_worker/steps/step.py", _ASKS, "if True:", "config", "kill worker"),
}


def hunt(check, seed, lanes):
    """The verdicts on the seed's runs that suit the check's bug, up to the first in which it complains."""
    plant = PLANTS[check]
    plans = (plan_for(seed, number) for number in count(1))
    suitable = list(islice(filter(plant.suits, plans), _MOST_RUNS))
    with tempfile.TemporaryDirectory(prefix="planted-") as folder:
        copy = Path(folder) / PACKAGE.name
        shutil.copytree(PACKAGE, copy)
        shutil.copytree(shipped("drivers"), copy / "drivers", dirs_exist_ok=True)
        (copy / plant.file).write_text(plant.applied())
        with closing(verdicts_on(suitable, lanes, folder)) as coming:
            for verdict in coming:
                yield verdict
                if has_caught(verdict, check):
                    return


def has_caught(verdict, check):
    return any(complaint.startswith(f"{check}:") for complaint in verdict.complaints)
