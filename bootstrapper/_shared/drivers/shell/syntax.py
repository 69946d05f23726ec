"""Splits a script into its commands, to tell where each word goes. No quoting depends on this."""

import re
from dataclasses import dataclass, field

_GAP = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_REDIRECTION = re.compile(r"\d*(<<<|<<-?|<>|<&|>&|>>|>\||&>>?|[<>](?!\())")
_OPERATOR = re.compile(r"\|\||&&|\|&?|[;&()\n]")
_VARIABLE = re.compile(r"\$\{?[!#]?([A-Za-z_]\w*|[\d@*])")
_OPENERS = ("{", "if", "for", "while", "until", "case", "select")
_CLOSERS = ("}", "fi", "done", "esac")
_PREFIXES = ("{", "if", "while", "until", "then", "else", "elif", "do", "!", "time")


@dataclass(eq=False)
class Word:
    # Without its quotes, and without what the shell expands.
    text: str = ""
    variables: set[str] = field(default_factory=set)
    substitutions: list["ShellCommand"] = field(default_factory=list)
    is_quoted: bool = False


@dataclass(eq=False)
class ShellCommand:
    words: list[Word] = field(default_factory=list)
    # Here-documents and here-strings.
    documents: list[Word] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    # Words after `>&`, which bash expands twice.
    descriptors: list[Word] = field(default_factory=list)
    # The command before it in a pipe.
    piped_from: "ShellCommand | None" = None
    # The command whose input it has, if it has none of its own.
    enclosing: "ShellCommand | None" = None
    # For the end of a compound command, all that is in it.
    body: list["ShellCommand"] = field(default_factory=list)
    # For the end of a function, its name.
    function: str = ""


def commands_in(script: str) -> list[ShellCommand]:
    """The script's commands, with those of its substitutions."""
    parser = _Parser(script)
    parser.commands()
    return parser.found


class _Parser:
    def __init__(self, text: str) -> None:
        self.found: list[ShellCommand] = []
        self._text = text
        self._at = 0
        # Here-documents that start after this line: each one's delimiter, and the word to fill.
        self._pending_documents: list[tuple[Word, Word]] = []

    def commands(self, end: str = "") -> list[ShellCommand]:
        first = len(self.found)
        function = ""
        # For each open compound command: its first word, where it starts, and the function that it is.
        nesting: list[tuple[str, int, str]] = []
        command = self._start_command()
        while self._match(_GAP) and self._at < len(self._text):
            if end and self._text[self._at] == end and (end == "`" or not nesting):
                self._at += 1
                break
            if redirection := self._match(_REDIRECTION):
                self._redirect(command, redirection[1], end)
                continue
            if command.words and self._match(r"\( *\)"):
                function, command.words = command.words[-1].text, []
                continue
            operator = self._match(_OPERATOR)
            word = Word(operator[0]) if operator else self._read_word(end)
            is_keyword = bool(operator) or not (command.words or word.is_quoted)
            if is_keyword and word.text in (*_OPENERS, "("):
                nesting.append((word.text, len(self.found) - 1, function))
                function = ""
            closes = word.text in _CLOSERS or (word.text == ")" and nesting and nesting[-1][0] == "(")
            if is_keyword and closes and nesting:
                _, start, name = nesting.pop()
                command = self._end_compound(self.found[start:], name)
            elif operator:
                command = self._command_after(command, word.text)
            elif word.text == "{" and [each.text for each in command.words[:1]] == ["function"]:
                nesting.append(("{", len(self.found) - 1, command.words[-1].text))
                command.words = []
            elif not (is_keyword and word.text in _PREFIXES):
                command.words.append(word)
        return self.found[first:]

    def _start_command(self) -> ShellCommand:
        self.found.append(ShellCommand())
        return self.found[-1]

    def _end_compound(self, body: list[ShellCommand], function: str) -> ShellCommand:
        command = self._start_command()
        command.body, command.function, command.piped_from = body, function, body[0].piped_from
        for inner in body:
            inner.enclosing = inner.enclosing or command
        return command

    def _command_after(self, command: ShellCommand, operator: str) -> ShellCommand:
        if operator == "\n":
            self._read_documents()
        if operator in ("\n", "(") and command.piped_from and not command.words:
            return command
        following = self._start_command()
        if operator in ("|", "|&"):
            following.piped_from = command
        return following

    def _match(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        """If the pattern matches here, move past it."""
        if found := re.compile(pattern).match(self._text, self._at):
            self._at = found.end()
        return found

    def _redirect(self, command: ShellCommand, operator: str, end: str) -> None:
        self._match(_GAP)
        word = self._read_word(end)
        if operator in ("<<", "<<-"):
            command.documents.append(Word())
            self._pending_documents.append((word, command.documents[-1]))
        else:
            lists = {"<<<": command.documents, "<": command.reads, ">&": command.descriptors}
            lists.get(operator, command.writes).append(word)

    def _read_documents(self) -> None:
        pending, self._pending_documents = self._pending_documents, []
        for delimiter, document in pending:
            body = self._match(rf"(?ms)(.*?)(?:^\t*{re.escape(delimiter.text)}$|\Z)")
            assert body
            if delimiter.is_quoted:
                document.text = body[1]
            else:
                inner = _Parser(body[1])
                inner._read_quoted(document, "")
                self.found += inner.found

    def _read_word(self, end: str) -> Word:
        word = Word()
        while self._at < len(self._text):
            if opener := self._match(r"[<>]\("):
                owner = self.found[-1]
                inner = self.commands(")")
                inner[0].piped_from = owner if opener[0] == ">(" else None
                word.substitutions += inner
            elif self._match(r"(?<=\w=)\("):
                self._read_quoted(word, ")")
            elif self._text[self._at] in " \t\n;&|()<>" + end:
                break
            elif single := self._match(r"\$'((?:[^'\\]|\\.)*)'?|'([^']*)'?"):
                word.text += single[1] or single[2] or ""
                word.is_quoted = True
            elif self._match('"'):
                self._read_quoted(word, '"')
                word.is_quoted = True
            elif escaped := self._match(r"\\(?:\n|(.))"):
                word.text += escaped[1] or ""
                word.is_quoted = True
            else:
                self._read_part(word)
        return word

    def _read_quoted(self, word: Word, end: str) -> None:
        """Reads on as between double quotes."""
        while self._at < len(self._text):
            if self._text[self._at] == end:
                self._at += 1
                return
            if escaped := self._match(r'\\(?:\n|([$`"\\]))'):
                word.text += escaped[1] or ""
            else:
                self._read_part(word)

    def _read_part(self, word: Word) -> None:
        if self._match(r"\$\(\((?:[^()]|\([^()]*\))*\)\)"):
            return
        if opener := self._match(r"\$\(|`"):
            word.substitutions += self.commands("`" if opener[0] == "`" else ")")
        elif variable := self._match(_VARIABLE):
            name = variable[1]
            word.variables.add(name if name.isidentifier() else "@")
            if "{" in variable[0]:
                self._match(r":?[-=+?]")
                self._read_quoted(word, "}")
        else:
            word.text += self._text[self._at]
            self._at += 1
