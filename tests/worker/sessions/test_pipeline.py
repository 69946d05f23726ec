"""Lines sent ahead of their replies: on real FRR, and on a fake that asks questions and logs."""

import re

import pytest

from tests.drivers.test_frr import SSH, TELNET, job
from tests.worker.sessions.test_transactions import CANDIDATE, DRIVER, Device

LISTS = [f"bgp community-list standard L{n} seq 5 permit 65000:{n}" for n in range(400)]
NOTE = re.compile(
    r"lines 1 to (\d+) were applied; lines? (\d+)(?: to (\d+))? had been sent ahead, and took effect"
    r"(?:, except for (\d+))?"
)


def step(lines, **arguments):
    return f"- config: { {'lines': lines, **arguments} }\n"


@pytest.mark.parametrize("way", [SSH, TELNET], ids=["ssh", "telnet"])
def test_every_reply_is_tied_to_its_line_and_what_was_sent_ahead_is_listed(direct, router, way):
    direct.secrets |= {"ssh": router.password, "vty": router.vty_password, "enable": router.enable_password}
    lines = [*LISTS[:100], "end", "hostname other", "", "router bgp 65000", "exit", *LISTS[100:200]]
    direct(job(*way), step(lines, pipeline=True)).succeeded()
    assert set(LISTS[:200]) <= set(router.running().splitlines())

    # The first 32 lines leave together. How many are ahead later on depends on how the replies are batched.
    for good, rest in ((10, LISTS[200:280]), (60, LISTS[280:])):
        lines = [*rest[:good], "bogus one", rest[good], "bogus two", *rest[good + 1 :]]
        done = direct(job(*way), step(lines, pipeline=True))
        assert f"line {good + 1} `bogus one` was rejected" in done.failed("rejected")
        ended = done.json["steps"][0]
        assert set(ended["applied"]) == set(rest) & set(router.running().splitlines())
        before, ahead, last, refused = NOTE.fullmatch(ended["note"]).groups()
        sent = int(last or ahead)
        assert (int(before), int(ahead)) == (good, good + 2)
        assert max(32, good + 2) <= sent <= good + 32
        assert ended["applied"] == [line for line in lines[:sent] if line in rest]
        assert refused == (str(good + 3) if sent >= good + 3 else None)


@pytest.mark.parametrize("position", [0, 3, 4])
@pytest.mark.parametrize("how", ["with an echo", "without an echo", "by one key"])
def test_a_question_that_swallows_a_line_never_goes_unnoticed(direct, fake, how, position, monkeypatch):
    monkeypatch.setattr("bootstrapper._worker.sessions.command_line.pipeline._STUCK_SECONDS", 0.2)

    def ask(line):
        line.send("Really? [confirm]")
        answer = line.key() if how == "by one key" else line.read()
        line.send(answer if how == "with an echo" else "", "\n")

    fake.on("risky", ask)
    lines = ["same"] * 6
    lines.insert(position, "risky")
    done = direct(fake.job(), step(lines, pipeline=True), "- save: true")
    assert "taken for an answer" in done.failed("unexpected_prompt")
    assert "may have been" in done.json["steps"][0]["note"]
    assert "write memory" not in fake.commands


@pytest.mark.parametrize("bytewise", [False, True])
def test_log_messages_between_the_lines_change_nothing(direct, fake, bytewise):
    fake.bytewise = bytewise
    fake.show_prompt = lambda line: line.send(
        line.prompt, "\n%SYS-5-CONFIG_I: noise\n" * (len(fake.commands) % 2)
    )
    fake.on("line 6", "% No")
    done = direct(fake.job(), step([f"line {n}" for n in range(1, 9)], pipeline=True))
    assert "line 6 `line 6`" in done.failed("rejected")


def test_a_transaction_pipelines_by_itself_and_falls_back_at_a_question(direct, fake):
    device = Device(fake)
    direct.secrets["admin"] = device.password
    direct.driver("acme", DRIVER + CANDIDATE + "questions: {'Sure': y}\n")
    head = fake.job('password: "{{ secrets.admin }}"', head="secrets: {admin: env:A}").replace("frr", "acme")
    lines = [f"set {n}" for n in range(50)]
    direct(head, step(["set bad", *lines])).failed("rejected")
    assert ("set 1" in fake.commands, device.running) == (True, [])

    answers = []
    fake.handlers = {"risky": lambda line: answers.append(line.ask("Sure? [y/n]")), **fake.handlers}
    assert "sent again" in direct(head, step(["risky", *lines])).succeeded().json["steps"][0]["note"]
    assert (answers, device.running) == (["set 0", "y"], lines)
