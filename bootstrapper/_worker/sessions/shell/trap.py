"""Has an interactive shell stop at a failing command that no prompt follows, as inside an `if`.

`set -e` alone would end the session. Bash has a trap for errors, which can go back to the prompt. Any other
shell does exit, and puts a new one in its place, with the same folder and variables.
"""

import re

QUESTION = "bootstrapper: go on?"

_REPORT = r"""printf '\nbootstrapper: exit code %s at %s\n' "$bootstrapper_code" """
_REPORTED = re.compile(r"bootstrapper: exit code (\d+) at ?(.*)")

_STOP = _REPORT + r""""${bootstrapper_command%%$'\n'*}" >/dev/tty; ASK || kill -INT 0"""
_ASK = (
    f"printf '{QUESTION} ' >/dev/tty; "
    'read -r bootstrapper_answer </dev/tty && [ "$bootstrapper_answer" = y ]'
)
# A subshell is stopped only if it would go on. Its last exit code is for its parent to judge, as in
# `echo "$(grep -c word file)"`.
_BEFORE_NEXT = '[ "$BASH_COMMAND" = "$bootstrapper_command" ] || { trap - DEBUG; bootstrapper_stop; }'
_ON_ERROR = (
    "bootstrapper_code=$? bootstrapper_command=$BASH_COMMAND; "
    'if [ "$BASH_SUBSHELL" = 0 ]; then bootstrapper_stop; else trap "$bootstrapper_next" DEBUG; fi'
)
_ON_EXIT = (
    'bootstrapper_code=$?; [ "$bootstrapper_code" != 0 ] || exit 0; '
    f'exec </dev/tty >/dev/tty 2>&1; {_REPORT}""; '
    "bootstrapper_state=$(set); export bootstrapper_state PS1 PS2; exec /bin/sh -i"
)
_SET = (
    f"bootstrapper_stop() {{ {_STOP}; }}; bootstrapper_exit() {{ {_ON_EXIT}; }}; "
    f"bootstrapper_next='{_BEFORE_NEXT}'; "
    f"""if [ -n "${{BASH-}}" ]; then set -ET; trap '{_ON_ERROR}' ERR; """
    "else trap bootstrapper_exit EXIT; set -e; fi"
)

CLEAR = (
    'set +e; if [ -n "${BASH-}" ]; then set +ET; trap - ERR; '
    'else trap - EXIT; eval "${bootstrapper_state-}"; unset bootstrapper_state; fi'
)

_IN_WORD = r"""[^;(){}'"\\`$]|\\.|\$\{\w+\}|\$\([\w ./-]*\)|\$(?![({'])|\{\}"""
_ONE_COMMAND = re.compile(rf"""(?:{_IN_WORD}|'[^']*'|"(?:{_IN_WORD}|[;(){{}}'])*+")*+""")
_MORE = re.compile(r"(?:^|[|&!]|\btime) *(?:if|for|while|until|case|select|function|eval)\b|[|&]$|^set +-")
_DEFINITION = re.compile(r"([\w:.-]+) *\( *\)|\bfunction +([\w:.-]+)")


def set_command(*, ask: bool) -> str:
    """With `ask`, bash puts QUESTION before it stops."""
    return _SET.replace("ASK", _ASK if ask else "false")


def report_in(line: str) -> tuple[int, str] | None:
    """The exit code and the command. That is empty if the shell has exited, and so cannot go on."""
    found = _REPORTED.fullmatch(line)
    return (int(found[1]), found[2]) if found else None


def functions_in(line: str) -> set[str]:
    return {posix or bash for posix, bash in _DEFINITION.findall(line)}


def is_needed(line: str, functions: set[str]) -> bool:
    """False only for a line whose own exit code tells all."""
    calls_function = not functions.isdisjoint(re.findall(r"[\w:.-]+", line))
    return calls_function or bool(_MORE.search(line)) or not _ONE_COMMAND.fullmatch(line)
