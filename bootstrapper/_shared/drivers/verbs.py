"""Guesses from its words whether a command that the driver does not know only reads, or acts.

Any program can serve as a poll, so no list can be whole. A step's `idempotent` overrules the guess.
"""

import re
import shlex
from itertools import groupby, pairwise

_READS = re.compile(
    r"show|display|get|list|ls|dir|more|print|cat|head|tail|[ep]?grep|find|stat|test|\[+|echo|printf"
    r"|ping6?|traceroute|dig|nc|check|validate|verify|compare|is|status|state|info|ps|logs?|journalctl"
)
# Each does more when it is done twice, as `touch` and `mkdir` do not.
_ACTS = re.compile(
    r"add|apply|backup|clear|commit|copy|create|delete|deploy|erase|format|generate|import|install"
    r"|kill|killall|pkill|launch|logger|mail|sendmail|mv|poweroff|push|reboot|reload|remove|renew|reset"
    r"|restart|restore|rollback|rotate|save|send|shutdown|start|stop|submit|trigger|upgrade|upload|write"
    r"|adduser|useradd|groupadd|insert|append"
)
_SHELLS = ("sh", "bash", "dash")
_OPERATORS = ";&|()\n"
# A verb stands among the first words, as in `sudo service nginx restart`.
_VERB_WORDS = 4
_ACTING_OPTIONS = {
    "curl": r"(-[a-zA-Z]*X|--request) ?(?i:POST|PATCH)|-[sSfkLv]*[dF].*|--(data|form|json).*",
    "wget": r"--post-.*|--method[ =](?i:POST|PATCH)",
    "tee": r"-a|--append",
    "sed": r"-i.*|--in-place.*",
    "iptables": r"-[AI]",
}


def only_reads(words: list[str]) -> bool:
    return bool(_READS.fullmatch(_first_verb(words)))


def script_acts(text: str) -> bool:
    """Whether a command line, or a shell's script, does more when it is sent twice."""
    return any(map(command_acts, _commands_in(text)))


def command_acts(words: list[str]) -> bool:
    for word, following in pairwise(words):
        if word == ">>" and not following.startswith("/dev/"):
            return True
    names = [word.rpartition("/")[2] for word in words[:_VERB_WORDS]]
    for at, name in enumerate(names):
        arguments = words[at + 1 :]
        if name in _SHELLS and arguments and re.fullmatch(r"-[a-z]*c", arguments[0]):
            return script_acts(" ".join(arguments[1:2]))
        if name in _ACTING_OPTIONS:
            return _has_option(arguments, _ACTING_OPTIONS[name])
    plain = [word for word in words if not word.startswith("-")]
    # The program may have a path, and RouterOS writes its menus as one.
    program = [re.sub("[_.]", "-", word.rpartition("/")[2]) for word in plain[:1]]
    return bool(_ACTS.fullmatch(_first_verb([*program, *plain[1:_VERB_WORDS]])))


def _has_option(arguments: list[str], pattern: str) -> bool:
    if "-G" in arguments or "--get" in arguments:
        return False
    pairs = map(" ".join, pairwise(arguments))
    return any(re.fullmatch(pattern, each) for each in (*arguments, *pairs))


def _first_verb(words: list[str]) -> str:
    """Some verbs are nouns too, as in `backup status` and `check-backup`."""
    for word, following in pairwise([*words, ""]):
        parts = word.split("-")
        if following == "status":
            return following
        for verbs in (_READS, _ACTS):
            if verb := next(filter(verbs.fullmatch, parts), ""):
                return verb
    return ""


def _commands_in(text: str) -> list[list[str]]:
    lexer = shlex.shlex(re.sub(r"(?m)^\s*#.*", "", text), posix=True, punctuation_chars=_OPERATORS + "<>")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        tokens = list(lexer)
    except ValueError:  # A quote is left open.
        tokens = text.split()
    runs = groupby(tokens, lambda token: bool(token) and not token.strip(_OPERATORS))
    return [list(words) for is_operator, words in runs if not is_operator]
