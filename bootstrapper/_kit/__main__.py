"""The worker's side of `driver check`. Argument: the folder. It prints a verdict a line, in JSON."""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import msgspec

from bootstrapper._errors import Mistake
from bootstrapper._kit.check import check
from bootstrapper._kit.verdict import Verdict

out, place = sys.stdout, Path(sys.argv[1])
# A driver.py may print.
with redirect_stdout(sys.stderr), suppress(KeyboardInterrupt):
    try:
        for verdict in check(place):
            print(msgspec.json.encode(verdict).decode(), file=out, flush=True)
    except Mistake as mistake:
        print(msgspec.json.encode(Verdict(place.name, None, False, str(mistake))).decode(), file=out)
