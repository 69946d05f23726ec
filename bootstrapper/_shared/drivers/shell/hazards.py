"""Refuses values that no quoting would keep from being run, since they end a text or are evaluated."""

import re
from collections.abc import Sequence

from bootstrapper._shared.drivers.quoting import refused
from bootstrapper._shared.drivers.shell.template import VALUE, Template
from bootstrapper._shared.drivers.shell.words import literal_forms
from bootstrapper._shared.errors import Mistake

_SUBSTITUTION = r"(\$[({]|`|[<>]\()"
_ARITHMETIC = (
    r"\(\(|\$\[|\w\[|\$\{!|\$\{\w+:[^-=+?]|\[\[(?s:.*?)\s-(?:eq|ne|lt|le|gt|ge)\s"
    r"|\b(?:let|declare|typeset|local|readonly|read|unset|OPTIND|RANDOM)\b"
    rf"""|(?:\[|\btest|\bprintf|!|&&|\|\|) +-v|\bprintf +['"]?{VALUE}"""
)
# What a script may have, and what a value then may not. Bash runs the command in `a[$(command)]` wherever
# it takes that for a number or for a variable's name, and that in `($(command))` where it declares an array.
_EVALUATIONS = {
    _ARITHMETIC: rf"\w\[.*{_SUBSTITUTION}",
    rf"(?<![{{\w])[\w{VALUE}]+\[[^\]\n]*[${VALUE}]": _SUBSTITUTION,
    r"\b(?:declare|typeset|local|readonly|export) +-\w*[aA]|\w=\(": rf"\A.\(.*{_SUBSTITUTION}",
}


def check_lines(members: Sequence[str], *, as_written: bool) -> None:
    """With `as_written`, the shell will not be asked where a value stands."""
    template = Template.of_lines(members)
    check_values(template)
    if not as_written:
        return
    forms = literal_forms(template)
    if forms is None or template.filled(forms) != "\n".join(member.removesuffix("\n") for member in members):
        allowed = "it holds only letters, digits and _@%+=:,./-"
        raise Mistake(f"a value may follow only words and quotes in these lines, unless {allowed}")


def check_values(template: Template) -> None:
    _check_document_ends(template)
    check_subscripts(template, template.outline)


def _check_document_ends(template: Template) -> None:
    """Refuse a value that would end its here-document, since what follows the end is a command."""
    if not template.documents:
        return
    forms = [VALUE + value.text.replace("\n", "\n" + VALUE) for value in template.values]
    lines = (line for line in template.filled(forms).split("\n") if VALUE in line)
    owners = (index for index, form in enumerate(forms) for _ in range(form.count(VALUE)))
    for marked in lines:
        line = marked.replace(VALUE, "").strip()
        indexes = [next(owners) for _ in range(marked.count(VALUE))]
        for document in template.documents_around(indexes[0]):
            # Inside `$(...)`, bash also ends it at a line that starts with the delimiter and has a bracket.
            may_close = ")" in line and re.search(r"[$<>]\(", template.outline[: document.start])
            for delimiter in document.delimiters:
                if line == delimiter.strip() or (may_close and line.startswith(delimiter)):
                    raise refused(delimiter, " in this here-document")


def check_subscripts(template: Template, script: str) -> None:
    """A value may get there through any number of variables, so the whole of `script` counts."""
    dangers = [danger for evaluates, danger in _EVALUATIONS.items() if re.search(evaluates, script)]
    word = ""
    for index, value in enumerate(template.values):
        if template.is_trusted_line(index):
            continue
        word = (template.texts[index][-1:] or word) + value.text
        for danger in dangers:
            if found := re.search(danger, word):
                raise refused(found[1], " in a script that may take it for a number or for a variable's name")
