"""The worker's side of the kit.

`check DIR [TRANSCRIPT]` prints a verdict a line, in JSON.
`record DIR TRANSCRIPT JOB` is a worker, and reads its order.
"""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import msgspec

from bootstrapper._kit.check import check, check_file
from bootstrapper._shared.drivers.verdict import one_driver

verb, paths, out = sys.argv[1], [Path(each) for each in sys.argv[2:]], sys.stdout
if verb == "record":
    from bootstrapper._kit.record_worker import Recording
    from bootstrapper._worker.main import work

    sys.exit(work(Recording(one_driver(paths[0]), paths[1], paths[2]).execute_work))

# A driver.py may print.
with redirect_stdout(sys.stderr), suppress(KeyboardInterrupt):
    for verdict in [check_file(one_driver(paths[0]), paths[1])] if paths[1:] else check(paths[0]):
        print(msgspec.json.encode(verdict).decode(), file=out, flush=True)
