"""Tells what a template makes from a secret: it is what comes out otherwise from a decoy."""

from collections.abc import Iterable

from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.sandbox import Use


def with_decoys(scope: Scope, uses: Iterable[Use], redactor: Redactor) -> Scope:
    return scope.with_decoys(uses, redactor)
