"""`python -m tests.docs.driver_table` rewrites the manual's table of the built-in drivers."""

import re

from bootstrapper._control.cli.driver_list import list_drivers
from tests.lab.parts import CHECKOUT

PAGE = CHECKOUT / "docs/reference/drivers.md"
START, END = "<!-- drivers: start of a generated table -->", "<!-- drivers: end -->"


def with_table(page):
    """`page`, with the table of the built-in drivers between its two markers."""
    before, start, rest = page.partition(START)
    _, end, after = rest.partition(END)
    assert start, f"the page needs a line '{START}'"
    assert end, f"the page needs a line '{END}'"
    table = _row("Driver", "Appliance", "Transports", "Operations", "Abilities", "Evidence")
    table += _row(*["---"] * 6)
    for each in list_drivers():
        if each.origin != "built-in":
            continue
        assert not each.error, each.error
        name = each.name
        title = f"`{name}` (experimental)" if each.experimental else f"`{name}`"
        operations = [f"`{operation}`" for operation in each.operations]
        lists = [", ".join(words) for words in (each.transports, operations, each.abilities)]
        table += _row(title, each.description, *lists, each.evidence_in_words)
    return f"{before}{START}\n\n{table}\n{END}{after}"


def _row(*cells):
    escaped = [re.sub(r"\s+", " ", cell).replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(escaped)} |\n"


if __name__ == "__main__":
    PAGE.write_text(with_table(PAGE.read_text()))
