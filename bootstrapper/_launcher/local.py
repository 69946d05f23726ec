"""`--on local`: the worker is a child process."""

import json
import os
import sys

from bootstrapper._launcher.process import ProcessLauncher
from bootstrapper._run.order import Order, encode_order
from bootstrapper._run.record import Attempt

# The rest of the operator's environment, and the secrets in it, stay behind as they would for a VM.
_PASSED_ON = (
    *("PATH", "HOME", "LANG", "LC_ALL", "TZ", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


class LocalLauncher(ProcessLauncher):
    def launch(self, attempt: Attempt, order: Order) -> None:
        environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        command = [sys.executable, "-P", "-m", "bootstrapper", "worker"]
        # A rerun takes only the steps that are left, so it is no run to record.
        if (recording := attempt.settings.get("record")) and attempt.number == 1:
            command[3:] = ["bootstrapper._kit", "record", *json.loads(recording)]
        self._spawn(attempt, command, environment, encode_order(order))
