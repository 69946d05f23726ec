"""`put` with `file` and `url`, in whole jobs."""

import hashlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from bootstrapper._shared.paths import shipped
from tests.lab.command import PROGRAM
from tests.lab.http_server import HANG_UP, Server
from tests.lab.waiting import wait_until
from tests.worker.transports.test_download import DATA, cut, raw
from tests.worker.transports.test_upload import owned

DIGEST = hashlib.sha256(DATA).hexdigest()
URL = "http://127.0.0.1:9/fw"


def job(*steps, port=9, username="nobody", box=(), **keys):
    host = {"driver": "linux", "host": "127.0.0.1", "port": port, "username": username}
    appliances = {"box": host | {"password": "{{ secrets.it }}", **dict(box)}}
    usual = {"version": 1, "name": "fw", "secrets": {"it": "env:IT"}, "appliances": appliances}
    return json.dumps(usual | keys | {"steps": steps})


def put(**arguments):
    return {"put": {"path": "fw", **arguments}}


@pytest.fixture
def web(machine):
    with Server() as server:
        server.url = f"http://127.0.0.1:{server.port}/fw"
        yield server


@pytest.fixture
def on_host(cli, direct, sshd, user):
    cli.environment["IT"] = direct.secrets["it"] = user.password
    return lambda *steps, **keys: job(*steps, port=sshd.port, username=user.name, **keys)


@pytest.mark.in_process
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "exactly one of"),
        ({"content": "{{ secrets.it }}", "file": "fw.bin"}, "exactly one of"),
        ({"file": "fw.bim"}, "under 'files': unknown file 'fw.bim'; did you mean 'fw.bin'?"),
        ({"file": "job.yaml", "path": "{{ secrets.it | lower }}"}, "unknown file 'job.yaml'"),
        ({"file": "{{ '../' ~ 'fw.bin' }}"}, "unknown file '../fw.bin'"),
        ({"file": "fw.bin", "sha256": DIGEST}, "only with 'url'"),
        ({"url": "{{ secrets.it }}"}, "needs 'sha256'"),
        ({"url": URL, "sha256": DIGEST[1:]}, "64 hexadecimal digits"),
        ({"url": URL, "sha256": f"{DIGEST}  a\n{DIGEST}  b\n"}, "one line"),
        ({"url": "file:///fw.bin", "sha256": DIGEST}, "http:// or https://"),
        ({"url": "http://127.0.0.1:port/", "sha256": DIGEST}, "http:// or https://"),
    ],
)
def test_a_mistake_is_refused_before_the_launch(cli, arguments, words):
    (cli.folder / "fw.bin").write_bytes(b"x")
    assert words in cli.run(job(put(**arguments), files=["fw.bin"])).failed("invalid_job", 2)


@pytest.mark.in_process
def test_a_plan_shows_no_credential_and_takes_a_digest_as_it_is_pasted(cli):
    url = "https://me:hidden@127.0.0.1:9/fw.bin?signature=hidden"
    forms = [DIGEST.upper(), f"sha256:{DIGEST}", f"{DIGEST} *fw.bin\n", f"SHA256 (fw.bin) = {DIGEST}"]
    steps = [put(url=url, sha256=form) for form in [*forms, "{{ secrets.it }}"]]
    shown = cli("plan", cli.write(job(*steps, put(url="{{ secrets.it }}", sha256=DIGEST)))).succeeded().out
    assert shown.count("@127.0.0.1:9/fw.bin?") == 5
    assert "hidden" not in shown


def test_a_download_that_is_cut_is_tried_again_and_then_fails_with_a_known_outcome(
    direct, on_host, user, web
):
    old = owned(user, user.home / "fw", 0o644)
    direct.secrets["url"] = f"{web.url}?a=1&key=hidden"
    step = put(url="{{ secrets.url }}", sha256=f"{DIGEST.upper()}  fw.bin")
    secrets = {"it": "env:IT", "url": "env:URL"}
    web.routes["GET /fw"] = [*[cut(DATA)] * 4, (200, DATA)]
    done = direct(on_host(step, secrets=secrets))
    assert "was cut" in done.failed("unreachable")
    assert (done.statuses, old.read_text()) == (["failed"], "the old one")
    assert direct(on_host(step, secrets=secrets)).succeeded().json["changed"] is True
    assert (old.read_bytes(), set(web.lines)) == (DATA, {"GET /fw?a=1&key=hidden"})


def test_a_check_compares_the_file(direct, on_host, user):
    (direct.folder / "fw.bin").write_bytes(b"\0\xff")
    text = on_host(put(file="./fw.bin"), files=["fw.bin"])
    assert direct(text, check=True).json["steps"][0]["diff"] == ["+ fw: a new file"]
    assert not any(user.home.iterdir())
    owned(user, user.home / "fw", 0o644).write_bytes(b"\0\xff")
    assert direct(text, check=True).succeeded().json["changed"] is False


@pytest.mark.vm
@pytest.mark.long
def test_retries_apply_to_an_upload_that_has_left_the_old_file(direct, on_host, user, web):
    web.routes["GET /fw"] = [*[cut(DATA)] * 3, (200, b"wrong"), (200, DATA)]
    direct(on_host(put(url=web.url, sha256=DIGEST) | {"retries": 2})).succeeded()
    assert (user.home / "fw").read_bytes() == DATA


@pytest.mark.vm
@pytest.mark.long
def test_a_rerun_sends_a_file_again_only_if_it_has_changed(cli, on_host, user):
    file = cli.folder / "fw.bin"
    file.write_bytes(DATA * 5)
    first = cli.run(on_host(put(file="fw.bin"), {"run": "false"}, files=["fw.bin"]))
    assert (first.statuses, (user.home / "fw").read_bytes()) == (["done", "failed"], DATA * 5)
    assert cli("rerun", first.json["run"], "--json").json["steps"][0]["note"] == "in an earlier attempt"
    file.write_bytes(DATA[::-1] * 5)
    cli("rerun", first.json["run"], "--job", "job.yaml", "--json").failed("rejected")
    assert (user.home / "fw").read_bytes() == DATA[::-1] * 5


@pytest.mark.vm
@pytest.mark.long
def test_a_killed_worker_leaves_the_old_file_and_no_draft(cli, on_host, user, web):
    old, ended = owned(user, user.home / "fw", 0o644), threading.Event()
    web.routes["GET /fw"] = raw(b"HTTP/1.0 200 OK\r\n\r\n", DATA, lambda: ended.wait(60) and b"")
    url = web.url.replace("//", "//me:hidden@") + "?key=hidden"
    running = cli.start("run", cli.write(on_host(put(url=url, sha256=DIGEST))), "--json", "--verbose")
    wait_until(lambda: any(file.stat().st_size for file in user.home.glob(".bootstrapper-*")))
    os.kill(cli.worker_pid(), signal.SIGKILL)
    lost = cli.finish(running)
    assert lost.code == 1
    ended.set()
    wait_until(lambda: list(user.home.iterdir()) == [old])
    assert old.read_text() == "the old one"
    cli("logs", lost.json["run"]).succeeded()
    assert "hidden" not in cli.printed


@pytest.mark.vm
@pytest.mark.long
def test_a_terminal_shows_progress_in_place_and_the_logs_show_none(cli, on_host, web):
    seen, piece = threading.Event(), bytes(2**16)
    digest = hashlib.sha256(piece * 1000).hexdigest()
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 65536000\r\n\r\n"
    web.routes["GET /fw"] = raw(head, *[lambda: (seen.wait(0.05), piece)[1]] * 1000)
    near, far = pty.openpty()
    command = [PROGRAM, "run", cli.write(on_host(put(url=web.url, sha256=digest)))]
    environment, shown = cli.environment | {"TERM": "xterm"}, ""
    with subprocess.Popen(command, cwd=cli.folder, env=environment, stdout=far, stderr=far) as running:
        os.close(far)
        with suppress(OSError):
            while True:
                shown += os.read(near, 4096).decode()
                if re.search(r"[\d.]+ of 65.5 MB \(\d+%\), [\d.]+ MB/s, box: sending fw", shown):
                    seen.set()
    os.close(near)
    assert (running.returncode, seen.is_set()) == (0, True), shown
    assert not re.search("MB/s[^\r]*\r?\n", shown)
    assert "MB/s" not in cli("logs", re.search(r"run (\w{12})", shown)[1]).succeeded().out


def peak_of(pid):
    """In bytes, or 0 once the process has gone."""
    with suppress(OSError, TypeError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    return 0


@pytest.mark.vm
@pytest.mark.parametrize(
    "source", ["file", "url", pytest.param("url through a jump host", marks=pytest.mark.long)]
)
def test_200_mb_take_little_memory(cli, on_host, sshd, user, web, source):
    file = cli.folder / "fw.bin"
    file.write_bytes(os.urandom(10**6) * 200)
    digest = hashlib.sha256(file.read_bytes()).hexdigest()

    def serve(request):
        request.handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 200000000\r\n\r\n")
        with file.open("rb") as opened:
            request.handler.connection.sendfile(opened)
        return HANG_UP

    web.routes["GET /fw"] = serve
    text = on_host(put(file="fw.bin"), files=["fw.bin"])
    if source != "file":
        hop = {"host": "127.0.0.1", "port": sshd.port, "password": "{{ secrets.it }}"}
        text = on_host(put(url=web.url, sha256=digest), box={"jump_host": hop} if "jump" in source else {})
    running = cli.start("run", cli.write(text))
    wait_until(lambda: any(user.home.iterdir()))
    peaks = {running.pid: 0, cli.worker_pid(): 0}

    def has_ended():
        peaks.update({pid: max(peak, peak_of(pid)) for pid, peak in peaks.items()})
        return running.poll() is not None

    wait_until(has_ended, 100)
    done = cli.finish(running).succeeded()
    print(f"peaks of the command and the worker: {[round(peak / 1e6) for peak in peaks.values()]} MB")
    assert hashlib.sha256((user.home / "fw").read_bytes()).hexdigest() == digest
    assert all(peaks.values())
    assert sum(peaks.values()) < 150e6
    assert "MB" not in done.err
    file.unlink()
    (user.home / "fw").unlink()


@pytest.mark.in_process
def test_a_script_among_the_files_counts_for_the_rules_on_code(cli):
    steps = [put(file="start"), {"put": {"path": "settings", "content": "NAME={{ 'a; b' }}"}}]
    for text, code in [("#!/bin/sh\ncat settings\n", 0), ("#!/bin/sh\n. settings\n", 2)]:
        (cli.folder / "start").write_text(text)
        assert cli("validate", cli.write(job(*steps, files=["start"]))).code == code


@pytest.mark.vm
@pytest.mark.long
def test_a_recording_has_a_downloads_digest_and_its_replay_needs_no_server(cli, on_host, web):
    folder = shutil.copytree(
        shipped("drivers") / "linux", cli.folder / "own", ignore=lambda *_: ["transcripts"]
    )
    web.routes["GET /fw"] = (200, DATA)
    (folder / "fw.bin").write_bytes(DATA * 5)
    steps = [put(url=web.url, sha256=DIGEST), put(file="fw.bin"), put(url=web.url, sha256="0" * 64)]
    name = cli.write(on_host(*steps, box={"driver": "own"}, files=["fw.bin"]), name="own/job.yaml")
    recorded = cli("driver", "record", folder, name)
    assert recorded.code == 0, recorded.err
    [transcript] = (folder / "transcripts").iterdir()
    assert [
        (each["sha256"], each.get("fails")) for each in yaml.safe_load(transcript.read_text())["uploads"]
    ] == [
        (DIGEST, None),
        (hashlib.sha256(DATA * 5).hexdigest(), None),
        ("0" * 64, "expectation_failed"),
    ]
    cli("driver", "check", folder).succeeded()
    assert len(web.seen) == 2
