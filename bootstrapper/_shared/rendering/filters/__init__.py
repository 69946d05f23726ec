"""The filters and tests that templates may use, with Ansible's names and results.

Any that can multiply its input checks the size first. A library is imported by the filter that needs it.
"""

from bootstrapper._shared.rendering.budget import MAX_SIZE, check_size
from bootstrapper._shared.rendering.filters import (
    addresses,
    conditions,
    encodings,
    layer2,
    lists,
    maps,
    numbers,
    patterns,
    subnets,
    text,
)
from bootstrapper._shared.rendering.filters.calls import as_filter, as_test, check_name, with_full_names
from bootstrapper._shared.rendering.filters.text import format
from bootstrapper._shared.rendering.filters.values import MacroText, join, printed, typed

__all__ = [
    "FILTERS",
    "MAX_SIZE",
    "TESTS",
    "MacroText",
    "check_name",
    "check_size",
    "format",
    "join",
    "printed",
    "typed",
    "with_full_names",
]

FILTERS = {
    name: as_filter(name, function)
    for subject in (addresses, conditions, encodings, layer2, lists, maps, numbers, patterns, subnets, text)
    for name, function in subject.FILTERS.items()
}
TESTS = {name: as_test(name, function) for name, function in (conditions.TESTS | patterns.TESTS).items()}
