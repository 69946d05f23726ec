"""A stack's event sink. Heat drops what it cannot send there, so it serves only to wake the poll."""

import time
import uuid
from urllib.parse import quote

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.watch.source import Notify
from bootstrapper._shared.errors import Failure

# Zaqar has no long poll.
_LOOK_SECONDS = 0.5
_REST_SECONDS = 60
_TIMEOUT_SECONDS = 5
_BATCH = 20


class ZaqarWakeup:
    def __init__(self, cloud: Cloud, queue: str, notify: Notify) -> None:
        self._cloud, self._notify = cloud, notify
        self._path = f"/queues/{quote(queue, safe='')}/messages"
        self._headers = {"Client-ID": str(uuid.uuid4())}
        self._next_look = 0.0
        self._is_broken = False

    def rings_within(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        while self._next_look <= end and time.monotonic() < end:
            time.sleep(max(0.0, self._next_look - time.monotonic()))
            if self._has_news():
                return True
        time.sleep(max(0.0, end - time.monotonic()))
        return False

    def _has_news(self) -> bool:
        try:
            found = self._cloud.call(
                "message",
                "DELETE",
                self._path,
                "read Zaqar",
                params={"pop": _BATCH},
                headers=self._headers,
                timeout=_TIMEOUT_SECONDS,
            )
            messages = found.json()["messages"] if found.content else []
        except (Failure, ValueError, LookupError) as error:
            if not self._is_broken:
                self._notify(f"{error}; polling goes on")
            self._is_broken, self._next_look = True, time.monotonic() + _REST_SECONDS
            return False
        self._is_broken = False
        self._next_look = time.monotonic() + (0 if len(messages) == _BATCH else _LOOK_SECONDS)
        return "paused until Hook" in str(messages)
