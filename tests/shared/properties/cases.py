"""How many cases a property gets, and the strategies that several share."""

import itertools
import os

from hypothesis import HealthCheck, configuration, settings
from hypothesis import strategies as st

from tests.lab.parts import CACHE

# It multiplies the number of cases, and makes them differ from run to run.
SCALE = os.environ.get("PROPERTY_SCALE")

# Hypothesis keeps caches even without a database, by default in the current folder.
configuration.set_hypothesis_home_dir(CACHE / "hypothesis")


def cases(count, **others):
    return settings(
        max_examples=count * int(SCALE or 1),
        derandomize=not SCALE,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
        **others,
    )


def jumbles(pieces, most):
    """Text or bytes that are joined from up to `most` of the pieces."""
    # One draw for all the choices is many times faster than one for each.
    choices = st.integers(0, most).flatmap(lambda size: st.binary(min_size=size, max_size=size))
    return choices.map(lambda chosen: pieces[0][:0].join(pieces[each % len(pieces)] for each in chosen))


CUTS = st.binary(min_size=1, max_size=8)


def splits(data, cuts):
    """Whole, one byte at a time, and cut where `cuts` say, also into empty pieces."""
    yield [data]
    yield [data[at : at + 1] for at in range(len(data))]
    ends = sorted(cut * (len(data) + 1) // 256 for cut in cuts)
    yield [data[start:end] for start, end in itertools.pairwise([0, *ends, len(data)])]
