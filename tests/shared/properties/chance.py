"""Seeded cases. PROPERTY_SEED chooses others, and PROPERTY_SCALE multiplies their number."""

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


def jumble(chance, pieces, most):
    return pieces[0][:0].join(chance.choices(pieces, k=chance.randint(0, most)))
