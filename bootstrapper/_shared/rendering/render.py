"""Renders the values of a job. What a name holds is data, and is never rendered again."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jinja2

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import files_of
from bootstrapper._shared.job.inputs import for_templates
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.unquoted import Unquoted, read_all
from bootstrapper._shared.job.values import BOOLEANS, CONTROL_IN_TEXT, to_pattern
from bootstrapper._shared.redaction import decoys
from bootstrapper._shared.redaction.redactor import Redactor, texts_in
from bootstrapper._shared.rendering.budget import RenderBudget, budget
from bootstrapper._shared.rendering.charges import copies
from bootstrapper._shared.rendering.compiler import Compiled, place_of
from bootstrapper._shared.rendering.filters import MacroText, check_size, printed, typed
from bootstrapper._shared.rendering.omit import OMIT
from bootstrapper._shared.rendering.printing import show_printed
from bootstrapper._shared.rendering.sandbox import undefined
from bootstrapper._shared.rendering.template_text import (
    as_expression,
    compile_parts,
    is_lone_expression,
    is_template,
    names_of_data,
    reaches_in,
    strings_in,
    uses_in,
)
from bootstrapper._shared.rendering.uses import Use

# Stands on each side of a value in rendered text, until the value is quoted.
_FENCE = "\0"
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)+'|"(?:[^"\\]|\\.)+\"""")
_MIXED_LINES = (
    "a filter or an operator has made lines in which values can no longer be quoted; "
    "include the file, or print the macro's text with no filter but 'indent' and 'trim'"
)


def _data_of(text: str) -> dict[str, Any]:
    """`files`, for this template. A file that is no text fails only if it is read."""
    data: dict[str, Any] = {}
    for name in names_of_data(text):
        try:
            data[name] = files_of(text).text(name)
        except Mistake as mistake:
            data[name] = undefined(str(mistake))
    return data


@contextmanager
def _rendering(text: str, show: Callable[[Any], str]) -> Iterator[None]:
    changes_values = "(" in text or "{%" in text
    changes_values = changes_values and any(reach.changes_values for _, reach in reaches_in(text))
    counting = copies.set(Counter() if changes_values else None)
    token = budget.set(RenderBudget(show, files_of(text)))
    try:
        yield
    except Mistake as mistake:
        _locate(mistake, mistake, text)
        raise
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError, LookupError, AttributeError) as e:
        raise _locate(Mistake(f"the template failed: {e}"), e, text) from None
    except RecursionError:
        raise Mistake("the template makes too deeply nested a value", text) from None
    finally:
        budget.reset(token)
        copies.reset(counting)


def _locate(mistake: Mistake, cause: Exception, text: str) -> Mistake:
    if not (mistake.line or mistake.file):
        mistake.file, mistake.line = place_of(cause) or (None, getattr(text, "line", None))
    return mistake


class Piece(NamedTuple):
    """A stretch of rendered text: the author's own, or a value."""

    text: str
    is_value: bool = False
    # It is of `type: text`, and so may hold commands.
    is_trusted: bool = False


Quote = Callable[[list[Piece]], str]


@dataclass(frozen=True)
class Scope:
    """The names that templates see."""

    names: Mapping[str, Any]
    # The secrets that are declared `type: text`, and so may span lines as text inputs do.
    text_secrets: frozenset[str] = frozenset()
    text_inputs: frozenset[str] = frozenset()
    secret_inputs: frozenset[str] = frozenset()
    # Whether `item` was taken from a value that spans lines, and is not of `type: text`.
    multiline_item: bool = False
    # Whether `item` was taken from a list that holds a secret.
    secret_item: bool = False
    # It is told of all that a template makes from a secret.
    redactor: Redactor | None = None
    job: Job | None = None
    # Those of the files that the template at hand reads. They are trusted as text inputs are.
    file_texts: tuple[str, ...] = ()

    def with_names(self, **names: Any) -> "Scope":
        return replace(self, names={**self.names, **names})

    def value(self, tree: Any) -> Any:
        """Render every string in `tree`. A lone `{{ x }}` keeps its type, and a lone `omit` is None."""
        return self._walk(self.without_omitted(tree), lambda text: self._render(text, printed, _given))

    def plain(self, tree: Any) -> Any:
        """As `value`, with only JSON's own types, for what is to be stored or sent as JSON."""
        return _plain(typed(self.value(tree)))

    def commands(self, tree: Any, quote: Quote) -> Any:
        """As `value`, for what is sent to an appliance, where data must not start a second command."""
        return self._walk(self.without_omitted(tree), lambda text: self._command(text, quote))

    def without_omitted(self, tree: Any) -> Any:
        """`tree` as it is written, less the keys and members whose template gives `omit`."""
        if isinstance(tree, str) or not any("omit" in text for text in strings_in(tree)):
            return tree
        if isinstance(tree, dict):
            return {key: self.without_omitted(each) for key, each in tree.items() if not self._omits(each)}
        return [self.without_omitted(each) for each in tree if not self._omits(each)]

    def _omits(self, text: Any) -> bool:
        if not (is_template(text) and "omit" in text):
            return False
        return self._render(text, printed, lambda value: value is OMIT) is True

    def without_values(self, text: str) -> str:
        """The author's text that a template gives, with an x for each value."""
        return str(self._evaluate(text, lambda value: "x", lambda value: "x"))

    def lone_map(self, text: str) -> Any:
        """The map that a lone `{{ x }}` gives, checked as for a command. None for anything else."""
        if not (is_template(text) and is_lone_expression(text)):
            return None
        if not isinstance(whole := self.value(text), dict):
            return None
        self._command(text, lambda parts: "")
        return whole

    def quote(self, value: Any, quote: Quote) -> Any:
        """Quote each string in a value as if it stood alone."""
        return self._walk(value, lambda text: quote([self._value_piece(printed(text))]))

    def is_secret(self, use: Use) -> bool:
        if use.root in ("inputs", "previous"):
            return bool(self.secret_inputs) if use.key is None else use.key in self.secret_inputs
        return use.root == "secrets"

    def condition(self, text: str) -> bool:
        """`when`: a boolean, a template, or an expression without its braces."""
        if not is_template(text) and text.lower() in BOOLEANS:
            return BOOLEANS[text.lower()]
        return is_true(self.value(as_expression(text)))

    def pattern(self, text: str, *, lone_is_value: bool = False) -> "re.Pattern[str] | Any":
        """A regular expression, in which values match as they are; or an expression's value."""
        reads_reply = any(use.root == "reply" for use in uses_in(text))
        if reads_reply or (lone_is_value and is_lone_expression(text)):
            return self.plain(text)
        found = self._render(text, lambda value: re.escape(printed(value)), _pattern_or_truth)
        return found if isinstance(found, bool) else re.compile(to_pattern(found), re.MULTILINE)

    def _walk(self, tree: Any, render: Callable[[str], Any]) -> Any:
        if isinstance(tree, dict):
            return {printed(render(key)): self._walk(value, render) for key, value in tree.items()}
        if isinstance(tree, list | tuple):
            return [self._walk(member, render) for member in tree]
        return render(tree) if isinstance(tree, str) else tree

    def with_decoys(self, uses: Iterable[Use], redactor: Redactor) -> "Scope":
        """A scope with another value in place of each secret that `uses` read."""
        read = {(use.root, use.key) for use in uses}
        names = dict(self.names)
        for root in {root for root, _ in read} & names.keys() - {"action"}:
            if root == "reply":
                names[root] = decoys.disguised_reply(names[root], redactor)
            elif root == "item":
                names[root] = decoys.disguised(names[root], redactor, decoys.decoy)
            else:
                names[root] = dict(names[root])
                for key, value in self.names[root].items():
                    if root == "captured" and read & {(root, key), (root, None)}:
                        names[root][key] = decoys.disguised(value, redactor, decoys.blank)
                    elif self.is_secret(Use(root, key, 0)):
                        names[root][key] = decoys.decoy(value)
        return replace(self, names=names, redactor=None)

    def _add_derived_secrets(self, text: str, redactor: Redactor) -> None:
        """What a template makes from a secret is a secret. It is what comes out otherwise from a decoy."""
        uses = {replace(use, line=0) for use in uses_in(text)}
        transformed = [use for use in uses if use.root == "reply" or not use.is_alone]
        reads_secret = any(map(self.is_secret, transformed))
        # These may hold a secret among other text.
        if not (reads_secret or any(use.root in ("item", "captured", "reply") for use in transformed)):
            return
        values, whole = self._values_of(text)
        if not values:
            return
        other = self.with_decoys(uses, redactor)
        if other.names == self.names:
            return
        other_values, other_whole = other._values_of(text)
        # What the driver's patterns find in a configuration need not be masked wherever else it stands.
        known = redactor.known_spans if reads_secret or self.secret_item else redactor.spans
        public = [text, [other._read_by(use) for use in uses]]
        decoys.conceal_differences(redactor, values, other_values, public, known)
        if len(whole) == len(other_whole):  # Pieces that are too short alone may stand side by side.
            decoys.conceal_differences(redactor, [whole], [other_whole], [], known)

    def _read_by(self, use: Use) -> Any:
        root = self.names.get(use.root)
        return root.get(use.key) if use.key and isinstance(root, dict) else root

    def _values_of(self, text: str) -> tuple[list[str], str]:
        """Each value that a template gives, prints or complains of, and its text."""
        values: list[str] = []

        def show(value: Any) -> str:
            values.append(printed(value))
            return values[-1]

        def keep(value: Any) -> str:
            values.extend(texts_in(_plain(value)))
            return ""

        try:
            whole = self._evaluate(text, show, keep)
        except Mistake as mistake:
            return [*values, *(quoted[1:-1] for quoted in _QUOTED.findall(mistake.reason))], ""
        return values, whole

    def _render(self, text: str, show: Callable[[Any], str], keep: Callable[[Any], Any]) -> Any:
        if not is_template(text):
            return text
        if self.redactor:
            self._add_derived_secrets(text, self.redactor)
        return self._evaluate(text, show, keep)

    def _evaluate(self, text: str, show: Callable[[Any], str], keep: Callable[[Any], Any]) -> Any:
        with _rendering(text, show):
            pieces = [piece for _, piece in compile_parts(text)]
            names = {"files": _data_of(text), **self.names}
            if copies.get() is not None:
                names = _copy_of(names)
            match pieces:
                case [Compiled(is_expression=True) as lone] | [Compiled(is_expression=True) as lone, "\n"]:
                    value = lone.evaluate(names)
                    return show_printed(value) if isinstance(value, MacroText) else keep(value)
            shown: dict[int, str] = {}
            texts, size = [], 0
            for piece in pieces:
                if isinstance(piece, Compiled) and id(piece) not in shown:
                    result = piece.evaluate(names)
                    shown[id(piece)] = show_printed(result) if piece.is_expression else result
                texts.append(shown[id(piece)] if isinstance(piece, Compiled) else piece)
                size += len(texts[-1])
                check_size(size)
            return "".join(texts)

    def _command(self, text: str, quote: Quote) -> Any:
        if not is_template(text):
            return text
        if _FENCE in text:
            raise Mistake("a template holds a control character, which cannot be sent", text)
        multiline = next((use for use in uses_in(text) if self._spans_lines(use)), None)
        scope = self._with_file_texts(text)
        trusted_lines = scope._trusted_lines(text)

        def checked(value: Any) -> Any:
            for string in strings_in(value):
                if CONTROL_IN_TEXT.search(string):
                    raise Mistake("a value holds a control character, which cannot be sent")
                if multiline and "\n" in string:
                    name = f"{multiline.root}.{multiline.key}" if multiline.key else multiline.root
                    reason = f"{name} spans lines, which only a value of 'type: text' may"
                    raise multiline.mistake(reason)
                if "\n" in string and (maker := budget.get().line_break_filter):
                    reason = f"filter {maker} has made a line break, which would start a second command"
                    raise Mistake(f"{reason}; if that is meant, loop over .splitlines()")
                if trusted_lines and "\n" in string and not _lines_of(string) <= trusted_lines:
                    raise Mistake(_MIXED_LINES)
            return value

        def fenced(value: Any) -> str:
            return f"{_FENCE}{checked(printed(value))}{_FENCE}"

        # A lone expression's value comes back in a list, to tell it from text.
        found = self._render(text, fenced, lambda value: [checked(_plain(value))])
        with _rendering(text, printed):
            if isinstance(found, list):
                return scope.quote(found[0], quote)
            pieces = [Piece(part) for part in found.split(_FENCE)]
            pieces[1::2] = [scope._value_piece(piece.text) for piece in pieces[1::2]]
            return quote(pieces)

    def _with_file_texts(self, text: str) -> "Scope":
        texts = tuple(strings_in(list(_data_of(text).values())))
        return replace(self, file_texts=texts) if texts else self

    def _trusted_lines(self, text: str) -> set[str] | None:
        """The lines that a value of several may have, where a filter could merge data into the author's.

        Such a value is taken for commands, and nothing in it is quoted.
        """
        has_macros = ("{%" in text or "lookup" in text) and any(
            reach.has_macros for _, reach in reaches_in(text)
        )
        if not (has_macros or self.file_texts) or all(use.root == "files" for use in uses_in(text)):
            return None
        given = [self.names.get(root) for root in ("inputs", "previous", "secrets", "item")]
        return _lines_of("\n".join(strings_in([given, self.file_texts, ""])))

    def _value_piece(self, value: str) -> Piece:
        declared = (("inputs", self.text_inputs), ("secrets", self.text_secrets))
        is_text = any(self.names[root].get(name) == value for root, names in declared for name in names)
        return Piece(value, is_value=True, is_trusted=is_text or value in self.file_texts or "\n" in value)

    def _spans_lines(self, use: Use) -> bool:
        """Inputs were checked against their types when they were given; the rest is checked here."""
        if use.root == "item":
            return self.multiline_item
        if use.root not in ("secrets", "captured"):
            return False
        values = self.names[use.root]
        trusted = self.text_secrets if use.root == "secrets" else frozenset()
        keys = set(values) if use.key is None else {use.key}
        return any("\n" in text for key in keys - trusted for text in strings_in(values.get(key)))

    def each(self, tree: Any) -> list["Scope"]:
        """`for_each`: a scope for each item. A step without one has just this scope."""
        if tree is None:
            return [self]
        line_break_filters = set()

        def noted(value: Any) -> Any:
            line_break_filters.add(budget.get().line_break_filter)
            return value

        def render(text: str) -> Any:
            return self._render(text, lambda value: printed(noted(value)), lambda value: _plain(noted(value)))

        items = self._walk(self.without_omitted(read_all(tree)), render)
        if not isinstance(items, list):
            raise Mistake("'for_each' needs a list; for a map, use '| dictsort'", tree)
        uses = list(uses_in(tree))
        is_secret = any(map(self.is_secret, uses))
        is_multiline = any(line_break_filters) or any(map(self._spans_lines, uses))
        scope = replace(self, multiline_item=is_multiline, secret_item=is_secret)
        if self.redactor and not is_secret and not any(use.root == "captured" for use in uses):
            self.redactor.public.update(texts_in(items))
        return [scope.with_names(item=item) for item in items]


def scope_of(
    job: Job,
    action: str,
    inputs: dict[str, Any],
    previous: dict[str, Any],
    redactor: Redactor | None = None,
    **names: Any,
) -> Scope:
    """`names` are `secrets` and `captured`, which the caller may go on adding to."""
    given = for_templates(job, inputs)
    before = for_templates(job, inputs | previous) if previous else dict(given)
    names = (
        {"secrets": {}, "captured": {}} | names | {"inputs": given, "previous": before, "action": str(action)}
    )
    text_secrets = frozenset(name for name, secret in job.secrets.items() if secret.type == "text")
    text_inputs = frozenset(name for name, declared in job.inputs.items() if declared.type == "text")
    secret_inputs = frozenset(name for name, declared in job.inputs.items() if declared.secret)
    return Scope(names, text_secrets, text_inputs, secret_inputs, redactor=redactor, job=job)


def is_true(value: Any) -> bool:
    """Text that spells false is false: an undeclared `no` stays text, and must not pass for true."""
    if isinstance(value, str) and value:
        return BOOLEANS.get(value.strip().lower(), bool(value.strip()))
    return bool(value)


def _lines_of(text: str) -> set[str]:
    return {line.strip() for line in text.split("\n")}


def _pattern_or_truth(value: Any) -> str | bool:
    return value if isinstance(value, bool) else re.escape(printed(value))


def _copy_of(value: Any) -> Any:
    """Unlike `deepcopy`, it parts a list that stands in two places, and leaves text as it is."""
    if isinstance(value, dict):
        copied = copy(value)
        dict.update(copied, {key: _copy_of(member) for key, member in value.items()})
        return copied
    return [_copy_of(member) for member in value] if isinstance(value, list) else value


def _given(value: Any) -> Any:
    return None if value is OMIT else _plain(value)


def _plain(value: Any) -> Any:
    """A value made only of what JSON can hold."""
    if isinstance(value, dict):
        return {printed(key): _plain(member) for key, member in value.items() if member is not OMIT}
    if isinstance(value, list | tuple):
        return [_plain(member) for member in value if member is not OMIT]
    if value is None or isinstance(value, int | float | Unquoted):
        return value
    return printed(value).encode(errors="replace").decode()
