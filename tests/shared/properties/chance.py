"""Seeded cases. PROPERTY_SEED chooses others, and PROPERTY_SCALE multiplies their number."""

import itertools
import os
import random

SEED = os.environ.get("PROPERTY_SEED", "1")
SCALE = int(os.environ.get("PROPERTY_SCALE", "1"))


def for_cases(count, check):
    for number in range(count * SCALE):
        try:
            check(random.Random(f"{SEED}/{number}"))
        except BaseException as error:
            error.add_note(f"in case {number} of PROPERTY_SEED={SEED}")
            raise


def splits(chance, data):
    """Whole, one byte at a time, and cut at random, also into empty pieces."""
    yield [data]
    yield [data[at : at + 1] for at in range(len(data))]
    for _ in range(2):
        cuts = sorted(chance.choices(range(len(data) + 1), k=chance.randint(1, 8)))
        yield [data[start:end] for start, end in itertools.pairwise([0, *cuts, len(data)])]


def jumble(chance, pieces, most):
    return pieces[0][:0].join(chance.choices(pieces, k=chance.randint(0, most)))
