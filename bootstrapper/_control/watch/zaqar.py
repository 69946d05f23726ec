"""A stack's event sink. Heat drops what it cannot send there, so it serves only to wake the poll."""

import logging
import time
import uuid
from typing import Any
from urllib.parse import quote

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._shared.errors import Failure

log = logging.getLogger(__name__)

# Zaqar has no long poll.
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 60
_TIMEOUT_SECONDS = 5
_BATCH = 20


class ZaqarWakeup:
    def __init__(self, cloud: Cloud, queue: str) -> None:
        self._cloud = cloud
        self._path = f"/queues/{quote(queue, safe='')}/messages"
        headers = {"Client-ID": str(uuid.uuid4())}
        self._options: Any = {"params": {"pop": _BATCH}, "headers": headers, "timeout": _TIMEOUT_SECONDS}
        self._next_poll = 0.0
        self._is_broken = False

    def wait(self, seconds: float) -> bool:
        """True as soon as the queue tells of a hook, or False after `seconds`."""
        end = time.monotonic() + seconds
        while self._next_poll <= end and time.monotonic() < end:
            time.sleep(max(0.0, self._next_poll - time.monotonic()))
            if self._pop_hook_message():
                return True
        time.sleep(max(0.0, end - time.monotonic()))
        return False

    def _pop_hook_message(self) -> bool:
        try:
            found = self._cloud.call("message", "DELETE", self._path, "read Zaqar", **self._options)
            messages = found.json()["messages"] if found.content else []
        except (Failure, ValueError, LookupError) as error:
            if not self._is_broken:
                log.warning("%s; polling goes on", error)
            self._is_broken = True
            self._next_poll = time.monotonic() + _RETRY_SECONDS
            return False
        self._is_broken = False
        self._next_poll = time.monotonic() + (0 if len(messages) == _BATCH else _POLL_SECONDS)
        return "paused until Hook" in str(messages)
