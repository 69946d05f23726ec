"""Says which of a command's words its program reads as code.

Any program may, so a word in which the author has written a phrase counts as code, unless the program is
known to take text. The other lists are of programs for which a bare word, a file or the input is code too.
"""

import posixpath
import re
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise

from bootstrapper._shared.drivers.shell.syntax import Word

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[.*?\])?\+?=")
# They write the files that they name.
WRITERS = {"tee", "cp", "mv", "ln", "install", "dd", "sed", "scp", "rsync"}

_TAKES_TEXT = re.compile(
    r"echo|printf|test|\[\[?|:|true|[ef]?grep|cat|tee|tr|cut|ls|cd|cp|mv|rm|ln|mkdir|rmdir|touch|stat|install"
    r"|chmod|chown|logger|wall|mail|useradd|usermod|adduser|chfn|date|which|type"
    r"|for|case|export|local|declare|readonly|read|set|delete|comment"
)
_PREFIX = re.compile(r"sudo|doas|command|builtin|exec|nohup|env|-[\w=-]+")
_PHRASE = re.compile(r"[\s;|<>(){}`]")
_HEADER = re.compile(r"[\w-]+: [^;|<>(){}`]*")

# All their arguments are code.
_RUNS_ARGUMENTS = re.compile(
    r"eval|trap|alias|ssh|dbclient|watch|parallel|sg|make|tmux|screen|ansible(-playbook)?"
)
_READS_INPUT = re.compile(r"at|batch|crontab|xargs|vtysh|birdc|nft|mysql|mariadb|psql|sqlite3|ed|ex")
# The option that gives the code, and the options that have an argument of another kind.
_INTERPRETERS = {
    r"(ba|da|a|k|mk|z|t?c|fi|vba)?sh|source|\.|\$SHELL|\$BASH": (r"-[a-zA-Z]*c[a-zA-Z]*", r"[-+]\w*[oO]"),
    r"su|runuser|flock|script": (r"-\w*c|--(session-)?command", r"-[sgGuwE]"),
    r"python[\d.]*": (r"-[a-zA-Z]*c", r"-[WX]"),
    r"perl|ruby|node(js)?|php[\d.]*|lua[\d.]*|tclsh|expect": (r"-\w*[eEcr]|--eval|--print", r"-I"),
    r"[gmn]?awk": (r"-e|--source", r"-[vF]"),
    r"g?sed": (r"-[nErsz]*e|--expression", r"-l"),
}


@dataclass
class WordUse:
    """What one command does with its words."""

    program: str = ""
    arguments: list[Word] = field(default_factory=list)
    code: list[Word] = field(default_factory=list)
    # Names of files that are run.
    scripts: list[Word] = field(default_factory=list)
    runs_input: bool = False


def use_of(words: list[Word], functions: set[str]) -> WordUse:
    """What a command does with its words. The arguments of `functions` are left to their own commands."""
    start = 0
    while start < len(words) and (ASSIGNMENT.match(words[start].text) or _is_prefix(words, start)):
        start += 1
    options = {word.text for word in words[:start]}
    names = [_program_name(word) for word in words]
    if "sudo" in options and options & {"-s", "-i"}:
        return WordUse("sudo", code=words[start:], runs_input=True)
    if start == len(words):
        return WordUse()
    use = WordUse(names[start], words[start + 1 :])
    if use.program == "chmod" and any(re.fullmatch(r"\w*\+\w*x", name) for name in names):
        use.scripts += use.arguments
    is_plain_call = use.program in functions and not any(map(_is_interpreter, names))
    if not (_TAKES_TEXT.fullmatch(use.program) or is_plain_call):
        _find_code(use, words[start:], names[start:])
    if "/" in words[start].text or words[start].variables - {"@"}:
        use.scripts.append(words[start])
    # A program that only the run can name may be a shell.
    use.runs_input |= not words[start].text and not use.arguments
    return use


def _find_code(use: WordUse, words: list[Word], names: list[str]) -> None:
    """Any program may start another, as `timeout`, `find` and `docker` do."""
    for index, name in enumerate(names):
        if name in (".", "source") and index:
            continue
        if found := _use_by_interpreter(name, words[index + 1 :]):
            use.program = found.program
            use.code += found.code
            use.scripts += found.scripts
            use.runs_input |= found.runs_input
            if not _READS_INPUT.fullmatch(name):
                return
        elif _PHRASE.search(words[index].text) and not _HEADER.fullmatch(words[index].text):
            use.code.append(words[index])
        elif _TAKES_TEXT.fullmatch(name) and not any(map(_is_interpreter, names[index:])):
            use.program, use.arguments = name, words[index + 1 :]
            return


def _is_prefix(words: list[Word], index: int) -> bool:
    follows_option = index > 0 and words[index - 1].text in ("-u", "-g")
    return follows_option or bool(_PREFIX.fullmatch(words[index].text))


def _program_name(word: Word) -> str:
    if not word.text and len(word.variables) == 1:
        return "$" + min(word.variables)
    return word.text if _PHRASE.search(word.text) else posixpath.basename(word.text)


def _is_interpreter(name: str) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in (_RUNS_ARGUMENTS.pattern, *_INTERPRETERS))


def _use_by_interpreter(name: str, arguments: list[Word]) -> WordUse | None:
    if name in ("ssh", "dbclient"):
        host = next(dropwhile(_is_option, _without_options(arguments, "-[bcDEeFIiJLlmOopRSWw]")), None)
        remote = list(dropwhile(_is_option, arguments[arguments.index(host) + 1 :])) if host else []
        return WordUse(name, code=[*arguments, joined(remote)], runs_input=not remote)
    if _RUNS_ARGUMENTS.fullmatch(name):
        scripts = arguments if name.startswith("ansible") else []
        code = [*arguments, joined(arguments)]
        return WordUse(name, code=code, scripts=scripts, runs_input=name == "parallel")
    if _READS_INPUT.fullmatch(name):
        takes_text = name == "xargs" and any(re.match("-0|-d|--null", word.text) for word in arguments)
        starts_code = any(_is_interpreter(_program_name(word)) for word in arguments)
        code = [word for option, word in pairwise(arguments) if option.text in ("-c", "-e")]
        scripts = [] if name in ("xargs", "mysql", "mariadb", "psql") else arguments
        return WordUse(name, code=code, scripts=scripts, runs_input=starts_code or not takes_text)
    for pattern, (inline, other) in _INTERPRETERS.items():
        if re.fullmatch(pattern, name):
            return _use_with_code_option(name, _without_options(arguments, other), inline)
    return None


def joined(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words))


def _is_option(word: Word) -> bool:
    return word.text.startswith("-")


def _without_options(arguments: list[Word], option: str) -> list[Word]:
    """The arguments without the options that match, and without those options' own arguments."""
    kept = []
    words = iter(arguments)
    for word in words:
        if re.fullmatch(option, word.text):
            next(words, None)
        else:
            kept.append(word)
    return kept


def _use_with_code_option(name: str, arguments: list[Word], inline: str) -> WordUse:
    use = WordUse(name)
    words = iter(arguments)
    has_user = name in ("su", "runuser", "flock", "script")
    for word in words:
        if re.fullmatch(inline, word.text):
            use.code.append(next((each for each in words if each.text != "--"), Word()))
        elif re.match(rf"(?:{inline})[^a-zA-Z]", word.text) and not word.text.startswith("-i"):
            use.code.append(word)
        elif word.text == "-f" and name.endswith(("awk", "sed")):
            use.scripts.append(next(words, Word()))
        elif word.text in ("-", "-s", "/dev/stdin") and not (has_user or name.endswith("sed")):
            break
        elif word.text.startswith("-") or has_user:
            continue
        elif not name.endswith(("awk", "sed")):
            if not use.code:
                use.scripts.append(word)
            break
        elif not (use.code or use.scripts):
            use.code.append(word)
    has_command = has_user and any(word.text == "--" for word in arguments)
    use.runs_input = not (use.code or use.scripts or has_command)
    return use
