"""The netconf driver, on real netconfd behind real OpenSSH."""

import json
import select
import socket
import threading
from contextlib import contextmanager, nullcontext, suppress
from xml.etree.ElementTree import fromstring

import pytest
from tenacity import Retrying, stop_after_delay, wait_fixed

from bootstrapper._shared.drivers.netconf.markup import elements
from bootstrapper._shared.paths import shipped
from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._worker.sessions.netconf.diff import difference
from bootstrapper._worker.sessions.netconf.framing import Framing
from bootstrapper._worker.sessions.netconf.message import read_message
from tests.lab.netconfd import INTERFACES, Netconfd
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

TYPE = '<type xmlns:t="urn:ietf:params:xml:ns:yang:iana-if-type">t:ethernetCsmacd</type>'
# netconfd looks at its timers only when it has been idle for a second.
IDLE_SECONDS = 1.5
NO_TIMER = ("reply", "<capability>[^<]*confirmed-commit[^<]*</capability>", "")
OLD_TIMER = ("reply", r"<capability>[^<]*confirmed-commit:1\.1</capability>", "")
NO_ROLLBACK = ("reply", "<capability>[^<]*rollback-on-error[^<]*</capability>", "")


@pytest.fixture(scope="module")
def server(machine):
    return Netconfd(machine, machine.user(), "--with-startup=true")


@pytest.fixture(scope="module")
def plain_server(machine):
    return Netconfd(machine, machine.user(), "--target=running")


@pytest.fixture
def job(direct):
    def run(server, *steps, keys="", host="127.0.0.1", **given):
        direct.secrets["admin"] = server.user.password
        head = f"""
            version: 1
            timeout: 60s
            inputs: {{value: {{type: string, default: ""}}}}
            secrets: {{admin: "env:ADMIN"}}
            appliances:
              box: {{driver: netconf, host: {host}, port: {server.port}, username: {server.user.name},
                    password: "{{{{ secrets.admin }}}}", {keys}}}
            steps:
        """
        return direct(head, *(f"- {step}\n" for step in steps), **given)

    return run


def entry(name, description="x", more=TYPE):
    return f"<interface><name>{name}</name><description>{description}</description>{more}</interface>"


def config(*entries, arguments="", keys=""):
    xml = f"<interfaces {INTERFACES}>{''.join(entries)}</interfaces>"
    return f"{{config: {{xml: '{xml}', {arguments}}}, {keys}}}"


def note(done):
    return done.json["steps"][-1].get("note", "")


@pytest.mark.in_process
def test_the_example_creates_updates_and_deletes(cli, server):
    example = shipped("templates") / "jobs/netconf-interfaces.yaml"
    inputs = {"address": "127.0.0.1", "port": server.port, "username": server.user.name}
    cli.environment["NETCONF_PASSWORD"] = server.user.password
    command = ("run", example, "--json", *(f"-i{name}={value}" for name, value in inputs.items()))
    assert "<description>uplink</description>" in cli(*command, "--check").out
    assert "eth1" not in {*server.interfaces(), *server.interfaces("candidate")}
    done = cli(*command).succeeded()
    assert done.json["outputs"]["started"].startswith("20")
    assert server.interfaces()["eth1"] == server.saved()["eth1"] == "uplink"
    assert server.user.password not in cli.everything_written()

    awkward = "Zürich </description> & <b> 'q' ]]>]]>"
    interfaces = json.dumps([{"name": "eth2", "description": awkward}])
    cli(*command, "-i", f"interfaces={interfaces}", "--action=update").succeeded()
    assert "eth1" not in server.interfaces()
    assert server.interfaces()["eth2"] == awkward

    cli(*command, "--action=delete").succeeded()
    assert not {"eth1", "eth2"} & {*server.interfaces(), *server.saved()}


def test_a_change_is_confirmed_from_a_fresh_login_and_lasts(job, server):
    logins = server.sshd.log.count("Accepted password")
    done = job(server, config(entry("kept"))).succeeded()
    assert server.sshd.log.count("Accepted password") == logins + 2
    assert "<confirmed/>" in done.log
    assert "kept" in server.interfaces()
    assert [done.json["changed"], job(server, config(entry("kept"))).json["changed"]] == [True, False]
    with server.session() as ask, pytest.raises(AssertionError, match="rpc-error"):
        ask("<cancel-commit/>")


def test_save_copies_the_running_configuration_to_startup(job, server):
    job(server, config(entry("volatile"), arguments="confirm: false")).succeeded()
    assert "volatile" not in server.saved()
    job(server, "save: true").succeeded()
    assert "volatile" in server.saved()


def test_get_serves_unless_expect_and_capture(job, server):
    look = f"{{filter: '<interfaces {INTERFACES}/>', source: running}}"
    done = job(
        server,
        config(entry("seen", "first"), arguments="confirm: false"),
        config(entry("seen", "second"), keys=f"unless: {{get: {look}, expect: <name>seen<}}"),
        f"{{get: {look}, capture: {{text: 'seen</name>\\s*<description>(\\w+)'}}}}",
        "{rpc: '<get-config><source><running/></source></get-config>', expect: '>{{ captured.text }}<'}",
    ).succeeded()
    assert done.statuses == ["done", "skipped", "done", "done"]
    assert server.interfaces()["seen"] == "first"


@pytest.mark.parametrize(
    ("bad", "words"),
    [(TYPE + "<enabled>perhaps</enabled>", "invalid value"), ("", "required value instance not found")],
    ids=["in the edit", "in the commit"],
)
def test_a_rejected_change_applies_nothing_and_leaves_the_candidate_clean(job, server, bad, words):
    done = job(server, config(entry("good"), entry("bad", more=bad)), "save: true")
    assert words in done.failed("rejected")
    assert done.json["steps"][0]["note"] == "undone: nothing was applied"
    assert not {"good", "bad"} & {*server.interfaces(), *server.interfaces("candidate"), *server.saved()}


@pytest.mark.parametrize("datastore", ["running", "candidate"])
def test_a_locked_datastore_is_busy(job, server, datastore):
    with server.session() as ask:
        ask(f"<lock><target><{datastore}/></target></lock>")
        assert "lock denied" in job(server, config(entry("late"), keys="timeout: 1s")).failed("busy")
    assert "late" not in server.interfaces()


def test_another_users_edit_is_waited_for_and_neither_committed_nor_dropped(job, server):
    def rpc_errors(ask):
        reply = ask("<get><filter><netconf-state><statistics/></netconf-state></filter></get>")
        return int(fromstring(reply).findtext(".//{*}out-rpc-errors"))

    with server.session() as ask:
        theirs = f"<interfaces {INTERFACES}>{entry('theirs')}</interfaces>"
        ask(f"<edit-config><target><candidate/></target><config>{theirs}</config></edit-config>")
        job(server, config(entry("ours"), keys="timeout: 1s")).failed("busy")
        assert "theirs" in server.interfaces("candidate")
        assert not {"ours", "theirs"} & {*server.interfaces()}
        errors = rpc_errors(ask)

        def commit():
            wait_until(lambda: rpc_errors(ask) > errors)
            # Each of the job's tries has the running configuration locked for a moment.
            Retrying(stop=stop_after_delay(30), wait=wait_fixed(0.05))(ask, "<commit/>")

        finish = threading.Thread(target=commit)
        finish.start()
        job(server, config(entry("ours"))).succeeded()
        finish.join()
    assert {"ours", "theirs"} <= {*server.interfaces()}


@pytest.mark.parametrize("rules", [(), (OLD_TIMER,)], ids=["1.1", "1.0"])
def test_a_change_after_which_no_login_works_undoes_itself(job, machine, server, rules):
    def shut_out():
        wait_until(lambda: server.sshd.log.count("Accepted password") > logins)
        machine.inside("usermod", "--lock", server.user.name)

    logins, before = server.sshd.log.count("Accepted password"), server.interfaces()
    with server.tampered(*rules) if rules else nullcontext(), server.session() as ask:
        # The lock holds the worker back until its account is closed.
        ask("<lock><target><running/></target></lock>")
        guard = threading.Thread(
            target=lambda: (shut_out(), ask("<unlock><target><running/></target></unlock>"))
        )
        guard.start()
        try:
            done = job(server, config(entry("cut"), arguments="confirm: 5s"))
        finally:
            guard.join()
            machine.inside("usermod", "--unlock", server.user.name)
    assert (
        "the change undoes itself within 5 s; after the change, a fresh login failed" in done.json["reason"]
    )
    assert done.statuses == ["failed"]
    assert rules or "cut" in server.interfaces()
    wait_until(lambda: "cut" not in server.interfaces(), interval=IDLE_SECONDS)
    assert server.interfaces() == before


def test_a_change_undoes_itself_though_the_server_never_sees_the_session_end(job, server):
    with server.tampered(("cut", "<confirmed/>", "")):
        done = job(server, config(entry("stranded"), arguments="confirm: 5s", keys="timeout: 2s"))
        assert "the change undoes itself" in done.failed("unreachable")
        assert "stranded" in server.interfaces()
        wait_until(lambda: "stranded" not in server.interfaces(), interval=IDLE_SECONDS)
    job(server, config(entry("afterwards"))).succeeded()
    assert "stranded" not in server.interfaces()


def test_a_commit_may_take_most_of_the_timer(job, server):
    with server.tampered(("slow", "<confirmed/>", "3")):
        job(server, config(entry("slow"), arguments="confirm: 6s")).succeeded()
    assert "slow" in server.interfaces()


@pytest.mark.parametrize("rules", [(), (OLD_TIMER,)], ids=["1.1", "1.0"])
def test_a_commit_that_its_timer_has_taken_back_is_no_success(job, server, rules):
    with server.tampered(("slow", "<confirmed/>", "7"), *rules):
        done = job(server, config(entry("late"), arguments="confirm: 4s"))
    assert "late" not in server.interfaces()
    assert "the change is gone" in done.failed("timeout", 3)


def test_version_1_0_of_the_timer_is_confirmed_in_the_first_session(job, server):
    with server.tampered(OLD_TIMER):
        done = job(server, config(entry("old"))).succeeded()
    assert "<confirmed/>" in done.log
    assert "persist" not in done.log
    assert "old" in server.interfaces()


@contextmanager
def old_address(server):
    """A relay for one connection, whose end the server never hears of."""

    def relay():
        with listener.accept()[0] as near, suppress(ConnectionError):
            while data := (source := select.select([near, far], [], [], 60)[0][0]).recv(65536):
                (far if source is near else near).sendall(data)

    with (
        socket.create_server(("127.0.0.2", server.port)) as listener,
        socket.create_connection(("127.0.0.1", server.port)) as far,
    ):
        threading.Thread(target=relay, daemon=True).start()
        yield "127.0.0.2"


def test_a_change_that_moves_the_appliance_is_confirmed_at_the_new_address(job, server):
    with old_address(server) as host:
        done = job(server, config(entry("moved"), keys="reconnect: {host: 127.0.0.1}"), host=host).succeeded()
    assert "<kill-session>" in done.log
    assert "moved" in server.interfaces()
    with server.session() as ask, pytest.raises(AssertionError, match="rpc-error"):
        ask("<cancel-commit/>")


@pytest.mark.parametrize(
    ("swallowed", "arguments", "words"),
    [
        ("<edit-config>.*</edit-config>", "", "the candidate lacks `/interfaces/interface[lost]/name lost`"),
        ("<commit>.*</commit>", "confirm: false, read_back: false", "the running configuration is as before"),
    ],
    ids=["edit", "commit"],
)
def test_an_ok_that_applied_nothing_is_no_success(job, server, swallowed, arguments, words):
    with server.tampered(("request", swallowed, "<discard-changes/>")):
        assert words in job(server, config(entry("lost"), arguments=arguments)).failed("rejected")
    assert "lost" not in server.interfaces()


def test_a_server_without_a_timer_says_so(job, server):
    with server.tampered(NO_TIMER):
        job(server, config(entry("untimed"), arguments="confirm: 1m")).failed("incompatible")
        assert "untimed" not in server.interfaces()
        assert note(job(server, config(entry("untimed"))).succeeded()) == "no confirm timer"
    assert "untimed" in server.interfaces()


def test_a_server_without_a_candidate_is_edited_directly(job, plain_server):
    server = plain_server
    done = job(server, config(entry("one"), arguments="transaction: true"), "save: true").succeeded()
    assert note(done).startswith("nothing was saved")
    assert apply_events(Checkpoint(), done.events).unsaved
    done = job(server, config(entry("two"), entry("three", more="<enabled>perhaps</enabled>")))
    assert "invalid value" in done.failed("rejected")
    assert "nothing was applied" in note(done)
    with server.tampered(NO_ROLLBACK):
        job(server, config(entry("four"), arguments="transaction: true")).failed("incompatible")
        assert note(job(server, config(entry("five"))).succeeded()) == "no transaction"
    assert {*server.interfaces()} == {"one", "five"}


def test_a_reply_cannot_declare_entities(job, server):
    declared = (
        "reply",
        "<rpc-reply(.*)<data>",
        r'<!DOCTYPE r [<!ENTITY e "expanded">]><rpc-reply\1<data>&e;',
    )
    with server.tampered(declared):
        done = job(server, "get: {source: running}")
    assert "no DOCTYPE" in done.failed("incompatible")
    assert "expanded" not in done.log


def test_a_wrong_host_key_is_sent_no_password(job, server):
    before = server.sshd.log.count("password for")
    job(server, "get: {}", keys=f"host_key: 'SHA256:{'A' * 43}'").failed("host_key_mismatch")
    assert server.sshd.log.count("password for") == before


def test_an_rpc_may_end_the_session_if_the_step_says_so(job, server):
    job(server, "{rpc: <close-session/>, reconnect: true}", "{get: {}, expect: netconf-state}").succeeded()
    assert "<reboot> was rejected" in job(server, "rpc: <reboot/>").failed("rejected")
    assert "may only read" in job(server, "{save: true, unless: {rpc: <commit/>}}").json["reason"]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("config: <a><b></a>", "line 1 of the XML: mismatched tag"),
        ("config: '<!DOCTYPE a [<!ENTITY e \"x\">]><a>&e;</a>'", "no DOCTYPE"),
        ("config: '{{ inputs.value }}'", "type: text"),
        ("config: {xml: <a/>, confirm: 1m, transaction: false}", "needs a transaction"),
        ("rpc: <a/><b/>", "one element"),
        ("get: {source: runing}", "did you mean 'running'"),
    ],
)
def test_a_mistake_is_found_before_the_launch(job, server, step, words):
    assert words in job(server, step, inputs={"value": "<a/>"}).failed("invalid_job", 2)


@pytest.mark.parametrize(
    ("wanted", "lines"),
    [
        ("<e><name>a</name><v>2001:DB8:0::1</v><n>1.50</n><t>x:kind</t></e>", []),
        ("<e><name>b</name><n>1.5</n></e>", ["+ /e[b]/n 1.5"]),
        ('<e nc:operation="remove"><name>c</name></e>', []),
        ('<e nc:operation="delete"><name>b</name></e>', ["- /e[b]"]),
        ('<e><name>a</name><n nc:operation="remove"/></e>', ["- /e[a]/n"]),
    ],
)
def test_an_edit_is_compared_by_key_and_by_meaning(wanted, lines):
    held = "<e><name>a</name><v>2001:db8::1</v><n>1.5</n><t>y:kind</t></e><e><name>b</name></e>"
    assert difference(elements(wanted), elements(held), "merge") == lines


@pytest.mark.parametrize(
    ("chunked", "stream"),
    [
        (False, "<a>ü</a>]]>]]>\n<b/>]]>]]>".encode()),
        (True, b"\n#4\n<a>\xc3\n#5\n\xbc</a>\n##\n\n#4\n<b/>\n##\n"),
    ],
)
def test_a_message_may_be_split_anywhere(chunked, stream):
    framing = Framing(lambda: chunked)
    assert [each.decode().strip() for byte in stream for each in framing.feed(bytes([byte]))] == [
        "<a>ü</a>",
        "<b/>",
    ]


def test_a_save_that_leaves_an_edit_out_of_startup_is_rejected(job, server):
    ignored = ("request", "<copy-config>.*</copy-config>", "<discard-changes/>")
    with server.tampered(ignored):
        done = job(server, config(entry("unsaved"), arguments="confirm: false"), "save: true")
    assert "the startup configuration lacks `/interfaces/interface[unsaved]" in done.failed("rejected")
    assert "unsaved" not in server.saved()


def test_a_later_edit_may_replace_an_earlier_one_before_a_save(job, server):
    steps = [config(entry("twice", word), arguments="confirm: false") for word in ("first", "second")]
    job(server, *steps, "save: true").succeeded()
    assert server.saved()["twice"] == "second"


def test_an_edit_that_somebody_has_undone_is_never_taken_for_saved(job, server):
    """The tamperer makes a removal of the read, as if another user had come in between."""
    removal = f'<interfaces {INTERFACES}><interface nc:operation="delete"><name>undone</name></interface>'
    edit = f"<edit-config><target><candidate/></target><config>{removal}</interfaces></config></edit-config>"
    with server.tampered(("request", "<get-one/>", edit), ("request", "<get-two/>", "<commit/>")):
        steps = config(entry("undone"), arguments="confirm: false"), "rpc: <get-one/>", "rpc: <get-two/>"
        done = job(server, *steps, "save: true")
    assert "nothing was saved, because the running configuration lacks" in done.failed("rejected")
    assert "undone" not in server.saved()


@pytest.mark.parametrize(
    ("capability", "request_name"),
    [
        ("http://cisco.com/yang/cisco-ia?module=cisco-ia", "save-config"),
        ("http://cisco.com/ns/yang/cisco-nx-os-device?module=Cisco-NX-OS-device", "copy_running_config_src"),
    ],
)
def test_a_server_without_startup_is_saved_in_its_own_way(job, server, capability, request_name):
    """A fake of the vendor's request: the tamperer turns it into netconfd's."""
    hello = ("reply", "urn:ietf:params:netconf:capability:startup:1.0", capability)
    copy = "<copy-config><target><startup/></target><source><running/></source></copy-config>"
    with server.tampered(hello, ("request", f"<{request_name} .*</rpc>", f"{copy}</rpc>")):
        done = job(server, config(entry(request_name), arguments="confirm: false"), "save: true").succeeded()
    assert request_name in server.saved()
    assert f"<{request_name} " in done.log
    refusal = ("reply", "<ok/>", '<result xmlns="urn:x">Save running-config failed</result>')
    with server.tampered(
        hello, ("request", f"<{request_name} .*</rpc>", "<discard-changes/></rpc>"), refusal
    ):
        assert "Save running-config failed" in job(server, "save: true").failed("rejected")


def test_xml_that_is_not_quite_well_formed_is_read(job, server):
    ports = '<Ports xmlns="ODM://disk0:/own.odm//Ports">R&D \x01&#27;&#65;<![CDATA[&]]></Ports>'
    rules = [
        ("reply", r"\A(.*<hello)", r"Welcome, <admin@example.net>\n\1"),
        ("reply", "&amp;revision", "&revision"),
        ("reply", r"\A(.*<rpc-reply)", r"a stray line\n\1"),
        ("reply", "<data>", f"<data>{ports}"),
    ]
    with server.tampered(*rules):
        done = job(server, "{get: {source: running}, expect: 'R&amp;D ..A&amp;<'}", config(entry("odd")))
    done.succeeded()
    assert "odd" in server.interfaces()


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        ("<ok/>", "<ok>"),
        ('xmlns:nc="[^"]*"(.*)<ok/>', r"\1<nc:rpc-error/>"),
        ("(<ok/>.*)", r"\1<rpc-error/>"),
        (".*<ok/>.*", "Segmentation fault"),
        (".*<ok/>.*", "<ok/>"),
        (".*<ok/>.*", ""),
        ('message-id="[^"]*"(.*<ok/>)', r'message-id="7"\1'),
    ],
)
def test_a_reply_that_cannot_be_read_is_no_success(job, server, pattern, replacement):
    with server.tampered(("reply", pattern, replacement)):
        done = job(server, "{rpc: '<discard-changes/>', reconnect: true}")
    assert "cannot be read" in done.failed("outcome_unknown")


@pytest.mark.parametrize(("declared", "text"), [("ISO-8859-1", "Zürich"), ("UTF-8", "Z\ufffdrich")])
def test_a_reply_need_not_be_in_utf_8(declared, text):
    message = f'<?xml version="1.0" encoding="{declared}"?><rpc-reply>Zürich</rpc-reply>'
    assert read_message(message.encode("latin-1"), is_hello=False).text == text


def test_a_server_may_wait_for_our_hello(job, server):
    with server.tampered(("wait", "", "")):
        job(server, config(entry("second"))).succeeded()
    assert "second" in server.interfaces()


@pytest.mark.in_process
def test_a_backup_is_the_running_datastore_and_restores_it(server, job, cli):
    def interface(description):
        entry = f"<interface><name>kept</name>{TYPE}<description>{description}</description></interface>"
        return f"config: '<interfaces {INTERFACES}>{entry}</interfaces>'"

    job(server, interface("as it was")).succeeded()
    before = server.interfaces()
    cli.environment["ADMIN"] = server.user.password
    text = (cli.folder / "direct.yaml").read_text().replace("as it was", "changed")
    cli.run(text, options=["--backup", "kept"]).succeeded()
    assert server.interfaces()["kept"] == "changed"

    [file] = (cli.folder / "kept").glob("*.xml")
    restore = f"<copy-config><target><candidate/></target><source>{file.read_text()}</source></copy-config>"
    with server.session() as ask:
        assert "<ok/>" in ask(restore)
        assert "<ok/>" in ask("<commit/>")
    assert server.interfaces() == before
