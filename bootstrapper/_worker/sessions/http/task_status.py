"""How APIs name a task in a response, and say how it stands."""

import re
from collections.abc import Iterator
from typing import Any

from bootstrapper._shared.drivers.http.messages import Response
from bootstrapper._shared.drivers.http.selectors import Selector, parsed

# These name a task whatever the status. The Location beside them is that of its result.
TASK_HEADERS = ("operation-location", "azure-asyncoperation")

_TASK = re.compile(r"(?i)task|job|operation|monitor|status|poll|progress")
_LINK_KEY = re.compile(r"(?i)self|href|ur[il]|link|location|@odata\.id")
_OTHER_LINK = re.compile(r"(?i)cancel|abort|delete|callback|source|help|doc|@odata\.context|messages")
_DEEPEST = 4

_STATES = tuple(
    Selector(json=path)
    for path in (
        *("TaskState", "JobState", "_taskState", "status", "state", "Status", "State"),
        *("task.state", "task.status", "job.state", "job.status", "result.status", "data.status"),
        # BIG-IP's AS3.
        "results[0].message",
    )
)
_RUNNING = re.compile(
    r"(?!warning)\w+ing|new|(not)?started|accepted|queued|scheduled|submitted|inprogress|busy"
    r"|paused|suspended|interrupted"
)
_FAILED = re.compile(
    r"\w*fail(ed|ure)?|(completedwith)?errors?|errored|exception|killed|cancell?ed|aborted|rejected"
    r"|timedout|timeout|rolledback|critical"
)


def links_in(response: Response) -> list[str]:
    """Those that may lead to the task, the likeliest first."""
    links = [response.header(name) for name in (*TASK_HEADERS, "location", "content-location")]
    links += re.findall(r'<([^<>]*)>[^,<]*rel="?(?:monitor|status)', response.header("link"))
    found = list(_links_under("", parsed(response), _DEEPEST))
    links += [link for keys, link in found if _TASK.search(keys + link)]
    if not any(links):
        links += [link for keys, link in found if _LINK_KEY.search(keys)]
    # A BIG-IP calls itself so.
    return [re.sub(r"^https://localhost(?=/)", "", link) for link in dict.fromkeys(links) if link]


def _links_under(keys: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and re.fullmatch(r"(/|https?://)\S+", value):
        if not _OTHER_LINK.search(keys) and (_TASK.search(keys) or _LINK_KEY.search(keys)):
            yield keys, value
    elif isinstance(value, dict) and depth:
        relation = value.get("rel", "")
        for key, member in value.items():
            yield from _links_under(f"{keys} {relation} {key}", member, depth - 1)
    elif isinstance(value, list) and depth:
        for member in value:
            yield from _links_under(keys, member, depth - 1)


def state_in(response: Response) -> str:
    """The response's word for the task's state, or an empty string."""
    body = parsed(response)
    if not isinstance(body, dict):
        text = response.text.strip().strip('"')
        return text if len(text) < 20 else ""
    if body.get("done") is False:
        return "running"
    if body.get("done") is True and body.get("error"):
        return "failed"
    # Redfish's Completed says only that the task has ended.
    if body.get("TaskState") == "Completed" and body.get("TaskStatus") == "Critical":
        return "Critical"
    states = (selector.find(response) for selector in _STATES)
    return next((state for state in states if state and not state.isdigit()), "")


def is_running(state: str) -> bool:
    return bool(_RUNNING.fullmatch(_letters(state))) and len(state.split()) <= 2


def has_failed(state: str) -> bool:
    return bool(_FAILED.fullmatch(_letters(state)))


def _letters(state: str) -> str:
    return re.sub("[^a-z]", "", state.lower())
