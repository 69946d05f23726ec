"""`run`, from its arguments to its result. The command and the API share it."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.ledger.state_file import SETTING
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.job_folder import folder_of
from bootstrapper._control.runs.launcher_choice import choose_launcher
from bootstrapper._control.runs.request import JobSource, RunOptions
from bootstrapper._control.runs.start import first_attempt
from bootstrapper._control.runs.supervisor import Observe
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import CONTROL, to_action
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol.result import Result

MAX_PARALLEL = 1000


@dataclass(frozen=True, kw_only=True)
class RunCall:
    """The arguments of `bootstrapper run`."""

    job: Path
    given: InputSources
    action: str
    check: bool
    state: Path | None
    backup: Path | None
    parallel: int | None
    max_failures: int | None
    previous: str | None
    request_id: str | None
    save_partial: bool
    keep_worker: bool
    driver_folders: tuple[Path, ...]
    launcher: str | None
    image: str | None
    flavor: str | None
    networks: tuple[str, ...]
    security_groups: tuple[str, ...]
    bucket: str | None
    cloud: str | None
    # For a watch: the member's id stands for the job's identity, and these inputs hold its name or address.
    member: str = ""
    naming: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.request_id is not None and self.check:
            raise Mistake("--check takes no request id")
        if self.request_id is not None and (not self.request_id or CONTROL.search(self.request_id)):
            raise Mistake("a request id is one line of text")
        if not self.given.is_fleet and (self.parallel or self.max_failures is not None):
            raise Mistake("--parallel and --max-failures are for '--each FILE'")


def run_job(call: RunCall, observe: Observe) -> Result:
    source = JobSource.read(call.job, call.driver_folders)
    options = RunOptions(
        source,
        call.given.read_inputs(source.job),
        to_action(call.action),
        call.given.read_table(source.job),
        call.parallel,
        call.max_failures,
        call.check,
        call.save_partial,
        call.keep_worker,
        call.backup,
    )
    launcher = choose_launcher(
        folder_of(call.job),
        call.launcher,
        call.image,
        call.flavor,
        call.networks,
        call.cloud,
        call.security_groups,
        call.bucket,
    )
    if call.state:
        launcher = replace(launcher, settings=launcher.settings | {SETTING: str(call.state.absolute())})
    with closing(Ledger(home())) as ledger:
        return first_attempt(
            ledger,
            options,
            launcher,
            observe,
            previous=call.previous,
            request_id=call.request_id,
            member=call.member,
            naming=call.naming,
        )
