from urllib.parse import parse_qs

import pytest

PASSWORD = 'n3w "päss" &<word>/1'
USER = {"username": "ops", "password": PASSWORD}
LOGIN = {
    "login": {"method": "POST", "path": "/login", "json": {"user": "<username>", "password": "<password>"}},
    "token": "return[0].token",
    "headers": {"X-Auth-Token": "<token>"},
    "logout": {"method": "POST", "path": "/logout"},
}


class Accounts:
    def __init__(self, server, password=PASSWORD):
        self.password, self.tokens, self.given = password, set(), 0
        server.routes |= {
            "POST /login": self.login,
            "POST /logout": self.guarded(lambda r: self.tokens.remove(r.headers["X-Auth-Token"])),
            "GET /thing": self.guarded(lambda r: None),
            "POST /thing": self.guarded(lambda r: None),
            "POST /forget": self.guarded(lambda r: self.tokens.clear()),
            "GET /password": self.guarded(lambda r: None),
            "POST /password": self.guarded(lambda r: setattr(self, "password", r.json["new"])),
        }

    def login(self, request):
        if (request.json["user"], request.json["password"]) != ("ops", self.password):
            return 401, {"message": "no such luck"}
        self.given += 1
        token = f"token-{self.given}-5f1c0a9e77"
        self.tokens.add(token)
        return 200, {"return": [{"token": token}]}

    def guarded(self, act):
        def answer(request):
            token = request.headers["X-Auth-Token"]
            if token not in self.tokens and request.basic != ("ops", self.password):
                return 401
            act(request)
            return 200, {"you": token}

        return answer


def test_a_username_and_password_are_sent_as_basic(run, server):
    Accounts(server)
    run("- request: /thing", **USER).succeeded()
    assert server.lines == ["GET /thing"]


def test_a_token_is_a_bearer_or_goes_where_the_options_say(run, server):
    server.routes["GET /"] = 200
    run("- request: /", token="abc.def")
    run("- request: /", token="abc.def", options={"auth": {"headers": {"X-Key": "<token>"}}})
    sent = [(each.headers["Authorization"], each.headers["X-Key"]) for each in server.seen]
    assert sent == [("Bearer abc.def", None), (None, "abc.def")]


def test_a_driver_declares_its_login_as_data_and_logs_out(run, direct, server):
    accounts = Accounts(server)
    direct.driver(
        "vendor",
        """
        version: 1
        kind: http
        transports: {http: }
        headers: {Accept: application/json}
        auth:
          login:
            method: POST
            path: /login
            json: {user: <username>, password: <password>, eauth: <options.eauth>, long: true}
          token: return[0].token
          headers: {X-Auth-Token: <token>}
          logout: {method: POST, path: /logout}
        ready: /thing
        """,
        """
        from bootstrapper.driver import Model
        class Options(Model, frozen=True, kw_only=True):
            eauth: str = "pam"
        """,
    )
    done = run("- request: /thing", driver="vendor", options={"eauth": "file"}, **USER)
    done.succeeded()
    assert server.seen[0].json == {"user": "ops", "password": PASSWORD, "eauth": "file", "long": True}
    assert {(each.headers["Accept"], each.basic) for each in server.seen} == {("application/json", None)}
    assert (accounts.given, accounts.tokens) == (1, set())
    assert '{"you": "[redacted]"}' in done.log
    assert "5f1c0a9e77" not in repr(done.events)


def test_a_token_that_has_run_out_is_renewed_once(run, server):
    accounts = Accounts(server)
    steps = "- request: {method: POST, path: /forget}\n- request: {method: POST, path: /thing}"
    run(steps, options={"auth": LOGIN}, **USER).succeeded()
    assert accounts.given == 2
    server.routes["GET /never"] = 401
    run("- request: /never", options={"auth": LOGIN}, **USER).failed("login_refused")
    assert server.lines.count("GET /never") == 2


@pytest.mark.parametrize(
    "options", [{}, {"auth": LOGIN}, {"ready": "/thing"}], ids=["basic", "login", "ready"]
)
def test_the_factory_password_is_tried_and_must_be_gone_at_the_end(run, server, options):
    accounts, keys = Accounts(server, "factory"), {"factory_password": "factory", "options": options, **USER}
    left = run("- request: /thing", **keys)
    assert "none of them put" in left.failed("login_refused")
    change = "- request: {method: POST, path: /password, json: {new: '{{ secrets.password }}'}}\n"
    for steps in (change, change + "- request: {method: POST, path: /forget}\n- request: /thing"):
        accounts.password = "factory"
        run(steps, **keys).succeeded()
        assert accounts.password == PASSWORD
    run(change, **keys).succeeded()


def test_a_path_that_is_open_to_all_proves_no_password(run, server):
    Accounts(server, "factory")
    del server.routes["GET /thing"]
    done = run("- request: {method: POST, path: /thing}", factory_password="factory", **USER)
    assert "cannot be proved" in done.failed("incompatible")


@pytest.mark.parametrize("keys", [{}, {"factory_password": "other"}, {"options": {"auth": LOGIN}}])
def test_a_wrong_password_is_refused_after_few_tries(run, server, keys):
    Accounts(server, "neither")
    done = run("- request: /thing", **keys, **USER)
    assert "the password was refused" in done.failed("login_refused")
    assert len(server.seen) <= 3


def test_a_form_login_keeps_its_cookies_until_they_are_withdrawn(run, server):
    server.routes = {
        "POST /in": (302, "", {"Location": "/home", "Set-Cookie": 'csrf="0123456789abcdef"; Path=/'}),
        "GET /a": (200, "", {"Set-Cookie": "csrf=; Max-Age=0", "set-cookie": "lang=en"}),
        "GET /b": 200,
    }
    auth = {"login": {"method": "POST", "path": "/in", "form": {"key": "<password>"}}}
    run("- request: /a\n- request: /b", options={"auth": auth}, **USER).succeeded()
    assert parse_qs(server.seen[0].body.decode()) == {"key": [PASSWORD]}
    assert [each.headers["Cookie"] for each in server.seen] == [None, 'csrf="0123456789abcdef"', "lang=en"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_cookies_go_back_whatever_their_scope_and_end_by_the_appliances_clock(run, server, host):
    cookies = [
        "scoped=1; Domain=box.example; Path=/other; Secure; Partitioned; Priority=High",
        'json={"a": 1}; Expires=Wed, 09 Foo 1994 22:23:32 GMT',
        "clock=1; Expires=Sat, 01 Jan 2000 01:00:00 GMT",
        "short=1; Expires=Thu, 01-Jan-70 00:00:01 GMT",
        "early=1; Expires=Mon, 01 Jan 1900 00:00:00 GMT",
    ]
    for number, cookie in enumerate(cookies):
        headers = {"Set-Cookie": cookie, "Date": "Sat, 01 Jan 2000 00:00:00 GMT"}
        server.routes[f"GET /{number}"] = (200, "", headers)
    run("".join(f"- request: /{number}\n" for number in (0, 1, 2, 3, 4, 0)), host=host).succeeded()
    assert server.seen[-1].headers["Cookie"] == 'scoped=1; json={"a": 1}; clock=1'


def test_a_logins_cookie_is_redacted(run, server):
    value = "0123456789abcdef"
    server.routes = {"POST /in": (200, "", {"Set-Cookie": f"id={value}"}), "GET /a": (400, f"no {value}")}
    done = run("- request: /a", options={"auth": {"login": {"method": "POST", "path": "/in"}}}, **USER)
    assert value not in done.failed("rejected") + done.log


def test_a_redfish_session_is_deleted_at_its_location(run, server):
    server.routes = {"POST /s": (201, {}, {"X-Auth-Token": "t0k3n", "Location": "/s/7"}), "GET /": 200}
    auth = LOGIN | {
        "login": {"method": "POST", "path": "/s"},
        "token": {"header": "X-Auth-Token"},
        "logout": {"method": "DELETE", "path": "<location>"},
    }
    run("- request: /", options={"auth": auth}, **USER)
    assert (server.lines[-1], server.seen[-1].headers["X-Auth-Token"]) == ("DELETE /s/7", "t0k3n")


def test_a_login_without_its_token_does_not_quote_the_reply(run, server):
    server.routes["POST /login"] = 200, {"elsewhere": "s3cret-t0ken"}
    done = run("- request: /", options={"auth": LOGIN}, **USER)
    assert "no token at 'return[0].token'" in done.failed("login_refused")
    assert "s3cret" not in repr(done.events)


def test_a_login_waits_for_its_service_and_leaves_no_session_behind(run, server):
    accounts = Accounts(server)
    server.routes["POST /login"] = [404, (200, "<html>Starting</html>"), accounts.login]
    server.routes["GET /up"] = [(200, "no"), (200, "yes")]
    options = {"auth": LOGIN, "ready": {"path": "/up", "expect": "yes"}}
    run("- request: /thing", options=options, **USER).succeeded()
    assert (accounts.given, accounts.tokens) == (2, set())
