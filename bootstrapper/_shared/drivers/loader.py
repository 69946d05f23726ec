"""Loads a driver's driver.py, and explains what is wrong with it."""

import sys
import traceback
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import keys_of
from bootstrapper._shared.job.model import Step


def folder_of_package(package: str) -> Path:
    try:
        found = find_spec(package)
    except Exception as error:  # Finding a subpackage runs its parent.
        raise Mistake(f"cannot import the driver's package '{package}': {error!r}") from None
    if not (found and found.submodule_search_locations):
        raise Mistake(f"the driver's entry point must name a package, and '{package}' is none")
    return Path(next(iter(found.submodule_search_locations)))


def load(source: str, file: str, package: str | None) -> ModuleType:
    try:
        module = import_module(f"{package}.driver") if package else _execute(source, file)
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        line = frames[-1].lineno if frames else getattr(error, "lineno", None)
        hint = "; a worker's image gets it by 'image build --with'" if isinstance(error, ImportError) else ""
        raise Mistake(f"{type(error).__name__}: {error}{hint}", line=line) from None
    _check(getattr(module, "OPERATIONS", {}))
    return module


def _execute(source: str, file: str) -> ModuleType:
    # msgspec and dataclasses look a class's module up by name, to read its annotations.
    module = ModuleType(f"bootstrapper_driver_{abs(hash((source, file)))}")
    sys.modules[module.__name__] = module
    exec(compile(source, file, "exec"), module.__dict__)
    return module


def _check(operations: object) -> None:
    if not isinstance(operations, dict):
        raise Mistake("OPERATIONS must map each name to a subclass of Operation")
    for name, operation in operations.items():
        if not (isinstance(operation, type) and issubclass(operation, Operation)):
            raise Mistake(f"operation '{name}' is not a subclass of bootstrapper.driver.Operation")
        if operation.perform is Operation.perform:
            raise Mistake(f"operation '{name}' has no 'perform' method")
        if name in keys_of(Step):
            raise Mistake(f"'{name}' is a key of every step, so it cannot be an operation")
