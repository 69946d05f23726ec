"""What a recording keeps of a secret. The worker's part runs in this process."""

import base64
import contextvars
import shutil

import pytest

from bootstrapper._kit.record_worker import Recording
from bootstrapper._shared.drivers.catalog import Folder, built_in
from bootstrapper.testing import check_driver
from tests.lab.http_server import HANG_UP, Server

SECRET = "Xk9$wq-Lm2 'pz\"Rt5+Vb8/Nj4=Hc6"
HEAD = "secrets: {s: env:S, made: {from: file:made, captured: true}}"
CAPTURE = "- {run: make, capture: {made: 'key (\\S+)'}}\n"
MADE = "Qe7Ty3Ui1Op0As"


@pytest.fixture
def record(direct, tmp_path, monkeypatch):
    """The transcript of a job, which has passed the check; None if there is none."""

    def record(driver, *job):
        folder = shutil.copytree(
            built_in()[driver].path, tmp_path / driver, ignore=lambda *_: ["transcripts"]
        )
        recording = Recording(Folder(driver, folder), file := folder / "transcripts/a.yaml", tmp_path / "job")
        monkeypatch.setattr("tests.lab.direct.execute_work", recording.execute_work)
        direct.secrets["s"] = SECRET
        record.outcome = contextvars.copy_context().run(direct, *job)
        if not file.exists():
            return None
        print(text := file.read_text())
        for secret in (SECRET, MADE, base64.b64encode(SECRET.encode()).decode()):
            assert not [piece for at in range(len(secret) - 3) if (piece := secret[at : at + 4]) in text]
        check_driver(folder)
        return text

    return record


ECHOES = {
    "plain": lambda text: text,
    "scrolled": lambda text: (
        text[:12] + "".join("\b" * 9 + "$" + text[at : at + 8] for at in range(9, len(text), 4))
    ),
    "wrapped": lambda text: "\n".join(text[at : at + 9] for at in range(0, len(text), 9)),
    "stars": lambda text: text[:9] + "*" * 8,
}


@pytest.mark.parametrize("echo", ECHOES)
def test_no_piece_of_an_echo_survives(record, fake, echo):
    fake.echo = lambda line, command: line.send(
        (ECHOES[echo](command) if SECRET in command else command) + "\n"
    )
    assert "password <secret:s>" in record(
        "frr", fake.job(head="secrets: {s: env:S}"), "- config: password {{ secrets.s }}"
    )
    assert fake.commands == [f"password {SECRET}"]


def test_a_secret_in_output_is_found_however_it_is_shown(record, fake):
    def show(line):
        line.send("a ", SECRET[:7], SECRET[7:14], SECRET[14:] + "\n", pause=0.01)
        line.send(
            "b " + "\x1b[1m".join(SECRET) + "\n", "c " + "".join(f"_\b{each}" for each in SECRET) + "\n"
        )
        line.send(
            b"d \xff <secret:x> " + SECRET.encode().hex().encode() + b"\r\n", f"e {SECRET[:-6]}\n--More--"
        )
        line.key()
        line.send(f"\r        \r{SECRET[-6:]} end\n")

    fake.on("show it", show)
    fake.on("make", f"key {MADE}")
    steps = "- run: show it\n- run: set {{ secrets.s | b64encode }}\n"
    text = record("frr", fake.job(head=HEAD), steps, CAPTURE)
    record.outcome.succeeded()
    assert [f'"{letter} <secret:s>' in text for letter in "abce"] == [True] * 4
    assert "key <secret:made>" in text
    assert "secrets:\n    - made" in text


def test_a_key_that_is_sent_a_line_at_a_time_becomes_as_many_made_up_lines(record, fake, direct):
    direct.secrets["key"] = f"-----BEGIN KEY-----\n{MADE[:9]}\n{MADE[9:]}\n-----END KEY-----"
    head = "secrets: {key: {from: env:KEY, type: text}}"
    text = record("frr", fake.job(head=head), '- config: "{{ secrets.key }}"')
    assert (text.count('write: "made-up-'), text.count('write: "-----')) == (2, 2)


def test_a_recorded_enter_may_come_more_or_less_often(record, fake, tmp_path):
    text = record("frr", fake.job(), "- run: x")
    enter = '      - write: "\\n"\n        read:\n          - "\\r\\n"\n          - "fake# "\n'
    assert enter in text
    for changed in (text.replace(enter, enter * 2), text.replace('read: "fake# "', 'read: "other# "')):
        assert changed != text
        (tmp_path / "frr/transcripts/a.yaml").write_text(changed)
        check_driver(tmp_path / "frr")


def test_a_secret_that_was_not_captured_leaves_no_transcript(record, fake):
    fake.on("make", f"token {MADE}")
    assert record("frr", fake.job(head=HEAD), CAPTURE) is None
    assert "may hold the secret" in record.outcome.notes[-1]


def test_a_hang_up_in_the_middle_of_an_echo_is_recorded_as_the_failure_that_it_was(record, fake):
    def echo(line, command):
        line.send(command[:15] if SECRET in command else command + "\n")
        if SECRET in command:
            raise EOFError

    fake.echo = echo
    text = record("frr", fake.job(head="secrets: {s: env:S}"), "- run: password {{ secrets.s }}")
    assert "error: outcome_unknown" in text


def test_an_api_keeps_no_password_token_or_cookie(record):
    cookie, spare = "Gh5Jk7Lz9Xc1", "Wd2Ef4Rg6Th8Yj0"
    with Server() as server:
        server.routes = {
            "POST /login": (
                200,
                {"token": MADE, "refresh_token": spare},
                {"Set-Cookie": f"id={cookie}; Path=/"},
            ),
            "GET /state": [HANG_UP, HANG_UP, (200, {"you": SECRET})],
            "POST /file": 204,
        }
        text = record(
            "http",
            f"""\
            version: 1
            secrets: {{s: env:S}}
            appliances:
              api:
                {{driver: http, transport: http, host: 127.0.0.1, port: {server.port}, username: u,
                 password: "{{{{ secrets.s }}}}", options: {{auth: {{token: {{json: token}},
                 login: {{method: POST, path: /login, form: {{password: <password>}}}}}}}}}}
            """,
            """\
            steps:
              - request: {path: /state, query: {key: "{{ secrets.s }}"}}
              - request: {method: POST, path: /file, files: {f: {content: "{{ secrets.s }}"}}}
            """,
        )
    record.outcome.succeeded()
    assert (cookie in text, spare in text, "body: password=<secret:s>" in text) == (False, False, True)


def test_the_keys_in_a_configuration_that_was_read_back_are_made_up(record, fake):
    fake.configuration += ["enable password 8 Zq7xK2m9aa", "neighbor 192.0.2.1 password not-the-jobs"]
    text = record("frr", fake.job(), "- config: ip router-id 192.0.2.1\n- save: true")
    assert "neighbor 192.0.2.1 password " in text
    assert "Zq7xK2m9aa" not in text
    assert "not-the-jobs" not in text


def test_a_piece_of_a_secret_and_the_appliances_own_are_not_recorded(record, fake):
    fake.on("show it", f"neighbor 192.0.2.1 password {MADE}")
    head = "secrets: {s: env:S}\noutputs: {o: '{{ captured.o }}'}"
    steps = "- {run: show it, capture: {o: 'password (.+)'}}\n- config: name {{ secrets.s[:9] }}"
    assert "password made-up-" in record("frr", fake.job(head=head), steps)


@pytest.mark.vm
@pytest.mark.long
def test_a_job_with_files_is_recorded_and_replayed_from_the_drivers_folder(cli, fake):
    folder = shutil.copytree(built_in()["frr"].path, cli.folder / "acme", ignore=lambda *_: ["transcripts"])
    job = fake.job(head="files: a.j2").replace("frr", "acme"), """- run: "{% include 'a.j2' %}\""""
    for each in (cli.folder, folder):
        (each / "a.j2").write_text("first")
    assert "move job.yaml and its files into" in cli("driver", "record", "acme", cli.write(*job)).err
    cli("driver", "record", "acme", cli.write(*job, name="acme/job.yaml")).succeeded()
    (folder / "a.j2").write_text("second")
    with pytest.raises(AssertionError, match="second"):
        check_driver(folder)
