"""References to secrets, such as `vault:secret/edge#admin`."""

import re
import string
from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.model import Job, Recipe, Secret
from bootstrapper._shared.job.values import BOOLEANS, CONTROL, UUID, to_text

STORES = ("env", "file", "vault", "barbican", "aws", "prompt")

INPUT = re.compile(r"\{\{\s*inputs\.(\w+)\s*\}\}")
_FORMS = "env:NAME, file:PATH, vault:PATH#KEY, barbican:NAME, aws:NAME or prompt:TEXT"
# The ending is that of a rotation's new value, which is a version of the same secret.
_AWS = r"[^#]+(#[^#]+)?(?<!\.pending)"
# No command language of the drivers gives these a meaning inside a word.
_SAFE_SYMBOLS = "-_.@+="


def split(reference: str) -> tuple[str, str]:
    """The store's name, and the path within it."""
    store, colon, path = reference.partition(":")
    if not colon or not path.strip() or CONTROL.search(reference) or not re.fullmatch("[A-Za-z]{2,9}", store):
        # The text is not quoted, because it may be the secret itself.
        raise Mistake(f"a secret is given by reference, never by value: {_FORMS}", reference)
    if store not in STORES:
        raise unknown("secret store", store, STORES, reference)
    if store == "vault" and not re.fullmatch(r"[^#]+#[^#]+", path):
        raise Mistake("a Vault reference is vault:PATH#KEY", reference)
    if store == "aws" and not re.fullmatch(_AWS, path.strip()):
        raise Mistake("an AWS reference is aws:NAME or aws:NAME#KEY, and does not end in .pending", reference)
    return store, path.strip()


def is_read_by_worker(reference: str) -> bool:
    """Every other store is read by the control side, which hands the value over."""
    return split(reference)[0] == "vault"


def barbican_id(path: str) -> str | None:
    """The id in a path that is an id or an href. An href's host is never used."""
    found = re.fullmatch(rf"(?:https?://\S+/secrets/)?({UUID})", path)
    return found[1] if found else None


def check_substitutions(what: str, written: str, job: Job) -> None:
    """For a value that the control side needs, which in Heat may not render a template."""
    if re.search(r"\{[{%]", INPUT.sub("", written)):
        raise Mistake(what + " may hold {{ inputs.NAME }}, and no other template", written)
    for used in INPUT.findall(written):
        if used not in job.inputs:
            raise unknown("input", used, job.inputs, written)
        if job.inputs[used].secret or job.inputs[used].type not in ("string", "number"):
            raise Mistake(f"input '{used}' must be a string or number, and no secret", written)
        if not job.inputs[used].required:
            raise Mistake(f"input '{used}' is needed here, so it cannot have 'required: false'", written)


def check_secret(name: str, secret: Secret, job: Job) -> None:
    store, path = split(secret.reference)
    check_substitutions("a reference", secret.reference, job)
    is_generated = secret.rotate or bool(secret.generate and secret.generate.enabled)
    if store == "env" and (is_generated or secret.captured):
        raise Mistake(f"secret '{name}' has to be stored, and an environment variable cannot be")
    if store == "prompt" and (is_generated or secret.captured):
        raise Mistake(f"secret '{name}' is typed at a prompt, so it cannot be generated, rotated or captured")
    if secret.rotate and store == "barbican" and barbican_id(path):
        raise Mistake(f"secret '{name}' is rotated, which gives it a new id; refer to it by name")
    if is_generated and secret.captured:
        raise Mistake(f"secret '{name}' is made by the appliance, so it cannot be generated or rotated")
    if secret.captured and not any(name in step.capture for step in job.steps):
        raise Mistake(f"no step captures secret '{name}'")
    if secret.generate:
        symbols_of(secret.generate)


def symbols_of(recipe: Recipe) -> str:
    if (wanted := BOOLEANS.get(recipe.symbols.lower())) is not None:
        return _SAFE_SYMBOLS if wanted else ""
    if not set(recipe.symbols) <= set(string.punctuation):
        raise Mistake("'symbols' is true, false, or the punctuation to use", recipe.symbols)
    return recipe.symbols


def inputs_used(job: Job) -> set[str]:
    return {name for secret in job.secrets.values() for name in INPUT.findall(secret.reference)}


def resolve(job: Job, inputs: Mapping[str, Any]) -> dict[str, str]:
    """Each secret's reference, with inputs put in by plain substitution."""
    return {str(name): _substitute(secret.reference, inputs) for name, secret in job.secrets.items()}


def resolve_known(job: Job, inputs: Mapping[str, Any]) -> dict[str, str]:
    """As `resolve`, but without the secrets whose references need an input that is not given."""
    return {
        str(name): _substitute(secret.reference, inputs)
        for name, secret in job.secrets.items()
        if set(INPUT.findall(secret.reference)) <= inputs.keys()
    }


def _substitute(reference: str, inputs: Mapping[str, Any]) -> str:
    def value(found: re.Match[str]) -> str:
        text = to_text(inputs[found[1]])
        if "#" in text or ".." in text.split("/"):
            raise Mistake(f"input '{found[1]}' holds '#' or '..', which would name another secret", reference)
        return text

    resolved = str(INPUT.sub(value, reference))
    split(resolved)
    return resolved
