"""scrapli. Arguments: PORT FILE, and any of the tunings short-delays, libssh2 and no-echo."""

import os
import sys
from pathlib import Path

from scrapli import AuthOptions, Cli, SessionOptions, TransportBinOptions, TransportSsh2Options
from scrapli.cli import InputHandling

port, file, *tunings = sys.argv[1:]
delays = {"read_min_delay_ns": 1000, "read_max_delay_ns": 200_000} if "short-delays" in tunings else {}
with Cli(
    "127.0.0.1",
    port=int(port),
    definition_file_or_name="cisco_iosxe",
    auth_options=AuthOptions(username="netops", password=os.environ["ROUTER_PASSWORD"]),
    session_options=SessionOptions(operation_timeout_s=300, **delays),
    transport_options=TransportSsh2Options() if "libssh2" in tunings else TransportBinOptions(),
) as router:
    result = router.send_inputs(
        Path(file).read_text().splitlines(),
        requested_mode="configuration",
        # Waiting for a line's echo before sending its return costs a second round trip.
        input_handling=InputHandling.IGNORE if "no-echo" in tunings else InputHandling.FUZZY,
    )
    if result.failed:
        sys.exit(result.result)
