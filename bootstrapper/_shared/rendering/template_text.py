"""What can be told from the text of a template, without rendering it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import INCLUSION, FileTexts, files_of
from bootstrapper._shared.job.model import ApplianceEntry, Step
from bootstrapper._shared.job.yaml_loader import Scalar
from bootstrapper._shared.rendering.compiler import MAX_EXPRESSIONS, Compiled, compile_template
from bootstrapper._shared.rendering.reach import Reach, reach_of
from bootstrapper._shared.rendering.roles import SearchPath
from bootstrapper._shared.rendering.uses import Use

# Any of Jinja's tags. Its group is a substitution's expression.
TAG = re.compile(r"\{\{(.*?)\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
_MARK = re.compile(r"\{[{%#]")
_SUBSTITUTION = re.compile(r"""(\{\{(?![-+])(?:[^{}\n'"]|'[^{}\n'\\]*'|"[^{}\n"\\]*")*(?<![-+])\}\})""")


def is_template(value: object) -> bool:
    return isinstance(value, str) and bool(_MARK.search(value))


def strings_in(tree: Any) -> Iterator[str]:
    if isinstance(tree, str):
        yield tree
    elif isinstance(tree, dict):
        yield from strings_in(list(tree.items()))
    elif isinstance(tree, list | tuple):
        for member in tree:
            yield from strings_in(member)


def uses_in(tree: Any) -> Iterator[Use]:
    """The names that the templates in `tree` read, also in the files that they may include or import."""
    for line, reach in reaches_in(tree):
        for use in reach.uses:
            yield use if use.file else Use(use.root, use.key, line + use.line - 1, use.is_alone)


def files_in(tree: Any) -> dict[str, str]:
    """The digest of each file that the templates in `tree` may render or read, by its name."""
    digests: dict[str, str] = {}
    for text in strings_in(tree):
        if files := files_of(text).files:
            rendered = [name for _, reach in reaches_in(text) for name in reach.files]
            digests |= {name: files[name].sha256 for name in [*rendered, *names_of_data(text)]}
    return digests


def written_out(tree: Any) -> Iterator[str]:
    """The strings in `tree`, with the text of the files that they include or import, for a search."""
    for text in strings_in(tree):
        yield _with_files_in_place(text, files_of(text), set())


def _with_files_in_place(text: str, files: FileTexts, seen: set[str], search_path: SearchPath = ()) -> str:
    """Each file stands where it is first named. What is imported has lines of its own."""

    def in_place(tag: re.Match[str]) -> str:
        statement = INCLUSION.search(tag[0])
        if not statement:
            return tag[0]
        texts = []
        # The tag may be text inside `raw`, and a computed name may match a file that is no text.
        with suppress(Mistake, RecursionError):
            for reference in compile_template(tag[0], search_path).references:
                for name in reference.names_among(files.files):
                    if name not in seen:
                        seen.add(name)
                        with suppress(Mistake):
                            source = files.text(name).removesuffix("\n")
                            texts.append(
                                _with_files_in_place(source, files, seen, reference.search_path_in(name))
                            )
        return "\n".join(["", *texts, ""] if statement[1] in ("import", "from") else texts)

    return TAG.sub(in_place, text) if files.files else text


def is_composed(text: str) -> bool:
    """Whether some of a template's text comes from a file or a macro."""
    return any(reach.files or reach.has_macros for _, reach in reaches_in(text))


def reaches_in(tree: Any) -> Iterator[tuple[int, Reach]]:
    for text in filter(is_template, strings_in(tree)):
        for line, piece in compile_parts(text):
            if isinstance(piece, Compiled):
                try:
                    yield line, reach_of(piece, files_of(text))
                except Mistake as mistake:
                    if not mistake.file:
                        mistake.line = line + (mistake.line or 1) - 1
                    raise


def names_of_data(text: str) -> list[str]:
    """The files that a template may read as `files[NAME]`."""
    if not (declared := files_of(text).files):
        return []
    read = {use.key for use in uses_in(text) if use.root == "files"}
    return [name for name in declared if name in read or None in read]


def as_expression(text: str) -> str:
    return text if is_template(text) else Scalar.at(f"{{{{ {text} }}}}", text)


def uses_of_step(step: Step, appliance: ApplianceEntry | None = None) -> Iterator[Use]:
    """The names that any of the step's keys read, and those of its appliance if that is given."""
    parts = [asdict(part) for part in (step, step.unless, step.reconnect, appliance) if part]
    return uses_in([step.when and as_expression(step.when), *parts])


def compile_parts(text: str) -> Iterator[tuple[int, str | Compiled]]:
    """Text and compiled parts, each with its line.

    Jinja compiles a few thousand tags a second. A long configuration repeats the same few
    substitutions, so where it has nothing else they are compiled apart, and each only once.
    """
    parts = _SUBSTITUTION.split(text)
    if any(_MARK.search(part) or part.endswith("{") for part in parts[::2]):
        parts = ["", text]
    if len(set(parts[1::2])) > MAX_EXPRESSIONS:
        reason = f"a template has more than the limit of {MAX_EXPRESSIONS:,} different expressions"
        raise Mistake(reason, text)
    line: int = getattr(text, "line", 1)
    for index, part in enumerate(parts):
        if index % 2:
            try:
                yield line, compile_template(str(part))
            except Mistake as mistake:
                raise Mistake(mistake.reason, line=line + (mistake.line or 1) - 1) from None
        elif part:
            yield line, part
        line += part.count("\n")


def is_lone_expression(text: str) -> bool:
    parts = [part for _, part in compile_parts(text)]
    return len(parts) == 1 and isinstance(parts[0], Compiled) and parts[0].is_expression
