"""What `ensure` promises, on real FRR."""

import pytest

pytestmark = pytest.mark.vm

PEER = "router bgp 65000\n neighbor 192.0.2.1 remote-as 65001\n"
A, B, C = (f"ip route 10.{number}.0.0/16 blackhole" for number in (1, 2, 3))


def sent(done):
    lines = (line.partition("# ") for line in done.log.splitlines())
    return [command for prompt, _, command in lines if "(config" in prompt and command not in ("end", "exit")]


def test_only_the_difference_is_sent_and_nothing_when_there_is_none(lab):
    assert lab(f"{A}\n{PEER}").succeeded().json["changed"] is True
    again = lab(f"{A}\n{PEER}").succeeded()
    assert again.json["changed"] is False
    assert "configure terminal" not in again.log
    assert sent(lab.update(f"{B}\n{PEER}").succeeded()) == [B, f"no {A}"]


def test_a_displaced_value_comes_back_unless_someone_has_changed_ours(lab):
    found = lab.by_hand("interface eth1\n description theirs\ninterface eth2\n description theirs")
    text = "interface eth1\n description ours\ninterface eth2\n description ours"
    lab(text).succeeded()
    lab.by_hand("interface eth2\n description changed")
    lab.delete().succeeded()
    assert lab.shown() == "description changed".join(found.rsplit("description theirs", 1))


def test_a_section_that_holds_others_lines_stays_and_the_result_says_so(lab):
    lab(PEER).succeeded()
    lab.by_hand("router bgp 65000\n neighbor 192.0.2.9 remote-as 9")
    assert "`router bgp 65000` stays" in lab.delete().succeeded().json["steps"][0]["note"]
    assert lab.has("neighbor 192.0.2.9 remote-as 9")
    assert not lab.has("neighbor 192.0.2.1 remote-as 65001")


def test_a_withdrawal_that_would_take_others_lines_sends_nothing_until_they_are_exclusive(lab):
    lab(f"{A}\n{PEER}").succeeded()
    before = lab.by_hand("router bgp 65000\n neighbor 192.0.2.1 description theirs")
    for refused in (lab.update(B), lab.delete()):
        assert "`neighbor 192.0.2.1 description theirs`" in refused.failed("rejected")
        assert not sent(refused)
    assert lab.shown() == before
    lab.delete({"ensure": {"lines": PEER, "exclusive": "neighbor 192.0.2.1"}}).succeeded()
    assert lab.is_as_found()


def test_exclusive_removes_other_lines_and_only_an_undo_puts_them_back(lab):
    before = lab.by_hand("ip prefix-list IN seq 9 deny any\nip prefix-list INNER seq 9 deny any")
    step = {
        "ensure": {"lines": "ip prefix-list IN seq 5 permit 10.0.0.0/8", "exclusive": ["ip prefix-list IN"]}
    }
    lab(step, {"run": "show nothing"}).failed("rejected")
    assert lab.shown() == before
    assert "`ip prefix-list IN seq 9 deny any`" in lab(step).succeeded().json["steps"][0]["note"]
    lab.delete(step).succeeded()
    assert "prefix-list IN " not in lab.shown()
    assert lab.has("ip prefix-list INNER seq 9 deny any")


def test_a_line_that_two_jobs_declare_stays_until_the_last_withdraws_it(lab):
    lab(PEER, name="one").succeeded()
    lab(f"{PEER} neighbor 192.0.2.2 remote-as 2", name="two").succeeded()
    assert "another job" in lab(PEER.replace("65001", "65002"), name="three").failed("rejected")
    assert "another job" in lab("no router bgp 65000", name="three").failed("rejected")
    lab.delete(name="one").succeeded()
    assert lab.has("neighbor 192.0.2.1 remote-as 65001")
    lab.delete(name="two").succeeded()
    assert lab.is_as_found()


def test_a_line_that_is_shown_otherwise_fails_with_the_nearest_unless_it_is_unseen(lab):
    found = lab.by_hand("route-map M permit 10\n set metric 1")
    text = "route-map M permit 10\n set community 2:2 1:1"
    assert "the nearest is `set community 1:1 2:2`" in lab(text).failed("rejected")
    assert lab.shown() == found
    step = {"ensure": {"lines": text, "unseen": "^set community"}}
    lab(step).succeeded()
    assert not sent(lab.update(step).succeeded())
    lab.delete().succeeded()
    assert lab.shown() == found


def test_a_line_that_is_never_shown_is_sent_once_and_a_check_cannot_tell(lab):
    step = {"ensure": {"lines": f"{PEER} bgp default local-preference 100", "unseen": "local-preference"}}
    assert "bgp default local-preference 100" in sent(lab(step).succeeded())
    assert not sent(lab.update(step).succeeded())
    checked = lab.update(step, check=True).succeeded().json
    assert (checked["changed"], checked["unchecked"]) == (None, 1)
    assert "cannot tell" in checked["steps"][0]["note"]


def test_a_negation_that_is_shown_is_a_line_like_any_other(lab):
    found = lab.by_hand("router bgp 65000")
    step = "router bgp 65000\n no bgp ebgp-requires-policy\n no bgp default ipv4-unicast"
    lab(step).succeeded()
    lab.by_hand("router bgp 65000\n bgp ebgp-requires-policy")
    assert lab.update(step, check=True).json["steps"][0]["diff"][1:] == ["+  no bgp ebgp-requires-policy"]
    lab.update(step).succeeded()
    assert lab.has("no bgp ebgp-requires-policy")
    lab.delete().succeeded()
    assert lab.shown() == found


def test_entries_without_numbers_end_in_the_order_in_which_they_are_written(lab):
    def entries(*numbers):
        return "\n".join(f"ip prefix-list IN permit 10.{number}.0.0/16" for number in numbers)

    lab(entries(1, 3)).succeeded()
    for order in ((1, 2, 3), (3, 1), (2, 1, 3)):
        lab.update(entries(*order)).succeeded()
        shown = [line for line in lab.shown().splitlines() if "prefix-list" in line]
        assert [int(line.split(".")[1]) for line in shown] == list(order)
        assert not sent(lab.update(entries(*order)))
    lab.delete().succeeded()
    assert lab.is_as_found()


def test_what_leaves_the_job_is_withdrawn_and_what_is_only_skipped_stays(lab):
    def steps(routes, when="true", skips="nothing like it"):
        return [
            {"ensure": "ip route {{ item }} blackhole", "for_each": routes},
            {"ensure": A, "actions": "CREATE"},
            {"ensure": B, "unless": {"run": "show version", "expect": skips}, "name": "b"},
            {"ensure": C, "when": when, "name": "c"},
        ]

    lab(*steps(["10.8.0.0/16", "10.9.0.0/16"])).succeeded()
    changed = lab.update(*steps(["10.9.0.0/16"], when="false", skips="FRR")).succeeded()
    assert sorted(sent(changed)) == [f"no {C}", "no ip route 10.8.0.0/16 blackhole"]
    lab.update({"run": "show version"}, {"save": "true"}).succeeded()
    assert lab.is_as_found()
    assert "ip route" not in lab.site.router.saved()


def test_a_line_that_moves_to_another_step_is_not_touched(lab):
    lab({"name": "one", "ensure": f"{A}\n{PEER}"}).succeeded()
    moved = [{"name": "one", "ensure": A}, {"run": "show version"}, {"name": "two", "ensure": PEER}]
    assert not sent(lab.update(*moved).succeeded())
    assert not sent(lab.update({"name": "renamed", "ensure": f"{PEER}{A}"}).succeeded())


def test_a_later_failure_undoes_the_steps_and_their_save_and_names_what_stays(lab):
    lab(A, {"save": "true"}).succeeded()
    steps = [B, {"name": "by hand", "config": C}, {"save": "true"}, {"run": "show nothing"}]
    failed = lab.update(*steps)
    assert "but not 'by hand'" in failed.failed("rejected")
    assert failed.statuses == ["undone", "done", "done", "failed"]
    assert [line in lab.site.router.saved() for line in (A, B, C)] == [True, False, True]
    lab.update(*steps, on_failure="keep").failed("rejected")
    assert [lab.has(line) for line in (A, B)] == [False, True]


def test_an_undo_is_not_saved_unless_the_attempt_had_saved(lab):
    lab(A, {"run": "show nothing"}, {"save": "true"}).failed("rejected")
    assert lab.is_as_found()
    assert not lab.site.router.saved()


def test_a_step_that_runs_out_of_time_leaves_time_for_the_undo(lab):
    lab(A, {"run": "show version", "until": "never"}, timeout="5s").failed("expectation_failed")
    assert lab.is_as_found()


def test_a_section_that_replaces_another_is_saved(lab, site):
    lab(PEER, {"save": True}).succeeded()
    lab.update(PEER.replace("65000", "65020"), {"save": True}).succeeded()
    assert PEER.replace("65000", "65020") in site.router.saved()


def test_a_section_that_has_lost_its_lines_and_is_no_longer_shown_is_no_drift(lab):
    lab("interface lo\n bandwidth 1000").succeeded()
    lab.update("interface lo").succeeded()
    assert lab.update("interface lo", check=True).succeeded().json["changed"] is False


def test_a_delete_saves(lab):
    lab(A, {"save": "true"}).succeeded()
    assert lab.delete(A, {"save": "true"}).succeeded().statuses == ["done", "done"]
    assert A not in lab.site.router.saved()


def test_a_lock_out_is_not_saved(lab):
    lock_out = {"run": "show version", "until": "FRR", "name": "look"}
    real_send = lab.direct.send

    def send(signal):
        if getattr(getattr(signal.event, "step", None), "name", "") == "look":
            lab.site.router.inside("passwd", "--lock", "netops")
        return real_send(signal)

    lab.direct.send = send
    assert "a fresh login failed" in lab(A, lock_out, {"save": "true"}).failed("login_refused")
    assert not lab.site.router.saved()
    assert lab.is_as_found()


def test_a_check_shows_what_a_run_then_does_and_changes_nothing(lab):
    lab(f"{A}\n{PEER}").succeeded()
    before, states = lab.shown(), lab.direct.states
    text = f"{B}\n{PEER.replace('65001', '65002')}"
    diff = lab.update(text, check=True).succeeded().json["steps"][0]["diff"]
    peer = "neighbor 192.0.2.1 remote-as"
    assert diff == [f"- {A}", f"+ {B}", "  router bgp 65000", f"-  {peer} 65001", f"+  {peer} 65002"]
    assert (lab.shown(), lab.direct.states) == (before, states)
    assert lab.update(text).succeeded().json["steps"][0]["diff"] == diff


def test_the_state_has_a_secrets_name_and_finds_its_line_after_the_value_has_changed(lab):
    lab.by_hand(PEER)
    lab.direct.secrets["bgp"] = "first-Value1"
    text = "router bgp 65000\n neighbor 192.0.2.1 password {{ secrets.bgp }}"
    done = [lab(text).succeeded()]
    assert "<secret:bgp " in repr(lab.direct.states)
    assert "first-Value1" not in repr(lab.direct.states)
    lab.direct.secrets["bgp"] = "second-Value2"
    done.append(lab.delete(text).succeeded())
    assert "password" not in lab.shown().partition("router bgp")[2]
    assert not any("first-Value1" in each.out + each.log for each in done)


def test_a_displaced_secret_comes_back_by_an_undo_and_is_never_stored(lab):
    before = lab.by_hand(f"{PEER} neighbor 192.0.2.1 password theirs-Value3")
    lab.direct.secrets["bgp"] = "first-Value1"
    text = "router bgp 65000\n neighbor 192.0.2.1 password {{ secrets.bgp }}"
    failed = lab(text, {"run": "show nothing"})
    assert lab.shown() == before
    done = lab(text).succeeded()
    assert "theirs-Value3" not in repr(lab.direct.states) + done.out + failed.out + failed.log
    assert "displaced a secret" in lab.delete(text).succeeded().json["steps"][0]["note"]
    assert lab.has("neighbor 192.0.2.1 password first-Value1")


def test_a_configuration_that_is_pasted_as_it_was_shown_changes_nothing(lab):
    shown = lab.by_hand(f"{A}\n{PEER}interface eth1\n description x")
    assert not sent(lab(shown).succeeded())
    lab.delete().succeeded()
    assert lab.shown() == shown


@pytest.mark.parametrize(
    ("text", "error", "words"),
    [
        (f"configure terminal\n{A}", "invalid_job", "line 1 is a command"),
        (f"{A}\nwrite memory", "invalid_job", "line 2 is a command"),
        (f"{A}\nhostname other", "invalid_job", "only the session"),
        (f"{PEER} neighbor 192.0.2.1 remote-as 2", "rejected", "cannot hold together"),
        ("no ip prefix-list IN\nip prefix-list IN seq 5 deny any", "rejected", "cannot hold together"),
    ],
)
def test_a_text_that_cannot_hold_is_refused_before_anything_is_sent(lab, text, error, words):
    refused = lab(text)
    assert (refused.json["error"], sent(refused)) == (error, [])
    assert words in refused.json["reason"]
