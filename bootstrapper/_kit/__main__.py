"""The worker's side of the kit.

`check DIR [TRANSCRIPT]` prints a line of JSON for each result.
`record DIR TRANSCRIPT JOB` is a worker, and reads its order.
"""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import msgspec

from bootstrapper._kit.check import check, check_file
from bootstrapper._shared.drivers.verdict import one_driver

paths = [Path(each) for each in sys.argv[2:]]
if sys.argv[1] == "record":
    from bootstrapper._kit.record_worker import Recording
    from bootstrapper._worker.main import work

    sys.exit(work(Recording(one_driver(paths[0]), paths[1], paths[2]).execute_work))

# A driver.py may print.
with redirect_stdout(sys.stderr), suppress(KeyboardInterrupt):
    results = [check_file(one_driver(paths[0]), paths[1])] if paths[1:] else check(paths[0])
    for result in results:
        print(msgspec.json.encode(result).decode(), file=sys.__stdout__, flush=True)
