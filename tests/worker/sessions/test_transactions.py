"""Transactions, blocks, passwords and reboots, on a fake that keeps a candidate and a saved configuration."""

import socket
import threading

import pytest

from tests.lab.fake_appliance import FakeAppliance

DRIVER = r"""
version: 1
transports: {telnet: {}}
modes:
  main: {prompt: '(?P<name>\w+)#'}
  configure: {prompt: '(?P<name>\w+)\(config\)#', from: main, enter: configure terminal, leave: end}
mode: main
errors: '^% '
busy: '^% Locked'
reads: '^show '
blocks: {'^banner (\S)': <1>}
save: write memory
reboot: {command: reload, answers: {'\[confirm\]': y}, boot_id: show boot}
set_password: {lines: password <new_password>}
config:
  mode: configure
  show: show config
"""
CANDIDATE = """\
  transaction:
    begin: begin <name>
    commit: {command: commit, expect: complete}
    undo: discard
    unavailable: No archive
    reserved: ^commit
    timer: {commit: commit confirmed <minutes>, confirm: confirm}
"""


class Device:
    def __init__(self, fake):
        self.fake = fake
        self.running, self.saved, self.candidate = [], [], None
        self.before_timer, self.confirmed_by = None, None
        self.boots, self.password = 0, "old-password"
        fake.greet = self.log_in
        for word in ("set", "begin", "commit", "discard", "confirm", "write", "show", "reload", "password"):
            fake.on(word, lambda line, word=word: getattr(self, f"_{word}")(line, fake.commands[-1]))

    def log_in(self, line):
        if "set shutdown" in self.running:
            raise EOFError
        while line.ask("Password: ") != self.password:
            line.send("% Login invalid\n")

    def restart(self):
        self.running, self.candidate = list(self.saved), None
        self.boots += 1
        for line in self.fake.lines:
            try:
                line.connection.shutdown(socket.SHUT_RDWR)
            except OSError:
                continue

    def _set(self, line, command):
        if "bad" in command:
            return line.send("% Invalid input\n")
        return (self.running if self.candidate is None else self.candidate).append(command)

    def _begin(self, line, command):
        self.candidate = list(self.running)

    def _discard(self, line, command):
        self.candidate = None

    def _commit(self, line, command):
        if "set conflict" in self.candidate:
            return line.send("% Commit failed\n")
        self.before_timer = self.running if "confirmed" in command else None
        self.running, self.candidate, self.committed_by = self.candidate, None, line
        return line.send("commit complete\n")

    def _confirm(self, line, command):
        self.before_timer, self.confirmed_by = None, line

    def _write(self, line, command):
        self.saved = list(self.running)

    def _show(self, line, command):
        line.send("\n".join(self.running if command == "show config" else [f"boot {self.boots}"]) + "\n")

    def _reload(self, line, command):
        line.ask("Proceed with reload? [confirm]")
        threading.Timer(0.3, self.restart).start()  # It takes logins for a moment longer.
        line.connection.shutdown(socket.SHUT_RDWR)

    def _password(self, line, command):
        self.password = command.split()[1][:16]  # Some devices cut a password short without a word.


@pytest.fixture
def device(fake):
    return Device(fake)


@pytest.fixture
def run(direct, fake, device):
    direct.secrets["admin"] = device.password

    def take(steps, driver="", head="", keys=(), **options):
        direct.driver("acme", DRIVER + driver)
        job = fake.job('password: "{{ secrets.admin }}"', *keys, head=f"secrets: {{admin: env:A}}\n{head}")
        return direct(job.replace("frr", "acme"), steps, **options)

    return take


def test_without_a_transaction_the_applied_lines_are_named_and_nothing_is_saved(run, device):
    done = run("- config: [set a, '', set b, set bad, set c]\n- save: true")
    assert "line 4 `set bad`" in done.failed("rejected")
    step = done.json["steps"][0]
    assert step["applied"] == device.running == ["set a", "set b"]
    assert step["note"] == "lines 1 to 3 were applied"
    assert device.saved == []


def test_a_refusal_without_a_percent_sign_stops_the_job(direct, fake):
    fake.on("switchport", "Command rejected: conflicts with another port")
    direct.driver("acme", DRIVER.replace("errors: '^% '", "errors: ['^% ', ^Command rejected]"))
    done = direct(fake.job().replace("frr", "acme"), "- config: [switchport, next]\n- save: true")
    assert "line 1 `switchport`" in done.failed("rejected")
    assert fake.commands == ["switchport"]


@pytest.mark.parametrize("line", ["set bad", "set conflict"])
def test_a_transaction_is_all_or_nothing(run, device, line):
    done = run(f"- config: [set a, {line}]", CANDIDATE)
    done.failed("rejected")
    assert (device.running, device.candidate) == ([], None)
    assert done.json["steps"][0]["note"] == "undone: no line was applied"


def test_an_undeclared_question_is_undone_from_a_new_login(run, device, fake):
    fake.handlers = {"set risky": lambda line: line.ask("Sure? [y/n]"), **fake.handlers}
    done = run("- config: [set a, set risky]", CANDIDATE)
    done.failed("unexpected_prompt")
    assert (device.running, device.candidate, len(fake.lines)) == ([], None, 2)


def test_a_timer_is_confirmed_only_from_a_fresh_login(run, device, fake):
    run("- config: {lines: set a, confirm: 3m}\n- save: true", CANDIDATE).succeeded()
    assert "commit confirmed 3" in fake.commands
    assert device.confirmed_by not in (None, device.committed_by)
    assert device.saved == ["set a"]
    run("- config: {lines: set b, confirm: false}", CANDIDATE).succeeded()
    assert (fake.commands[-1], len(fake.lines)) == ("commit", 3)


def test_a_change_that_cuts_the_worker_off_is_left_to_the_timer(run, device):
    done = run("- {config: set shutdown, timeout: 2s}\n- save: true", CANDIDATE)
    assert "undoes itself within 2 min" in done.failed("unreachable")
    assert done.statuses == ["failed", "not_run"]
    assert (device.before_timer, device.confirmed_by, device.saved) == ([], None, [])


def test_a_change_of_address_is_confirmed_at_the_new_one(run, device):
    with FakeAppliance() as moved:
        run(
            f"- {{config: set address, reconnect: {{port: {moved.port}}}}}\n- run: after", CANDIDATE
        ).succeeded()
    assert moved.commands == ["confirm", "after"]


@pytest.mark.parametrize(("confirm", "error"), [("1m", ("unreachable", 1)), ("false", ("timeout", 3))])
def test_a_silent_commit_is_not_the_cut_that_reconnect_waits_for(run, device, fake, confirm, error):
    fake.handlers["commit"] = lambda line: line.read()
    step = f"- {{config: {{lines: set a, confirm: {confirm}}}, reconnect: true, timeout: 2s}}"
    assert "no prompt came in time" in run(step, CANDIDATE).failed(*error)
    assert (device.running, device.confirmed_by) == ([], None)


@pytest.mark.parametrize("confirm", ["1m", "false"])
def test_a_commit_may_hang_up_when_the_step_says_reconnect(run, device, fake, confirm):
    def commit_and_hang_up(line):
        device.running, device.candidate = device.candidate, None
        line.connection.shutdown(socket.SHUT_RDWR)

    fake.handlers["commit"] = commit_and_hang_up
    run(f"- {{config: {{lines: set a, confirm: {confirm}}}, reconnect: true}}", CANDIDATE).succeeded()
    assert device.running == ["set a"]
    assert (device.confirmed_by is None) == (confirm == "false")


def test_a_commit_may_fall_silent_when_the_step_moves_the_appliance(run, device, fake):
    fake.handlers["commit"] = lambda line: line.read()
    with FakeAppliance() as moved:
        step = f"- {{config: set address, reconnect: {{port: {moved.port}}}, timeout: 6s}}"
        run(step, CANDIDATE).succeeded()
    assert moved.commands == ["confirm"]


@pytest.mark.parametrize(("pattern", "matches"), [("'`begin'", True), ("Not now", True), ("rejected", False)])
def test_unavailable_is_matched_with_the_command_and_its_reply_alone(run, device, fake, pattern, matches):
    fake.handlers["begin"] = "% Not now"
    run("- config: set a", CANDIDATE.replace("No archive", pattern))
    assert device.running == (["set a"] if matches else [])


def test_a_device_without_transactions_is_said_to_be_so_or_refused(run, device, fake):
    fake.handlers["begin"] = "% No archive is configured"
    run("- config: {lines: set a, transaction: true}", CANDIDATE).failed("rejected")
    assert device.running == []
    assert "no transaction" in run("- config: set a", CANDIDATE).succeeded().json["steps"][0]["note"]
    assert device.running == ["set a"]


def test_what_would_break_a_transaction_is_refused_before_the_launch(run):
    assert "leave out `commit`" in run("- config: [set a, commit]", CANDIDATE).failed("invalid_job", 2)
    assert "no transactions" in run("- config: {lines: a, transaction: true}").failed("invalid_job", 2)


def test_a_lock_is_waited_out(run, device, fake):
    begin = fake.handlers["begin"]
    fake.on(
        "begin", lambda line: line.send("% Locked by another\n") if len(fake.commands) < 3 else begin(line)
    )
    run("- config: set a", CANDIDATE).succeeded()
    assert device.running == ["set a"]


@pytest.mark.parametrize("bytewise", [False, True])
def test_a_banner_is_sent_as_one_block_whatever_its_lines_look_like(run, device, fake, bytewise):
    fake.bytewise, body = bytewise, ["% Keep out?", "", "  fake#", "bye ^"]

    def banner(line):
        line.send("Enter TEXT message.\n")
        while not device.running or "^" not in device.running[-1]:
            device.running.append(line.read())
            line.send(device.running[-1] + "\n")

    fake.on("banner", banner)
    run(f"- config: {['banner ^', *body, 'set after']}").succeeded()
    assert device.running == [*body, "set after"]


def test_the_body_of_a_block_is_never_taken_for_commands(run, device, fake):
    fake.on("banner", "% Not allowed")
    assert "Not allowed" in run("- config: [banner ^, set a, ^]").failed("rejected")
    steps = '- config: "banner ^\\n{{ inputs.x }}\\nset a\\n^"'
    done = run(steps, head="inputs: {x: string}", inputs={"x": "^"})
    assert "would end the block" in done.failed("invalid_job", 2)
    assert "no line ends" in run("- config: [banner ^, set a]").failed("invalid_job", 2)
    assert device.running == []


def test_reboot_waits_for_a_new_boot_and_puts_back_what_was_not_saved(run, device):
    done = run(
        "- {name: early, config: set a}\n- reboot: true\n- {run: show boot, expect: boot 1}"
    ).succeeded()
    assert done.json["steps"][1]["note"] == "'early' was not saved before it"
    assert (device.running, device.saved) == (["set a"], [])


def test_a_reboot_at_the_end_repeats_only_what_it_has_lost(run, device, fake):
    run("- config: set a\n- run: write memory\n- config: set b\n- reboot: true").succeeded()
    assert (device.running, device.saved) == (["set a", "set b"], ["set a"])
    assert fake.commands.count("set a") == 1


def test_a_save_after_a_reboot_has_what_the_reboot_lost(run, device):
    run("- config: set a\n- reboot: true\n- config: set b\n- save: true").succeeded()
    assert {"set a", "set b"} == set(device.saved)


@pytest.mark.parametrize("moment", ["set c", "show slowly", "write memory"])
def test_a_restart_in_mid_job_is_followed_and_what_it_lost_is_repeated(run, device, fake, moment):
    usual = fake.handlers[moment.split()[0]]

    def crash_once(line):
        first = not device.boots and "set b" in device.running
        return device.restart() if first else usual(line)

    fake.handlers = {moment: crash_once, **fake.handlers}
    steps = (
        "- config: set a\n- save: true\n- config: set b\n- config: set c\n- run: show slowly\n- save: true"
    )
    done = run(steps).succeeded()
    assert (device.boots, device.saved) == (1, ["set a", "set b", "set c"])
    assert fake.commands.count("set a") == 1
    assert any("repeating 'config set b'" in note for note in done.notes)


def test_a_connection_that_is_merely_cut_repeats_nothing(run, device, fake):
    fake.on("cut", lambda line: (line.send(line.prompt), line.connection.close()))
    run("- config: set a\n- run: cut\n- run: show boot\n- save: true").succeeded()
    assert device.saved == ["set a"]


@pytest.mark.parametrize(
    ("questions", "kind"),
    [(["New password: "] * 2, "rejected"), (["Try again, after that?"], "unexpected_prompt")],
)
def test_only_a_question_that_comes_twice_rejects_a_new_password(run, device, fake, questions, kind):
    fake.handlers["password"] = lambda line: [line.ask(question) for question in questions]
    run("- set_password: new-password").failed(kind)
    assert device.password == "old-password"


def test_a_password_is_saved_once_proved_and_taken_back_if_it_does_not_work(run, device, fake, direct):
    done = run("- set_password: longer-than-the-device-takes")
    assert "does not open" in done.failed("login_refused")
    assert (device.password, "write memory" in fake.commands) == ("old-password", False)
    direct.secrets["admin"] = "new-password"
    done = run("- run: show boot", keys=["factory_password: old-password"]).succeeded()
    assert (device.password, fake.commands[-2]) == ("new-password", "write memory")
    assert "new-password" not in done.log
