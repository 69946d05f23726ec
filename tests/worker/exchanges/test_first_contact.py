"""A worker gives up a service of the cloud that it has never reached, and no other."""

import socket
from contextvars import copy_context

import pytest

from bootstrapper._shared.deadline import CLOCK, Deadline
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.exchanges import http_client
from bootstrapper._worker.exchanges.first_contact import FIRST_CONTACT, SECONDS, FirstContact
from tests.control.image.metadata_service import metadata_service


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def worker():
    context = copy_context()
    context.run(CLOCK.set, Clock())
    context.run(FIRST_CONTACT.set, FirstContact())
    return context


@pytest.fixture
def closed():
    with socket.socket() as one, socket.socket() as other:
        one.bind(("127.0.0.1", 0))
        other.bind(("127.0.0.1", 0))
        yield [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, other)]


def ask(host):
    return http_client.request("Keystone", "GET", f"http://{host}/", {}, allow=(404,))


def seconds_tried(host):
    began = CLOCK.get().now
    with pytest.raises(Failure, match="cannot reach Keystone"):
        Deadline.after(600).retry(lambda: ask(host))
    return CLOCK.get().now - began


def test_a_worker_that_reaches_nothing_waits_once_and_not_until_the_deadline(worker, closed):
    assert worker.run(seconds_tried, closed[0]) == pytest.approx(SECONDS, abs=4)
    assert worker.run(seconds_tried, closed[1]) == 0


def test_a_service_that_has_answered_is_waited_for_until_the_deadline(worker):
    with metadata_service("127.0.0.1", 0) as host:
        worker.run(ask, host)
    assert worker.run(seconds_tried, host) == pytest.approx(600, abs=1)
