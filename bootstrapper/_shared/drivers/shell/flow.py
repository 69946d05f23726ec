"""Follows values through pipes, variables and files, and refuses one that would be read as code.

It works backwards. It starts from what a program reads as code. Each variable, file or function that is named
there holds code too, and so does all that any command of the job puts into one of those.
"""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatch

from bootstrapper._shared.drivers.quoting import SPECIAL, SPECIAL_BUT_SPACE, is_whole_string, refused
from bootstrapper._shared.drivers.shell.programs import ASSIGNMENT, WRITERS, WordUse, joined, use_of
from bootstrapper._shared.drivers.shell.syntax import ShellCommand, Word, commands_in
from bootstrapper._shared.rendering.render import Piece

_MARK = re.compile("\0(\\d+)\1")
# Files that something other than the job runs.
_SCRIPT_PATH = re.compile(
    r"\.(ba|k|z)?sh$|(^|/)(\.?(bash\.)?\w*shrc|\.\w*profile|etc/profile|rc\.local|crontab)$"
    r"|(^|/)(s?bin|cron(\.\w+|tabs)|profile\.d|init\.d)/[^/.]*$"
)
_SED_REPLACEMENT = re.compile(r"(?:^|[;{\s/$\d=])s([^\w\s\\\0])(?:\\.|(?!\1).)*\1(?:\\.|(?!\1)[^\\])*\Z")
_ADVICE = """ in text that is read as code; pass it as an argument, as in `sh -c 'echo "$1"' sh VALUE`"""


class DataFlow:
    def __init__(self) -> None:
        self._values: list[Piece] = []
        self._commands: list[ShellCommand] = []
        self._files: list[tuple[Word, Word]] = []
        # What is known to hold code. A file or a function is there by its name, a variable as `$a`,
        # a variable that names a file of code as `file $a`, and a function's input as `input f`.
        self._holds_code = {"$PROMPT_COMMAND", "$PS1", "$PS4", "$BASH_ENV", "$GIT_SSH_COMMAND"}
        # The texts that have been followed as code already, and the commands whose output has.
        self._visited: set[object] = set()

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
            self._add_files([Word(path)])
        self._files.append((Word(path), Word(content)))

    def check(self) -> None:
        if not self.has_values:
            return
        # Each pass may find more that holds code. It ends with one that finds nothing.
        size = 0
        while size < len(self._holds_code) + len(self._visited):
            size = len(self._holds_code) + len(self._visited)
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
        self._mark_as_run(use.scripts)
        if use.runs_input or f"input {use.program}" in self._holds_code:
            self._read_input_as_code(command)
        self._follow_variables(command, use)
        if use.program in ("set", *functions) or use.code or use.scripts or use.runs_input:
            self._follow_arguments(use)
        written = list(command.writes)
        if use.program in ("tee", "dd"):
            written += use.arguments
        elif use.program in WRITERS:
            written += use.arguments[-1:]
        source = command.piped_from or command
        content = [*command.documents, *command.words, *source.documents, *source.words]
        if any(word.text.startswith("#!") for word in content):
            self._add_files(written)
        if any(map(self._is_run, written)) or command.function in self._holds_code:
            # A bare `exec > file` redirects the output of every command.
            is_bare_exec = [word.text for word in command.words] == ["exec"]
            writers = list(self._commands) if is_bare_exec else [command]
            for writer in writers:
                self._read_output_as_code(writer)

    def _follow_variables(self, command: ShellCommand, use: WordUse) -> None:
        for word in command.words:
            if assigned := ASSIGNMENT.match(word.text):
                variable = f"${assigned[1]}"
                if variable in self._holds_code:
                    self._read_as_code(word, "=")
                if self._is_run(word) or {variable, f"file {variable}"} & self._holds_code:
                    self._holds_code |= {f"file {variable}", *self._file_names(word)}
        if use.program in ("for", "read", "mapfile", "printf"):
            if any(f"${word.text}" in self._holds_code for word in use.arguments):
                self._read_output_as_code(command)
            if any(f"file ${word.text}" in self._holds_code for word in use.arguments):
                self._add_files(use.arguments)

    def _follow_arguments(self, use: WordUse) -> None:
        """The arguments become `$1`, `$2` and so on, which are all known as `$@`."""
        for word in use.arguments:
            if "$@" in self._holds_code:
                self._read_as_code(word, use.program)
            if "file $@" in self._holds_code:
                self._mark_as_run([word])

    def _add_files(self, paths: Iterable[Word]) -> None:
        for path in paths:
            self._holds_code |= self._file_names(path)

    def _is_run(self, path: Word) -> bool:
        if _SCRIPT_PATH.search(self._unmarked(path.text)):
            return True
        names = self._file_names(path)
        globs = [each for each in self._holds_code if "*" in each]
        return bool(names & self._holds_code) or any(fnmatch(name, glob) for name in names for glob in globs)

    def _file_names(self, word: Word) -> set[str]:
        """What a path is known by: its last part, since the job may change folder, or else its variables."""
        name = posixpath.basename(self._unmarked(re.sub(r"^\w+=", "", word.text)))
        if name in ("", "null", "-"):
            return {f"file ${variable}" for variable in word.variables}
        return {name}

    def _mark_as_run(self, words: Iterable[Word]) -> None:
        """Each word is the name of something that is run."""
        for word in words:
            self._holds_code |= self._file_names(word)
            for command in word.substitutions:
                self._read_output_as_code(command)

    def _read_input_as_code(self, command: ShellCommand) -> None:
        if command.function:
            self._holds_code.add(f"input {command.function}")
        for word in command.documents:
            self._read_as_code(word)
        self._mark_as_run(command.reads)
        if command.piped_from:
            self._read_output_as_code(command.piped_from)
        elif command.enclosing and not (command.documents or command.reads):
            self._read_input_as_code(command.enclosing)

    def _read_output_as_code(self, command: ShellCommand) -> None:
        if command in self._visited:
            return
        self._visited.add(command)
        for inner in command.body:
            self._read_output_as_code(inner)
        use = use_of(command.words, set())
        if not use.program or use.program in ("curl", "wget", "test", "[", "[[", "cd", "mkdir"):
            self._add_files(command.reads)
            return
        self._holds_code.add(use.program)
        prints = use.program in ("echo", "printf")
        copies = use.program in ("cp", "mv", "ln", "install")
        if not (prints or copies) or any(word.text == "/dev/stdin" for word in use.arguments):
            self._read_input_as_code(command)
        if not prints:
            self._mark_as_run(use.arguments)
        if not (copies or use.program in ("cat", "tee")):
            for word in [*use.arguments, joined(use.arguments)]:
                self._read_as_code(word)

    def _read_as_code(self, word: Word, program: str = "", reader: ShellCommand | None = None) -> None:
        self._holds_code |= {f"${variable}" for variable in word.variables}
        for command in word.substitutions:
            self._read_output_as_code(command)
        if (word.text, program, reader) in self._visited:
            return
        self._visited.add((word.text, program, reader))
        for mark in _MARK.finditer(word.text):
            value = self._values[int(mark[1])]
            if not value.is_trusted:
                _check_value(word.text[: mark.start()], value.text, word.text[mark.end() :], program)
        text = word.text.partition("=")[2] if program == "=" else word.text
        # A word such as `{}` is read as a command with that same word, again and again.
        if not (_is_nested_in_itself(text, reader) or program.endswith(("sed", "awk"))):
            for command in commands_in(text):
                command.enclosing = command.enclosing or reader
                self._commands.append(command)

    def _unmarked(self, text: str) -> str:
        return _MARK.sub(lambda mark: self._values[int(mark[1])].text, text)


def _is_nested_in_itself(text: str, reader: ShellCommand | None) -> bool:
    outer = reader and reader.enclosing
    while outer and not any(word.text == text for word in outer.words):
        outer = outer.enclosing
    return outer is not None


def _check_value(before: str, text: str, after: str, program: str) -> None:
    line = before.rpartition("\n")[2]
    if program.endswith("sed") and (replacement := _SED_REPLACEMENT.search(line)):
        if found := re.search(rf"[\\&{re.escape(replacement[1])}]", text):
            raise refused(found[0], " in sed's replacement; use 'put', or another separator after the `s`")
        return
    # Quotes protect nothing in a pattern, or in a variable that will stand between others.
    if not re.search("sed|perl|ansible|make|=", program) and is_whole_string(before, text, after):
        return
    # What follows a space in an assignment is a command, and in a path it is another path.
    special = SPECIAL if re.search(r"[=/][^\s'\"]*\Z", line) else SPECIAL_BUT_SPACE
    if found := special.search(text):
        raise refused(found[0], _ADVICE)
    # These start a command with no special character: qx/id/, %x/id/, system id.
    if program in ("perl", "ruby") and (found := re.search(r"\bqx\W|%x\W|\b(?:system|exec|eval)\W", text)):
        raise refused(found[0], _ADVICE)
