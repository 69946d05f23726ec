"""Chooses the template for a step's `reply.table`: the job's own, or that of ntc-templates."""

from functools import lru_cache

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.drivers.command_line.operations import Run
from bootstrapper._shared.drivers.tables import index
from bootstrapper._shared.drivers.tables.parser import TableParser
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import files_of
from bootstrapper._shared.job.model import Call


def check_table(call: Call, driver: Driver) -> None:
    """All that can be told before the command is rendered."""
    if call.textfsm is not None:
        _own_parser(call.textfsm)
    else:
        _platform(call, driver)


def parser_for(call: Call, operation: Operation, driver: Driver) -> TableParser:
    if call.textfsm is not None:
        return _own_parser(call.textfsm)
    platform = _platform(call, driver)
    assert isinstance(operation, Run)
    try:
        names = index.templates_for(platform, operation.command)
    except Mistake as mistake:
        raise Mistake(mistake.reason, call.operation) from None
    return _parser(*((name, index.read_template(name)) for name in names))


def _own_parser(name: str) -> TableParser:
    try:
        return _parser((name, files_of(name).text(name)))
    except Mistake as mistake:
        if mistake.file:
            raise
        raise Mistake(mistake.reason, name) from None


def _platform(call: Call, driver: Driver) -> str:
    platform = driver.spec.table_platform()
    if not (platform and index.has_platform(platform)):
        reason = f"ntc-templates has no templates for driver '{driver.name}'"
    elif not issubclass(driver.operations[call.operation], Run):
        reason = f"ntc-templates has templates for commands, and none for '{call.operation}'"
    else:
        return platform
    raise Mistake(f"{reason}; for 'reply.table', {index.OWN_TEMPLATE}", call.operation)


@lru_cache(maxsize=256)
def _parser(*templates: tuple[str, str]) -> TableParser:
    return TableParser(dict(templates))
