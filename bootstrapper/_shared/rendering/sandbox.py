"""Jinja, cut down so that a template can reach nothing, and cannot run or grow without bound."""

from typing import Any

import jinja2
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import meaning_of, operands
from bootstrapper._shared.rendering import filters
from bootstrapper._shared.rendering.charges import charge
from bootstrapper._shared.rendering.filters import MAX_SIZE, check_size
from bootstrapper._shared.rendering.methods import method_of
from bootstrapper._shared.rendering.omit import OMIT
from bootstrapper._shared.rendering.printing import call_macro, finalize

_OF_A_LOOP = ("index", "index0", "first", "last", "length", "revindex", "revindex0", "previtem", "nextitem")
# `SizeCounter` adds it to an attribute that is called. Only such a one can be a method.
CALLED = "()"


def _range(*bounds: int) -> list[int]:
    span = range(*bounds)
    check_size(len(span[: MAX_SIZE + 1]) * 8)
    return list(span)


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()
    __repr__ = jinja2.StrictUndefined._fail_with_undefined_error


def undefined(reason: str) -> jinja2.Undefined:
    return _Undefined(reason)


class _Namespace(Namespace):
    def __repr__(self) -> str:
        return "namespace()"  # What it holds may be of any size.


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "**", "%"))
    intercepted_unops = frozenset(("+", "-"))

    # As in Ansible, `a.b | default(1)` holds where `a` is undefined.
    chains_undefined = False

    # It puts a macro's text together.
    concat = staticmethod(filters.join)

    def call(self, context: Context, callee: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(callee, Macro):
            return context.call(call_macro, callee, *arguments, **keywords)
        return super().call(context, callee, *arguments, **keywords)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, jinja2.Undefined):
            return obj if self.chains_undefined else obj._fail_with_undefined_error()
        name = attribute.removesuffix(CALLED)
        # What a file exports is a map, and a macro in it may have the name of a method.
        is_macro = isinstance(obj, dict) and isinstance(obj.get(name), Macro)
        if name != attribute and not is_macro and (method := method_of(obj, name)):
            return method
        if isinstance(obj, dict) and name in obj:
            return obj[name]
        if isinstance(obj, LoopContext) and name in _OF_A_LOOP:
            return getattr(obj, name)
        if isinstance(obj, Namespace) and not name.startswith("_") and hasattr(obj, name):
            return getattr(obj, name)
        return self.undefined(f"'{name}' is undefined")

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, jinja2.Undefined) and self.chains_undefined:
            return obj
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(f"{argument!r:.80} is undefined")

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return super().call_unop(context, operator, meaning_of(arg))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(meaning_of(left), str):
            return charge(filters.format(left, *(right if isinstance(right, tuple) else [right])))
        left, right = operands(left, right) if operator == "+" else (meaning_of(left), meaning_of(right))
        if operator == "*":
            for sequence, times in ((left, right), (right, left)):
                if isinstance(sequence, str | list | tuple) and isinstance(times, int):
                    check_size(len(sequence) * times * (1 if isinstance(sequence, str) else 8))
        result = None
        if operator != "**" or abs(right) <= 1024:
            result = super().call_binop(context, operator, left, right)
        if result is None or (isinstance(result, int) and result.bit_length() > 1024):
            raise Mistake("the template makes a number larger than the limit of 1,024 bits")
        return charge(result)


ENVIRONMENT = _Sandbox(
    undefined=_Undefined,
    keep_trailing_newline=True,
    optimized=False,
    finalize=finalize,
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
)
ENVIRONMENT.globals = {"range": _range, "dict": dict, "namespace": _Namespace, "omit": OMIT}
ENVIRONMENT.filters = filters.with_full_names(filters.FILTERS)
ENVIRONMENT.tests = filters.with_full_names(filters.TESTS)
ROLE_ENVIRONMENT = ENVIRONMENT.overlay()
ROLE_ENVIRONMENT.chains_undefined = True
