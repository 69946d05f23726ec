"""What the tests of the haproxy driver share. Each runs on the installed HAProxy, and on 3.0."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.binding import bind
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.connect import connect
from bootstrapper._worker.sessions.link import ApplianceContext
from tests.lab.haproxy import Haproxy, Web, get, third_release
from tests.lab.network import isolated_network

CHECK = {"check": True, "inter": "50ms"}


@pytest.fixture(params=["installed", "3"])
def haproxy(request, tmp_path):
    program = third_release() if request.param == "3" else None
    with isolated_network(), Haproxy(tmp_path, master=True, program=program) as started:
        yield started


@pytest.fixture
def web(haproxy):
    with ExitStack() as servers:
        yield lambda *address: servers.enter_context(Web(*address))


@pytest.fixture
def background(haproxy):
    with ThreadPoolExecutor(20) as threads:
        yield threads.submit


def member(name, address, port=80):
    return {"name": name, "address": address, "port": port}


def served(haproxy, requests=8):
    return {get(haproxy.url) for _ in range(requests)}


@dataclass(frozen=True)
class Done:
    changed: bool
    note: str


def do(operation, how=handle.perform, *, at=(), seconds=60, **arguments):
    """`at` are keys of the appliance."""
    driver = find_driver("haproxy", {})
    target = bind({"driver": "haproxy", "host": "127.0.0.1", **dict(at)}, Target)
    session = connect(ApplianceContext(driver), target, [], Deadline.after(60))
    if operation != "save":
        arguments = {"backend": "web", **arguments}
    context = OperationContext(Deadline.after(seconds), None)
    try:
        reply = how(session, bind(arguments, driver.operations[operation]), context)
    finally:
        session.close()
    return Done(reply.changed, context.effect.note) if how is handle.perform else reply


def refusal(operation, kind=Kind.REJECTED, **arguments):
    with pytest.raises(Failure) as caught:
        do(operation, **arguments)
    assert caught.value.kind is kind, caught.value
    return caught.value.reason
