"""Finds and loads drivers by name: those that a job brings, then installed ones, then the built-in ones."""

import re
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.spec import Spec, load_spec
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.binding import Model, keys_of, under
from bootstrapper._shared.job.model import ENSURE, Job, Step
from bootstrapper._shared.job.yaml_loader import in_file, read_text
from bootstrapper._shared.paths import shipped

GROUP = "bootstrapper.drivers"
# Among the texts that travel, each file of a driver's code stands under "NAME/FILE".
_MAIN = "driver.py"
# Two threads would each find the other's unfinished modules under their names.
_importing = threading.RLock()
_RELATIVE_IMPORT = re.compile(r"(?m)^[ \t]*from \.(\w+) import ")


@dataclass(frozen=True)
class Driver:
    name: str
    spec: Spec
    # Its driver.py.
    module: ModuleType | None = None

    @property
    def operations(self) -> dict[str, type[Operation]]:
        return self.spec.operations() | getattr(self.module, "OPERATIONS", {})

    @property
    def options(self) -> type[Model]:
        return getattr(self.module, "Options", self.spec.options)

    @property
    def can_back_up(self) -> bool:
        return self.spec.can_back_up() or hasattr(self.module, "backup")


@dataclass(frozen=True)
class Folder:
    """Where a driver is. An installed one's driver.py is imported from `package`."""

    name: str
    path: Path
    package: str | None = None

    @property
    def has_code(self) -> bool:
        return (self.path / _MAIN).exists()

    def texts(self) -> dict[str, str]:
        """Its driver.yaml, its driver.py, and the files beside them that the code imports."""
        texts = {self.name: read_text(self.path / "driver.yaml")}
        files = [_MAIN]
        while files:
            file = self.path / files.pop()
            key = f"{self.name}/{file.name}"
            if key not in texts and file.exists():
                texts[key] = read_text(file)
                files += _imported_by(texts[key])
        return texts

    def load(self) -> Driver:
        texts = self.texts()
        return _load(self.name, texts[self.name], _code_of(self.name, texts), str(self.path), self.package)


def _imported_by(source: str) -> list[str]:
    return [f"{module}.py" for module in _RELATIVE_IMPORT.findall(source)]


def _code_of(name: str, texts: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Each file's name and text."""
    prefix = f"{name}/"
    return tuple((key.removeprefix(prefix), text) for key, text in texts.items() if key.startswith(prefix))


def folders_in(folder: Path) -> dict[str, Folder]:
    """`folder` is one driver, or holds a folder for each."""
    files = [*folder.glob("driver.yaml"), *sorted(folder.glob("*/driver.yaml"))]
    if not files:
        raise Mistake(f"there is no driver.yaml in {folder}, or in the folders that it holds")
    folders = [Folder(file.resolve().parent.name, file.parent) for file in files]
    return {each.name: each for each in folders}


@cache
def built_in() -> dict[str, Folder]:
    return folders_in(shipped("drivers"))


@cache
def installed() -> dict[str, str]:
    """The package that each entry point names."""
    # importlib.metadata would add a noticeable time to every start, and most users have no such driver.
    files = (file for location in sys.path for file in Path(location).glob("*-info/entry_points.txt"))
    if not any(GROUP.encode() in file.read_bytes() for file in files):
        return {}
    from importlib.metadata import entry_points

    return {entry.name: entry.module for entry in entry_points(group=GROUP)}


def folder_of(name: str) -> Folder | None:
    """An installed driver wins, so that a new built-in one never displaces a vendor's."""
    if package := installed().get(name):
        return Folder(name, _folder_of_package(package), package)
    return built_in().get(name)


def brought_from(folders: Iterable[Path], names: Iterable[str]) -> dict[str, str]:
    """The texts of those named drivers that travel to the worker with the job."""
    given = {name: each for folder in folders for name, each in folders_in(folder).items()}
    texts: dict[str, str] = {}
    for name in {str(name).partition(":")[0] for name in names}:
        folder = given.get(name)
        if not folder and name in installed():
            folder = folder_of(name)
        if folder and not (folder.package and folder.has_code):
            folder.load()
            texts |= folder.texts()
    return texts


def drivers_of(job: Job, brought: Mapping[str, str]) -> dict[str, Driver]:
    """By the name of each of the job's appliances."""
    return {name: find_driver(appliance.driver, brought) for name, appliance in job.appliances.items()}


def find_driver(written: str, brought: Mapping[str, str], *, runs_code: bool = True) -> Driver:
    """Without `runs_code`, a brought driver is its driver.yaml alone."""
    name, colon, variant = written.partition(":")
    if name in brought and not runs_code:
        driver = Driver(name, load_spec(brought[name]))
    elif name in brought:
        driver = _load(name, brought[name], _code_of(name, brought), name, None)
    elif folder := folder_of(name):
        driver = folder.load()
    else:
        known = [*built_in(), *installed(), *(each for each in brought if "/" not in each)]
        raise unknown("driver", name, known, written)
    with under("driver", written):
        return replace(driver, spec=driver.spec.variant(variant if colon else None))


def _load(
    name: str, data: str, code: tuple[tuple[str, str], ...], location: str, package: str | None
) -> Driver:
    with _importing:
        return _load_once(name, data, code, location, package)


@cache
def _load_once(
    name: str, data: str, code: tuple[tuple[str, str], ...], location: str, package: str | None
) -> Driver:
    with in_file(f"{location}/driver.yaml"):
        spec = load_spec(data)
        if Path(location).parent != shipped("drivers"):
            spec.check_rules()
        if not code and spec.kind == "python":
            raise Mistake("a driver of kind 'python' needs a driver.py beside its driver.yaml")
    if not code:
        return Driver(name, spec)
    with in_file(f"{location}/{_MAIN}"):
        if package:
            with _errors_explained(f"{location}/{_MAIN}"):
                module = import_module(f"{package}.driver")
        else:
            made = ModuleType(f"bootstrapper_driver_{abs(hash((code, location)))}")
            made.__path__ = []
            sys.modules[made.__name__] = made
            module = _import_text(_MAIN, dict(code), location, made.__name__)
        _check_operations(getattr(module, "OPERATIONS", {}))
    return Driver(name, spec, module)


def _folder_of_package(package: str) -> Path:
    try:
        found = find_spec(package)
    except Exception as error:  # Finding a subpackage runs its parent.
        raise Mistake(f"cannot import the driver's package '{package}': {error!r}") from None
    if not (found and found.submodule_search_locations):
        raise Mistake(f"the driver's entry point must name a package, and '{package}' is none")
    return Path(next(iter(found.submodule_search_locations)))


def _import_text(file: str, unread: dict[str, str], location: str, package: str) -> ModuleType:
    """Take a file out of `unread` and run it, after those that it imports."""
    source = unread.pop(file)
    for imported in _imported_by(source):
        if imported in unread:
            _import_text(imported, unread, location, package)
    module = ModuleType(f"{package}.{file.removesuffix('.py')}")
    module.__package__ = package
    # msgspec and dataclasses look a class's module up by name, to read its annotations.
    sys.modules[module.__name__] = module
    path = f"{location}/{file}"
    with in_file(path), _errors_explained(path):
        exec(compile(source, path, "exec"), module.__dict__)
    return module


@contextmanager
def _errors_explained(file: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        line = frames[-1].lineno if frames else getattr(error, "lineno", None)
        hint = "; a worker's image gets it by 'image build --with'" if isinstance(error, ImportError) else ""
        raise Mistake(f"{type(error).__name__}: {error}{hint}", line=line) from None


def _check_operations(operations: object) -> None:
    if not isinstance(operations, dict):
        raise Mistake("OPERATIONS must map each name to a subclass of Operation")
    for name, operation in operations.items():
        if not (isinstance(operation, type) and issubclass(operation, Operation)):
            raise Mistake(f"operation '{name}' is not a subclass of bootstrapper.driver.Operation")
        if operation.perform is Operation.perform:
            raise Mistake(f"operation '{name}' has no 'perform' method")
        if name == ENSURE:
            raise Mistake(f"'{name}' is the name of a built-in operation; give yours another")
        if name in keys_of(Step):
            raise Mistake(f"'{name}' is a key of every step, so it cannot be an operation")
