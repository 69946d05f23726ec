"""What the lab's services cannot be made to do cheaply: long waits, lost answers and late effects."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
from keystoneauth1.session import Session
from keystoneauth1.token_endpoint import Token

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._control.clouds.openstack.endpoints import Route, with_version
from bootstrapper._shared.deadline import CLOCK, Deadline, retry_after
from bootstrapper._shared.errors import Failure, Passing
from bootstrapper._worker.exchanges import http_client

LOST = None


class FakeClock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class FakeGateway(HTTPServer):
    """Gives each of `answers`, a status and a Retry-After, and then 200."""

    def __init__(self, clock):
        super().__init__(("127.0.0.1", 0), Handler)
        self.clock, self.answers, self.times = clock, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.times.append(self.server.clock.now)
        status, wait = self.server.answers.pop(0) if self.server.answers else (200, 0)
        if status is not LOST:
            self.send_response_only(status)
            self.send_header("Retry-After", wait)
            self.end_headers()

    do_POST = do_DELETE = do_GET


class OneService(Cloud):
    def route(self, service):
        return Route(service, "public", None, verify=True)


@pytest.fixture
def gateway():
    token = CLOCK.set(FakeClock())
    with FakeGateway(CLOCK.get()) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    CLOCK.reset(token)


@pytest.fixture
def call(gateway):
    cloud = OneService(SimpleNamespace(session=Session(Token(gateway.url, "token"), connect_retries=2)))
    return lambda method, **options: cloud.call(COMPUTE, method, "/servers", "do it", **options)


@pytest.mark.parametrize(("method", "status"), [("GET", 429), ("GET", 503), ("POST", 429)])
def test_a_retry_after_beyond_the_usual_patience_is_waited_for(gateway, call, method, status):
    gateway.answers = [(status, 45)]
    assert call(method).status_code == 200
    assert gateway.times == [0, 45]


def test_a_service_that_keeps_asking_for_time_is_not_asked_early_or_waited_for_long(gateway, call):
    gateway.answers = [(429, 3600)] * 5
    with pytest.raises(Passing, match="cannot do it: 429"):
        call("GET")
    assert (gateway.times, gateway.clock.now) == ([0, 60], 60)


def test_the_worker_waits_as_it_is_asked(gateway):
    gateway.answers = [(429, 7), (503, 20)]
    Deadline.after(100).retry(lambda: http_client.request("Heat", "GET", gateway.url, {}))
    assert gateway.times == [0, 7, 27]


@pytest.mark.parametrize("status", [LOST, 500, 502, 503, 504])
def test_a_post_that_cannot_be_looked_for_is_sent_once(gateway, call, status):
    gateway.answers = [(status, 0)]
    with pytest.raises(Passing):
        call("POST")
    assert len(gateway.times) == 1


@pytest.mark.parametrize("status", [LOST, 502, 504])
def test_a_post_that_lands_after_its_answer_is_lost_is_sent_once(gateway, call, status):
    gateway.answers = [(status, 0)]
    assert call("POST", find=lambda: {"id": 7} if gateway.clock.now > 5 else None).json() == {"id": 7}
    assert len(gateway.times) == 1


@pytest.mark.parametrize("status", [LOST, 500, 504])
def test_a_post_that_never_lands_is_sent_again(gateway, call, status):
    gateway.answers = [(status, 0)]
    assert call("POST", find=lambda: None).status_code == 200
    assert len(gateway.times) == 2


def test_a_conflict_with_an_earlier_try_is_its_success(gateway, call):
    gateway.answers = [(503, 0), (409, 0)]
    assert call("POST", find=lambda: None if gateway.answers else {"id": 7}).json() == {"id": 7}


def test_not_found_is_a_success_only_for_a_delete_that_is_repeated(gateway, call):
    gateway.answers = [(503, 0), (404, 0), (404, 0)]
    call("DELETE")
    with pytest.raises(Failure, match="404"):
        call("DELETE")


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("2", 2), ("Wed, 21 Oct 2015 07:28:30 GMT", 30), ("-1", 0), ("nan", 0), ("soon", 0), ("", 0)],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(value, seconds):
    assert retry_after({"Retry-After": value, "Date": "Wed, 21 Oct 2015 07:28:00 GMT"}) == seconds


@pytest.mark.parametrize(
    ("service", "listed", "used"),
    [
        ("compute", "https://v2/compute", "https://v2/compute/v2.1"),
        ("compute", "https://c:8774/v2/abc", "https://c:8774/v2.1/abc"),
        ("image", "https://c/image/v2/", "https://c/image/v2"),
        ("network", "https://c:9696/", "https://c:9696/v2.0"),
        ("identity", "https://c:5000/v2.0", "https://c:5000/v3"),
        ("orchestration", "https://c/heat-api/v1/abc", "https://c/heat-api/v1/abc"),
    ],
)
def test_a_catalogs_url_gets_its_version(service, listed, used):
    assert with_version(service, listed) == used
