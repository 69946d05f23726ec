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
    feeder: "ShellCommand | None" = None
    # The command whose input it has, if it has none of its own.
    around: "ShellCommand | None" = None
    # For the end of a compound command, all that is in it.
    body: list["ShellCommand"] = field(default_factory=list)
    # For the end of a function, its name.
    function: str = ""


def commands_in(script: str) -> list[ShellCommand]:
    """With those of its substitutions."""
    parser = _Parser(script)
    parser.commands()
    return parser.found


class _Parser:
    def __init__(self, text: str) -> None:
        self.found: list[ShellCommand] = []
        self._text = text
        self._at = 0
        # Here-documents that start after this line: each one's delimiter, and the word to fill.
        self._awaited: list[tuple[Word, Word]] = []

    def commands(self, end: str = "") -> list[ShellCommand]:
        first, function = len(self.found), ""
        # For each open compound command: its first word, where it starts, and the function that it is.
        nesting: list[tuple[str, int, str]] = []
        command = self._new()
        while self._take(_GAP) and self._at < len(self._text):
            if end and self._text[self._at] == end and (end == "`" or not nesting):
                self._at += 1
                break
            if redirection := self._take(_REDIRECTION):
                self._redirect(command, redirection[1], end)
                continue
            if command.words and self._take(re.compile(r"\( *\)")):
                function, command.words = command.words[-1].text, []
                continue
            operator = self._take(_OPERATOR)
            word = Word(operator[0]) if operator else self._word(end)
            is_keyword = bool(operator) or not (command.words or word.is_quoted)
            if is_keyword and word.text in (*_OPENERS, "("):
                nesting.append((word.text, len(self.found) - 1, function))
                function = ""
            closes = word.text in _CLOSERS or (word.text == ")" and nesting and nesting[-1][0] == "(")
            if is_keyword and closes and nesting:
                _, start, name = nesting.pop()
                command = self._close(self.found[start:], name)
            elif operator:
                command = self._after(command, word.text)
            elif word.text == "{" and [each.text for each in command.words[:1]] == ["function"]:
                nesting.append(("{", len(self.found) - 1, command.words[-1].text))
                command.words = []
            elif not (is_keyword and word.text in _PREFIXES):
                command.words.append(word)
        return self.found[first:]

    def _new(self) -> ShellCommand:
        self.found.append(ShellCommand())
        return self.found[-1]

    def _close(self, body: list[ShellCommand], function: str) -> ShellCommand:
        command = self._new()
        command.body, command.function, command.feeder = body, function, body[0].feeder
        for inner in body:
            inner.around = inner.around or command
        return command

    def _after(self, command: ShellCommand, operator: str) -> ShellCommand:
        if operator == "\n":
            self._read_documents()
        if operator in ("\n", "(") and command.feeder and not command.words:
            return command
        following = self._new()
        if operator in ("|", "|&"):
            following.feeder = command
        return following

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _redirect(self, command: ShellCommand, operator: str, end: str) -> None:
        self._take(_GAP)
        word = self._word(end)
        if operator in ("<<", "<<-"):
            command.documents.append(Word())
            self._awaited.append((word, command.documents[-1]))
        else:
            places = {"<<<": command.documents, "<": command.reads, ">&": command.descriptors}
            places.get(operator, command.writes).append(word)

    def _read_documents(self) -> None:
        awaited, self._awaited = self._awaited, []
        for delimiter, document in awaited:
            ending = rf"(.*?)(?:^\t*{re.escape(delimiter.text)}$|\Z)"
            body = self._take(re.compile(ending, re.DOTALL | re.MULTILINE))
            assert body
            if delimiter.is_quoted:
                document.text = body[1]
            else:
                inner = _Parser(body[1])
                inner._expand(document, "")
                self.found += inner.found

    def _word(self, end: str) -> Word:
        word = Word()
        while self._at < len(self._text):
            if opener := self._take(re.compile(r"[<>]\(")):
                owner, inner = self.found[-1], self.commands(")")
                inner[0].feeder = owner if opener[0] == ">(" else None
                word.substitutions += inner
            elif self._take(re.compile(r"(?<=\w=)\(")):
                self._expand(word, ")")
            elif self._text[self._at] in " \t\n;&|()<>" + end:
                break
            elif single := self._take(re.compile(r"\$'((?:[^'\\]|\\.)*)'?|'([^']*)'?")):
                word.text += single[1] or single[2] or ""
                word.is_quoted = True
            elif self._take(re.compile('"')):
                self._expand(word, '"')
                word.is_quoted = True
            elif escaped := self._take(re.compile(r"\\(?:\n|(.))")):
                word.text += escaped[1] or ""
                word.is_quoted = True
            else:
                self._advance(word)
        return word

    def _expand(self, word: Word, end: str) -> None:
        """Reads on as between double quotes."""
        while self._at < len(self._text):
            if self._text[self._at] == end:
                self._at += 1
                return
            if escaped := self._take(re.compile(r'\\(?:\n|([$`"\\]))')):
                word.text += escaped[1] or ""
            else:
                self._advance(word)

    def _advance(self, word: Word) -> None:
        if self._take(re.compile(r"\$\(\((?:[^()]|\([^()]*\))*\)\)")):
            return
        if opener := self._take(re.compile(r"\$\(|`")):
            word.substitutions += self.commands("`" if opener[0] == "`" else ")")
        elif variable := self._take(_VARIABLE):
            name = variable[1]
            word.variables.add(name if name.isidentifier() else "@")
            if "{" in variable[0]:
                self._take(re.compile(r":?[-=+?]"))
                self._expand(word, "}")
        else:
            word.text += self._text[self._at]
            self._at += 1
