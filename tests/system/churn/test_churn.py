"""`make churn`. docs/contributing/faults.md describes it."""

import os

import pytest

from tests.lab.haproxy import third_release
from tests.system.churn.churn import Churn
from tests.system.churn.site import Site

CHANGES = int(os.environ.get("CHANGES", "12"))


@pytest.mark.vm
@pytest.mark.timeout(600 + 30 * CHANGES)
def test_a_churn_ends_with_the_pool_and_the_keys_equal_to_the_group_and_loses_no_request(tmp_path):
    program = third_release() if os.environ.get("HAPROXY") == "3" else None
    with Site(tmp_path, program) as site:
        churn = Churn(site, int(os.environ.get("SEED", "1")))
        print(f"the watch's log is {site.log}")
        churn.run(CHANGES)
    print(", ".join(f"{count:,} {what}" for what, count in sorted(churn.counts.items())))
    assert churn.complaints == []
    assert {"kills of the watch", "reloads", "stops of a master", "requests"} <= set(+churn.counts)
