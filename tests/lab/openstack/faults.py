"""Makes the real APIs fail as a proxy in front of them would, and records what they are asked.

A test writes a rule to a file, and the wrapper in each API's process reads it.
"""

import hashlib
import io
import json
import re
import secrets
import threading
import time
from contextlib import contextmanager
from http import HTTPStatus
from types import SimpleNamespace

from tests.lab.openstack.layout import RUN

RULE = RUN / "fault.json"
RECORD = RUN / "requests.jsonl"
# By the User-Agent. A worker sends none.
OURS = "^bootstrapper|^$"


@contextmanager
def injected(status=None, *, after=False, only="", callers=OURS, retry_after=None, once=False):
    """Answer the first try of each distinct request with `status`, before or `after` it has taken effect.

    `only` is a pattern for "SERVICE METHOD PATH". With `once`, only the first of all fails.
    It yields a list, which at the end has every request of the `callers`.
    """
    rule = {"id": secrets.token_hex(8), "status": status, "after": after, "only": only, "callers": callers}
    draft = RULE.with_suffix(".new")
    draft.write_text(json.dumps(rule | {"retry_after": retry_after, "once": once}))
    RECORD.write_text("")
    draft.rename(RULE)
    requests = []
    try:
        yield requests
    finally:
        RULE.unlink()
        requests += [SimpleNamespace(**json.loads(line)) for line in RECORD.read_text().splitlines()]


def with_faults(service, application):
    failed, lock = {}, threading.Lock()

    def is_to_fail(rule, line, identity):
        with lock:
            earlier = failed.setdefault(rule["id"], set())
            if identity in earlier or (earlier and rule["once"]) or not re.search(rule["only"], line):
                return False
            earlier.add(identity)
            return True

    def serve(environ, start_response):
        try:
            rule = json.loads(RULE.read_text())
        except FileNotFoundError:
            return application(environ, start_response)
        caller = environ.get("HTTP_USER_AGENT", "")
        if not re.search(rule["callers"], caller):
            return application(environ, start_response)
        body = environ["wsgi.input"].read()
        environ["wsgi.input"] = io.BytesIO(body)
        line = f"{service} {environ['REQUEST_METHOD']} {environ['PATH_INFO']}"
        identity = caller, line, environ["QUERY_STRING"], hashlib.sha256(body).digest()
        fails = bool(rule["status"]) and is_to_fail(rule, line, identity)
        with RECORD.open("a") as record:
            entry = {"line": line, "by_worker": not caller, "failed": fails, "at": time.monotonic()}
            record.write(json.dumps(entry) + "\n")
        if not fails:
            return application(environ, start_response)
        if rule["after"]:
            _discard(application(environ, lambda *_: lambda data: None))
        headers = [("Content-Length", "0")]
        if rule["retry_after"]:
            headers.append(("Retry-After", str(rule["retry_after"])))
        start_response(f"{rule['status']} {HTTPStatus(rule['status']).phrase}", headers)
        return []

    return serve


def _discard(response):
    list(response)
    if hasattr(response, "close"):
        response.close()
