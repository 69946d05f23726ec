"""Follows values through pipes, variables and files, and refuses one that would be read as code.

It works backwards. What a program reads as code is live; so is each variable, file or function named there;
and so is all that any command of the job puts into one of those.
"""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatch

from bootstrapper._shared.drivers.quoting import SPECIAL, SPECIAL_BUT_SPACE, Piece, is_whole_string, refused
from bootstrapper._shared.drivers.shell.programs import ASSIGNMENT, WRITERS, WordUse, joined, use_of
from bootstrapper._shared.drivers.shell.syntax import ShellCommand, Word, commands_in

_MARK = re.compile("\0(\\d+)\1")
# Files that something other than the job runs.
_SCRIPT_PATH = re.compile(
    r"\.(ba|k|z)?sh$|(^|/)(\.?(bash\.)?\w*shrc|\.\w*profile|etc/profile|rc\.local|crontab)$"
    r"|(^|/)(s?bin|cron(\.\w+|tabs)|profile\.d|init\.d)/[^/.]*$"
)
_SED_REPLACEMENT = re.compile(r"(?:^|[;{\s/$\d=])s([^\w\s\\\0])(?:\\.|(?!\1).)*\1(?:\\.|(?!\1)[^\\])*\Z")
_ADVICE = """ in text that is read as code; pass it as an argument, as in `sh -c 'echo "$1"' sh VALUE`"""


class Flow:
    def __init__(self) -> None:
        self._values: list[Piece] = []
        self._commands: list[ShellCommand] = []
        self._files: list[tuple[Word, Word]] = []
        # Files and functions by their names. `$a` holds code, `file $a` holds the name of a file
        # that is run, and `input f` is the input of a function.
        self._live = {"$PROMPT_COMMAND", "$PS1", "$PS4", "$BASH_ENV", "$GIT_SSH_COMMAND"}
        # The texts that have been taken for code, and the commands whose output has.
        self._seen: set[object] = set()

    @property
    def has_values(self) -> bool:
        return not all(value.is_trusted for value in self._values)

    def marked(self, pieces: Iterable[Piece]) -> str:
        """Text in which a mark stands for each value."""
        text = ""
        for piece in pieces:
            if piece.is_value and not re.fullmatch(r"[\w.-]+", piece.text):
                text += f"\0{len(self._values)}\1"
                self._values.append(piece)
            else:
                text += piece.text
        return text

    def add_script(self, script: str) -> None:
        self._commands += commands_in(script)

    def add_command(self, words: Iterable[str]) -> None:
        self._commands.append(ShellCommand([Word(word) for word in words]))

    def add_file(self, path: str, content: str, *, is_program: bool = False) -> None:
        if is_program or content.startswith("#!"):
            self._live |= self._names(Word(path))
        self._files.append((Word(path), Word(content)))

    def check(self) -> None:
        if not self.has_values:
            return
        size = 0
        while size < len(self._live) + len(self._seen):
            size = len(self._live) + len(self._seen)
            functions = {command.function for command in self._commands if command.function}
            for command in list(self._commands):
                self._follow(command, functions)
            for path, content in self._files:
                # A file that is one value is that value's program, as the author has asked.
                if self._is_run(path) and not _MARK.fullmatch(content.text.strip()):
                    self._read_as_code(content)

    def _follow(self, command: ShellCommand, functions: set[str]) -> None:
        use = use_of(command.words, functions)
        for word in [*use.code, *command.descriptors]:
            self._read_as_code(word, use.program, command)
        for word in use.scripts:
            self._name(word)
        if use.runs_input or f"input {use.program}" in self._live:
            self._read_input_as_code(command)
        self._follow_variables(command, use, is_call=use.program in ("set", *functions))
        written = command.writes + (use.arguments[-1:] if use.program in WRITERS else [])
        written += use.arguments if use.program in ("tee", "dd") else []
        sources = [command, command.feeder or command]
        if any(word.text.startswith("#!") for each in sources for word in [*each.documents, *each.words]):
            self._live.update(*map(self._names, written))
        if any(map(self._is_run, written)) or command.function in self._live:
            is_for_all = [word.text for word in command.words] == ["exec"]
            for writer in list(self._commands) if is_for_all else [command]:
                self._read_output_as_code(writer)

    def _follow_variables(self, command: ShellCommand, use: WordUse, *, is_call: bool) -> None:
        for word in command.words:
            if not (assigned := ASSIGNMENT.match(word.text)):
                continue
            if f"${assigned[1]}" in self._live:
                self._read_as_code(word, "=")
            if self._is_run(word) or {f"${assigned[1]}", f"file ${assigned[1]}"} & self._live:
                self._live |= {f"file ${assigned[1]}", *self._names(word)}
        if use.program in ("for", "read", "mapfile", "printf"):
            if any(f"${word.text}" in self._live for word in use.arguments):
                self._read_output_as_code(command)
            if any(f"file ${word.text}" in self._live for word in use.arguments):
                self._live.update(*map(self._names, use.arguments))
        for word in use.arguments if is_call or use.code or use.scripts or use.runs_input else ():
            if "$@" in self._live:
                self._read_as_code(word, use.program)
            if "file $@" in self._live:
                self._name(word)

    def _is_run(self, path: Word) -> bool:
        if _SCRIPT_PATH.search(self._filled(path.text)):
            return True
        names, patterns = self._names(path), [live for live in self._live if "*" in live]
        return bool(names & self._live) or any(fnmatch(name, each) for name in names for each in patterns)

    def _names(self, word: Word) -> set[str]:
        """The folder is left out, since the job may change its own."""
        name = posixpath.basename(self._filled(re.sub(r"^\w+=", "", word.text)))
        if name in ("", "null", "-"):
            return {f"file ${variable}" for variable in word.variables}
        return {name}

    def _name(self, word: Word) -> None:
        """The word is the name of something that is run."""
        self._live |= self._names(word)
        for command in word.substitutions:
            self._read_output_as_code(command)

    def _read_input_as_code(self, command: ShellCommand) -> None:
        if command.function:
            self._live.add(f"input {command.function}")
        for word in command.documents:
            self._read_as_code(word)
        for word in command.reads:
            self._name(word)
        if command.feeder:
            self._read_output_as_code(command.feeder)
        elif command.around and not (command.documents or command.reads):
            self._read_input_as_code(command.around)

    def _read_output_as_code(self, command: ShellCommand) -> None:
        if command in self._seen:
            return
        self._seen.add(command)
        for inner in command.body:
            self._read_output_as_code(inner)
        use = use_of(command.words, set())
        if not use.program or use.program in ("curl", "wget", "test", "[", "[[", "cd", "mkdir"):
            self._live.update(*map(self._names, command.reads))
            return
        self._live.add(use.program)
        prints, copies = use.program in ("echo", "printf"), use.program in ("cp", "mv", "ln", "install")
        if not (prints or copies) or any(word.text == "/dev/stdin" for word in use.arguments):
            self._read_input_as_code(command)
        if not prints:
            for word in use.arguments:
                self._name(word)
        if not (copies or use.program in ("cat", "tee")):
            for word in [*use.arguments, joined(use.arguments)]:
                self._read_as_code(word)

    def _read_as_code(self, word: Word, program: str = "", reader: ShellCommand | None = None) -> None:
        self._live |= {f"${variable}" for variable in word.variables}
        for command in word.substitutions:
            self._read_output_as_code(command)
        if (word.text, program, reader) in self._seen:
            return
        self._seen.add((word.text, program, reader))
        for mark in _MARK.finditer(word.text):
            value = self._values[int(mark[1])]
            if not value.is_trusted:
                _check(word.text[: mark.start()], value.text, word.text[mark.end() :], program)
        text = word.text.partition("=")[2] if program == "=" else word.text
        # A word such as `{}` is read as a command with that same word, again and again.
        if not (_is_nested_in_itself(text, reader) or program.endswith(("sed", "awk"))):
            for command in commands_in(text):
                command.around = command.around or reader
                self._commands.append(command)

    def _filled(self, text: str) -> str:
        return _MARK.sub(lambda mark: self._values[int(mark[1])].text, text)


def _is_nested_in_itself(text: str, reader: ShellCommand | None) -> bool:
    while reader and (reader := reader.around):
        if any(word.text == text for word in reader.words):
            return True
    return False


def _check(before: str, text: str, after: str, program: str) -> None:
    line = before.rpartition("\n")[2]
    if program.endswith("sed") and (replacement := _SED_REPLACEMENT.search(line)):
        if found := re.search(rf"[\\&{re.escape(replacement[1])}]", text):
            raise refused(found[0], " in sed's replacement; use 'put', or another separator after the `s`")
        return
    # Quotes protect nothing in a pattern, or in a variable that will stand between others.
    if not re.search("sed|perl|ansible|make|=", program) and is_whole_string(before, text, after):
        return
    # What follows a space in an assignment is a command, and in a path it is another path.
    is_glued = re.search(r"[=/][^\s'\"]*\Z", line)
    if found := (SPECIAL if is_glued else SPECIAL_BUT_SPACE).search(text):
        raise refused(found[0], _ADVICE)
    # These start a command with no special character: qx/id/, %x/id/, system id.
    if program in ("perl", "ruby") and (found := re.search(r"\bqx\W|%x\W|\b(?:system|exec|eval)\W", text)):
        raise refused(found[0], _ADVICE)
