import email
import json
from contextlib import closing
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.http.error_message import message_of
from bootstrapper._shared.drivers.http.messages import Response
from bootstrapper._shared.drivers.http.operations import HttpRequest
from bootstrapper._shared.drivers.http.selectors import Selector
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.connect import connect
from bootstrapper._worker.sessions.http.diff import difference
from bootstrapper._worker.sessions.http.origin import Origin
from bootstrapper._worker.sessions.link import ApplianceContext
from tests.lab.http_server import Server

ODD = 'a/b?c&d="é" <e> #{{ 1 }}'


def test_values_stay_data_in_every_part_of_a_request(run, server):
    server.answer = lambda _: 200
    steps = """
        - request: {path: '/a/{{ inputs.v }}?x=1', query: {q: '{{ inputs.v }}', n: [1, 2]}}
        - request: {method: put, path: b, json: {v: '{{ inputs.v }}', n: 1, t: true, s: '1', no: no, z: null}}
        - request: {method: POST, path: /c, form: {v: '{{ inputs.v }}'}, headers: {X-V: '{{ inputs.v }}'}}
        - request: {method: POST, path: /d, body: '{"v": "{{ inputs.v }}", "w": {{ inputs.v | tojson }} }'}
        - request: {method: POST, path: /e, body: '<v>{{ inputs.v }}</v>', headers: {content-type: text/xml}}
    """
    run(steps, job="inputs: {v: string}", inputs={"v": ODD}).succeeded()
    got, put, form, text, xml = server.seen
    assert got.path == "/a/a%2Fb%3Fc&d=%22%C3%A9%22%20%3Ce%3E%20%23%7B%7B%201%20%7D%7D"
    assert parse_qs(got.target.partition("?")[2]) == {"x": ["1"], "q": [ODD], "n": ["1", "2"]}
    assert (put.method, put.path, put.headers["Content-Type"]) == ("PUT", "/b", "application/json")
    assert put.json == {"v": ODD, "n": 1, "t": True, "s": "1", "no": "no", "z": None}
    assert parse_qs(form.body.decode()) == {"v": [ODD]}
    assert form.headers["X-V"].encode("latin-1").decode() == ODD
    assert text.json == {"v": ODD, "w": ODD}
    assert (ElementTree.fromstring(xml.body).text, xml.headers.get_all("Content-Type")) == (ODD, ["text/xml"])


def test_only_what_must_be_is_percent_encoded(run, server):
    server.answer = lambda _: 200
    steps = """
        - request: {path: '/ip/{{ inputs.id }}', query: {$skip: 50, .proplist: 'a,b', f: 'n==a/b:c+d;e'}}
        - request: '/a/{{ inputs.v }};x?{{ inputs.v }}={{ inputs.v }}'
        - request: '/data/list={{ inputs.v }},{{ inputs.id }}'
    """
    run(steps, job="inputs: {id: string, v: string}", inputs={"id": "*1B", "v": "a:b,c=@;%"}).succeeded()
    assert [each.target for each in server.seen] == [
        "/ip/*1B?$skip=50&.proplist=a,b&f=n==a/b:c%2Bd%3Be",
        "/a/a:b,c=@%3B%25;x?a:b,c%3D@%3B%25=a:b,c=@%3B%25",
        "/data/list=a%3Ab%2Cc%3D%40%3B%25,%2A1B",
    ]


@pytest.mark.parametrize(
    "body",
    [
        {"error": 400, "message": "Bad Request", "detail": "no such certificate"},
        {"message": "The request is not valid", "odd": [{"one": "no such certificate"}], "id": "x" * 200},
        {"message": "It failed at " + "one stage and " * 3000 + "no such certificate", "hint": "try again"},
        {"errors": [{"message": "first"}, {"message": "no such certificate"}], "stackTrace": "a b " * 99},
        ["no such certificate"],
        "<html><style>" + "a {}" * 99 + "</style>" + "<p>Sorry.</p>" * 99 + "no such&nbsp;certificate</html>",
    ],
    ids=["detail", "unknown key", "long", "second", "list", "page"],
)
def test_the_cause_of_a_refusal_is_in_the_result(run, server, body):
    server.routes["GET /"] = 400, body
    reason = run("- request: /").failed("rejected")
    assert ("GET / got 400" in reason, "no such certificate" in reason) == (True, True)
    assert len(reason) <= 255


def test_interim_replies_are_passed_over_but_a_101_is_final(run, server):
    def after(*statuses):
        def answer(request):
            for status in statuses:
                request.handler.wfile.write(b"HTTP/1.1 %d Wait\r\nLink: </a.css>\r\n\r\n" % status)
            return 200, "done"

        return answer

    server.routes = {"GET /a": after(103, 100, 102, 102), "POST /a": after(102, 199), "GET /b": after(101)}
    steps = "- {for_each: [GET, GET, POST], request: {method: '{{ item }}', path: /a}, expect: [done, '%s']}"
    run(steps % '{{ "link" not in reply.headers }}').succeeded()
    assert server.connections == 2
    assert "got 101" in run("- request: /b").failed("rejected")


def test_a_map_that_is_an_input_keeps_its_types_in_a_body(run, server):
    server.answer = lambda _: 200
    body = '{"mtu": 9000, "up": false, "vlan": "10", "note": null, "w": [1.50]}'
    steps = """
        - request: {method: PUT, path: /a, json: '{{ inputs.body }}', query: {v: '{{ inputs.body.w[0] }}'}}
        - request: {method: PUT, path: /b, body: '{{ inputs.body | tojson }}'}
        - {request: '{{ item }}', for_each: [{method: PUT, path: /c, json: '{{ inputs.body }}'}]}
    """
    run(steps, job="inputs: {body: map}", inputs={"body": body}).succeeded()
    assert [seen.json for seen in server.seen] == [json.loads(body)] * 3
    assert server.seen[0].target == "/a?v=1.50"


def test_bytes_and_files_are_uploaded_and_not_logged(run, server):
    server.answer = lambda _: (200, b"\xff\xfe not text")
    steps = """
        - request: {method: PUT, path: /a, base64: AP8KDQ==}
        - request: {method: PUT, path: /a, base64: aGlkZGVu}
        - request: {method: POST, path: /b, form: {a: 1}, files: {f: {name: x.lic, base64: AP8=}}}
    """
    assert "hidden" not in run(steps).succeeded().log
    raw, _, parts = server.seen
    assert raw.body == b"\x00\xff\n\r"
    head = f"Content-Type: {parts.headers['Content-Type']}\r\n\r\n".encode()
    given = email.message_from_bytes(head + parts.body).get_payload()
    assert [(p.get_filename(), p.get_payload(decode=True)) for p in given] == [
        (None, b"1"),
        ("x.lic", b"\0\xff"),
    ]


def test_a_reply_is_captured_by_path_and_its_links_are_followed(run, server):
    link = f"http://127.0.0.1:{server.port}/things/7?ver=1"
    server.routes = {"POST /things": (201, {"ids": [7]}, {"Location": link}), "GET /things/7": 200}
    steps = """
        - request: {method: POST, path: /things}
          capture:
            id: '{{ reply.json.ids[0] }}'
            status: '{{ reply.status }}'
            at: '{{ reply.headers.location }}'
        - request: '{{ captured.at }}'
        - request: /missing
          expect: '{{ reply.status == 404 }}'
    """
    done = run(steps, job="outputs: {all: '{{ [captured.id, captured.status] }}'}").succeeded()
    assert (done.json["outputs"], server.lines[1]) == ({"all": [7, 201]}, "GET /things/7?ver=1")


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("request: GET /a", "give the method apart"),
        ("request: {path: /a, json: {}}", "a GET has no body"),
        ("request: {method: POST, path: /a, json: {}, body: x}", "one body"),
        ("request: {method: POST, path: /a, base64: '!'}", "not valid base64"),
        ("request: {path: /a, headers: {Content-Length: 1}}", "follows from the body"),
        ("{request: /a, unless: {request: {method: POST, path: '/{{ action }}'}}}", "must only read"),
    ],
)
def test_a_mistake_is_found_before_the_launch(run, step, words):
    assert words in run(f"- {step}").failed("invalid_job", 2)


@pytest.mark.parametrize(
    ("step", "value", "words"),
    [
        ("request: {path: /a, headers: {X: '{{ inputs.v }}'}}", "a\nB: c", "line break"),
        ("request: {method: DELETE, path: '/pools/{{ inputs.v }}'}", "", "whole collection"),
        ("request: {method: DELETE, path: '/pools/{{ inputs.v }}'}", "..", "as data"),
        ("request: {method: PUT, path: /a, body: '{\"n\": {{ inputs.v }} }'}", '1, "m": 2', "not JSON"),
        ("{request: /a, unless: {request: {method: '{{ inputs.v }}', path: /}}}", "POST", "must only read"),
    ],
)
def test_a_value_that_would_change_the_request_is_refused(run, server, step, value, words):
    done = run(f"- {step}", job="inputs: {v: {type: text, default: ''}}", inputs={"v": value})
    assert (done.json["error"], words in done.json["reason"], server.seen) == ("invalid_job", True, [])


def test_nothing_goes_to_another_server(run, server, monkeypatch, tmp_path):
    with Server() as other:
        there = f"http://127.0.0.1:{other.port}/"
        netrc = tmp_path / "netrc"
        netrc.write_text("machine 127.0.0.1 login a password b")
        for name, value in {"http_proxy": there, "no_proxy": "", "NETRC": str(netrc)}.items():
            monkeypatch.setenv(name, value)
        server.routes = {
            "GET /a": (302, {"to": there}, {"Location": there}),
            "POST /a": (202, "", {"Location": there}),
        }
        assert "leads away" in run("- request: /a").failed("rejected")
        assert server.seen[0].headers["Authorization"] is None
        steps = "- {request: {path: /a, accept: 302}, capture: {to: '{{ reply.json.to }}'}}\n"
        assert "leads away" in run(steps + "- request: '{{ captured.to }}'", token="t0k").failed(
            "invalid_job"
        )
        assert "leads away" in run("- request: {method: POST, path: /a, follow: true}").failed(
            "outcome_unknown"
        )
        assert other.connections == 0


def test_a_redirect_never_turns_a_change_into_a_read_that_passes_for_it(run, server):
    server.routes = {f"POST /{status}": (status, "", {"Location": "new"}) for status in (301, 303, 307)}
    server.routes |= {"GET /new": 200, "POST /new": 200, "GET /loop": (302, "", {"Location": "/loop"})}
    done = run("- {for_each: [307, 303, 301], request: {method: POST, path: '/{{ item }}', body: x}}")
    assert "correct the path" in done.failed("rejected")
    assert server.lines == ["POST /307", "POST /new", "POST /303", "GET /new", "POST /301"]
    assert "too many" in run("- request: /loop").failed("rejected")


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("https://BOX.example.:443/a b#c", "/a%20b"),
        ("//box.example?x=1", "/?x=1"),
        *[(link, None) for link in ("//other.example/", "https://box.example@other.example/")],
        *[(link, None) for link in ("http://box.example:443/", "https://box.example:x/", "https://[/")],
    ],
)
def test_a_link_is_the_appliances_only_with_its_scheme_host_and_port(link, target):
    assert Origin("https", "box.example", 443).target_of(link) == target


def test_an_error_is_quoted_from_where_the_options_say(run, server):
    server.routes["GET /"] = 400, {"message": "failed", "why": [{"text": "no such\nVLAN"}]}
    assert (
        run("- request: /", options={"error": "why[0].text"})
        .failed("rejected")
        .endswith('400: "no such VLAN"')
    )
    page = Response(500, body=b"<html><head><title>x</title></head><h1>Out of\n memory</h1>")
    assert message_of(page, (Selector(json="a"),)) == "Out of memory"


def test_a_preview_compares_with_what_is_there():
    def preview(method, wanted, status=200, **keys):
        now = Response(status, body=json.dumps({"a": {"b": 1, "c": 2}}).encode())
        return difference(HttpRequest(method=method, path="/x", json=wanted, **keys), now)

    assert preview("PATCH", {"a": {"b": True, "c": 2}}) == ["- /x a.b: 1", "+ /x a.b: true"]
    assert preview("PATCH", {"a": {"b": 3}})[2].startswith("- /x a.{c}, if the appliance drops")
    assert (preview("PATCH", {"a": {"b": 1, "c": 2}}), preview("PATCH", {})) == ([], [])
    assert [preview("PATCH", {"a": {"b": 1}}), preview("PATCH", {"a": {}}), preview("PUT", {})] == [None] * 3
    assert preview("PATCH", {"a": {"b": 1}}, headers={"Content-Type": "application/merge-patch+json"}) == []
    assert (preview("DELETE", None), preview("DELETE", None, 404)) == (["- /x"], [])


def test_a_preview_only_reads(server):
    server.routes["GET /x"] = 200, {"a": 1}
    target = Target(driver="http", host=server.host, port=server.port, transport="http")
    context = OperationContext(Deadline.after(30), None)
    with closing(connect(ApplianceContext(find_driver("http", {})), target, [], context.deadline)) as session:
        asked = [HttpRequest(method=method, path="/x", json={"a": 2}) for method in ("PATCH", "POST")]
        assert [session.preview(each, context) for each in asked] == [["- /x a: 1", "+ /x a: 2"], None]
    assert server.lines == ["GET /x"]


def test_omit_leaves_a_key_out_and_null_stays_null(run, server):
    server.answer = lambda _: 200
    steps = """
        - request:
            method: PUT
            path: /a
            query: {q: '{{ inputs.mtu | default(omit) }}', r: 1}
            headers: {X-Mtu: '{{ inputs.mtu | default(omit) }}'}
            accept: '{{ omit }}'
            json: {mtu: '{{ inputs.mtu | default(omit) }}', list: [1, '{{ omit }}'], word: omit, none: null}
        - request:
            method: PUT
            path: /b
            json: "{{ inputs.port | combine({'mtu': omit, 'deep': {'a': [omit, none]}}) }}"
        - request: {method: PUT, path: /c, body: "{{ {'a': omit, 'b': none} | to_json }}"}
        - request: {method: PUT, path: /d, json: null}
        - request: {method: PUT, path: /e, json: '{{ inputs.port.note }}'}
        - request: {method: PUT, path: /f, json: '{{ omit }}'}
        - request: {method: PUT, path: /g, json: }
        - request: {path: /h, json: '{{ inputs.port.note }}'}
    """
    job = "inputs: {mtu: {type: number, required: false}, port: map}"
    run(steps, job=job, inputs={"port": "{mtu: 1, note: null}"}).succeeded()
    first, second, third, *others = server.seen
    assert (first.target, first.headers["X-Mtu"]) == ("/a?r=1", None)
    assert first.json == {"list": [1], "word": "omit", "none": None}
    assert (second.json, third.json) == ({"note": None, "deep": {"a": [None]}}, {"b": None})
    assert [each.body for each in others] == [b"null", b"null", b"", b"", b""]


@pytest.mark.parametrize("path", ["/a/{{ omit }}", "{{ '/a/' ~ omit }}"])
def test_omit_cannot_stand_in_text(run, server, path):
    assert "'omit' is the whole value" in run(f'- request: "{path}"').failed("invalid_job", 2)
    assert not server.seen
