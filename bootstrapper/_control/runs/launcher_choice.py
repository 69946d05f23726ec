"""Works out where a worker runs, from the operator's options and configuration."""

from pathlib import Path
from typing import Any

from bootstrapper._control.launchers.table import LAUNCHERS, launcher_kind, launchers_taking, takes
from bootstrapper._control.runs.config import chosen_cloud, read_config
from bootstrapper._control.runs.registry import LauncherChoice
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.values import CONTROL


def choose_launcher(
    folder: Path,
    launcher: str | None,
    image: str | None,
    flavor: str | None,
    networks: tuple[str, ...],
    cloud: str | None,
    security_groups: tuple[str, ...] = (),
    bucket: str | None = None,
) -> LauncherChoice:
    """An option that is not given comes from the configuration file's section for the launcher.

    `folder` is where the job's relative paths start.
    """
    config = read_config()
    launcher = launcher or config.on
    if launcher not in LAUNCHERS:
        raise unknown("place", launcher, LAUNCHERS)
    given: dict[str, Any] = {
        "image": image,
        "flavor": flavor or None,
        "network": networks or None,
        "security_group": security_groups or None,
        "bucket": bucket,
    }
    options = config.section(launcher) | {key: value for key, value in given.items() if value is not None}
    settings = {"directory": str(folder)}
    if cloud := chosen_cloud(cloud):
        settings["cloud"] = cloud
    if takes(launcher, "cloud"):
        options["cloud"] = cloud
    names = [options.get("image"), options.get("flavor"), *options.get("network", ())]
    names += options.get("security_group", ())
    for text in (str(folder), *names, cloud):
        if text and CONTROL.search(text):
            raise Mistake(f"{text!r} holds a control character, or is not UTF-8")
    _refuse_others(launcher, options)
    settings.update(launcher_kind(launcher)(**options).settings())
    return LauncherChoice(launcher, settings)


def _refuse_others(launcher: str, options: dict[str, Any]) -> None:
    """Raises for an option that only other launchers take."""
    refused = {key for key in options if not takes(launcher, key)}
    if "bucket" in refused:
        raise Mistake(f"--bucket is for {launchers_taking('bucket')}")
    if "security_group" in refused:
        raise Mistake(f"--security-group is for {launchers_taking('security_group')}")
    if keys := refused & {"flavor", "network"}:
        raise Mistake(f"--flavor and --network are for {launchers_taking(min(keys))}")
    if "image" in refused:
        raise Mistake(f"a {launcher} worker has no image; add {launchers_taking('image', 'or')}")
