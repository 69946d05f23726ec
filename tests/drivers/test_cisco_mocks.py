"""The Cisco drivers, on every login, reload and prompt of Cisco's own mock devices."""

import re

import pytest

from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._worker.sessions.command_line.prompts import Prompts
from tests.lab.cisco_mocks import DRIVERS, MockDevice, is_prompt, moves, states_of

LOGIN = "[{run: show version}]"
RELOAD = "[{reboot: true}, {run: show version}]"

# The states that are not ours to pass, by reason: the error, words of the result, and the states.
NOT_OURS = {
    "it is at its boot loader": (
        "unexpected_prompt",
        "boot loader",
        "iosxe/rommon_command_output_not_a_prompt iosxe/rommon_command_output_not_a_prompt2"
        " iosxe/ha_asr1k_enable_reload_to_rommon iosxe/c8kv_enable_autoboot_disabled iosxe/c9800_rommon_boot"
        " iosxe/stack_rommon iosxe/cat3k_enable_reload_to_rommon nxos/exec3",
    ),
    "it stays in its boot until a key breaks into the boot loader": (
        "timeout|unreachable",
        "no prompt came",
        "iosxe/breakboot iosxe/cat9k_ha_standby_boot_to_rommon iosxe/cat8k_enable_reload_to_rommon"
        " iosxe/cat9k_enable_reload_to_rommon iosxe/cat9k_enable_reload_to_rommon_break"
        " iosxe/cat9k_enable_reload_to_rommon_break2 iosxe/cat9k_enable_reload_to_rommon_break3"
        " iosxe/cat9k_enable_reload_to_rommon_break4 asa/asa_fp2k_console_enable_to_rommon",
    ),
    "it never shows a prompt": (
        "unreachable",
        "no prompt came",
        "iosxe/endless_syslog iosxe/connection_refused_loop iosxe/cat4k_locked iosxe/quad_ics_reload",
    ),
    "it is in the middle of someone's command": (
        "unexpected_prompt",
        "filename|Proceed with reload",
        "ios/copy_src_ftp iosxe/copy_from_tftp_dest_filename iosxe/cat9k_ha_reload_proceed",
    ),
    "an SSH client asks, and not the device": (
        "unexpected_prompt",
        "continue connecting|passphrase",
        "ios/connect_ssh ios/connect_ssh_passphrase asa/connect_ssh",
    ),
    "it is another system's shell": (
        "unexpected_prompt",
        "no mode",
        "iosxe/meraki_container_ssh nxos/console_login nxos/n9k_boot",
    ),
    "it refuses the job's account": ("login_refused", "refused", "ios/password_retries iosxe/c9k_login8"),
    "it comes back as the standby": ("rejected", "Standby console disabled", "iosxe/cat9k_ha_active_enable"),
    "only the job's author knows the answer": (
        "unexpected_prompt",
        "(Identifier|encryption selection).*'login'",
        "ios/custom_login iosxe/enable_secret_password_state",
    ),
}
FAILURES = {name: (error, words) for error, words, names in NOT_OURS.values() for name in names.split()}


def logins(platform):
    """States that no other leads to, and all that ask for a user name."""
    states = states_of(platform)
    led_to = {move.get("new_state") for state in states.values() for move in (state, *moves(state).values())}
    for name, state in states.items():
        asks = re.search("(?i)(username|login): ?$", state.get("prompt") or "")
        if asks or not (is_prompt(state) or name in led_to):
            yield name


def reloads(platform):
    states = states_of(platform)
    for name, state in states.items():
        if is_prompt(state) and moves(state).get("reload", {}).get("new_state") in states:
            yield name


@pytest.mark.vm
@pytest.mark.parametrize("transport", ["console", "ssh"])
@pytest.mark.parametrize(
    ("starts", "steps", "passed", "listed"), [(logins, LOGIN, 79, 20), (reloads, RELOAD, 29, 15)]
)
def test_every_state_is_passed_or_fails_for_its_listed_reason(
    direct, transport, starts, steps, passed, listed
):
    ends = []
    for platform in DRIVERS:
        for start in starts(platform):
            name, device = f"{platform}/{start}", MockDevice(platform, start)
            result = device.run(direct, transport, steps).json
            error, words = FAILURES.get(name, ("None", ""))
            assert re.fullmatch(error, str(result["error"])), (name, result["reason"])
            assert re.search(words, result["reason"]), name
            # An SSH port that speaks first is not known to be a console, which keeps its question.
            assert set(device.entered_at) <= ({"Username:", "Password:"} if transport == "ssh" else set()), (
                name
            )
            if not result["error"]:
                assert device.states[device.visited[-1]]["prompt"].strip().endswith("#"), name
                assert len(device.visited) > 1, name
            ends.append(name in FAILURES)
    assert (ends.count(False), ends.count(True)) == (passed, listed)


@pytest.mark.parametrize(
    ("platform", "start", "steps", "answers"),
    [
        ("ios", "custom_login", LOGIN, "{'^Identifier:': <username>, '^Passe:': <password>}"),
        ("iosxe", "enable_secret_password_state", RELOAD, "{encryption selection: '2'}"),
    ],
)
def test_the_key_that_a_failure_names_does_help(direct, platform, start, steps, answers):
    MockDevice(platform, start).run(direct, "console", steps, f"{{login: {answers}}}").succeeded()


def test_a_log_message_after_the_question_for_the_enable_password(direct):
    device = MockDevice("iosxe", "disable_to_enable_with_msg")
    device.run(direct, "ssh", LOGIN).succeeded()
    assert device.visited[1:] == ["enable_password_with_msg", "general_enable"]


@pytest.mark.parametrize("platform", DRIVERS)
def test_every_prompt_of_the_command_line_has_its_mode(platform):
    prompts = Prompts(find_driver(DRIVERS[platform], {}).spec)
    shown = {state["prompt"].strip() for state in states_of(platform).values() if is_prompt(state)}
    own = {
        text for text in shown if re.match(r"(\(unlicensed\))?(%N|UUT|[Rr]outer|[Ss]witch(?!.*\(boot))", text)
    }
    assert len(own) > 3
    for text in own - {"%N(tcl)#"}:
        section = re.sub(r"\((unlicensed|standby|[a-z]+-mode)\)", "", text).count("(")
        top = "exec" if platform == "nxos" else "enable"
        expected = "configure" if section else top if text.endswith("#") else "user"
        prompt = prompts.prompt(text.replace("%N", "lab1"))
        assert getattr(prompt, "mode", None) == expected, text
