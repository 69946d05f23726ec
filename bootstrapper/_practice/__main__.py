"""Arguments: the address, the port, and optionally --until-input-ends, to die with a parent."""

import sys
import threading
from contextlib import suppress

from bootstrapper._practice.server import PracticeServer

address, port, *until_input_ends = sys.argv[1:]
try:
    server = PracticeServer(address, int(port))
except OSError as error:
    sys.exit(f"error: cannot listen on {address}:{port}: {error.strerror}")
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"A practice appliance (a simulation) listens on {address}:{server.server_address[1]}", flush=True)
with suppress(KeyboardInterrupt):
    if until_input_ends:
        sys.stdin.read()
    else:
        threading.Event().wait()
