"""Finds drivers by name. The built-in ones are a folder like any vendor's."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from bootstrapper._driver.spec import Driver, load_driver
from bootstrapper._errors import Mistake, unknown
from bootstrapper._job.document import in_file, read_text
from bootstrapper._paths import shipped


def _files(folder: Path) -> dict[str, Path]:
    """`folder` is one driver, or holds a folder for each."""
    found = [*folder.glob("driver.yaml"), *sorted(folder.glob("*/driver.yaml"))]
    return {file.resolve().parent.name: file for file in found}


def brought_from(folders: Iterable[Path], names: Iterable[str]) -> dict[str, str]:
    """The text of those named drivers that `folders` hold. They travel to the worker with the job."""
    wanted, texts = set(names), {}
    for folder in folders:
        if not (files := _files(folder)):
            raise Mistake(f"there is no driver.yaml in {folder}, or in the folders that it holds")
        for name in wanted & set(files):
            texts[str(name)] = read_text(files[name])
            with in_file(str(files[name])):
                load_driver(texts[name])
    return texts


def find_driver(name: str, brought: Mapping[str, str]) -> Driver:
    if name in brought:
        return load_driver(brought[name])
    built_in = _files(shipped("drivers"))
    if name not in built_in:
        raise unknown("driver", name, [*built_in, *brought])
    return load_driver(read_text(built_in[name]))
