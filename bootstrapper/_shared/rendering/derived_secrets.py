"""Has what a template makes from a secret concealed: it is what comes out otherwise from a decoy."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bootstrapper._shared.redaction import decoys
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.sandbox import Use

if TYPE_CHECKING:
    from bootstrapper._shared.rendering.render import Scope

# They may hold a secret among other text.
_DATA = ("item", "captured", "reply")


def conceal_made(text: str, uses: Iterable[Use], scope: "Scope", redactor: Redactor) -> None:
    uses = {replace(use, line=0) for use in uses}
    worked_on = [use for use in uses if use.root == "reply" or not use.is_alone]
    reads_secret = any(map(scope.is_secret, worked_on))
    if not (reads_secret or any(use.root in _DATA for use in worked_on)):
        return
    values, whole = scope.made_by(text)
    if not values:
        return
    other = with_decoys(scope, uses, redactor)
    if other.names == scope.names:
        return
    other_values, other_whole = other.made_by(text)
    # What the driver's patterns find in a configuration need not be masked wherever else it stands.
    known = redactor.known_spans if reads_secret or scope.secret_item else redactor.spans
    public = [text, [_read_by(use, other.names) for use in uses]]
    decoys.conceal_differences(redactor, values, other_values, public, known)
    if len(whole) == len(other_whole):  # Pieces that are too short alone may stand side by side.
        decoys.conceal_differences(redactor, [whole], [other_whole], [], known)


def with_decoys(scope: "Scope", uses: Iterable[Use], redactor: Redactor) -> "Scope":
    """With another value in place of each secret that these read."""
    read = {(use.root, use.key) for use in uses}
    names = dict(scope.names)
    for root in {root for root, _ in read} & names.keys() - {"action"}:
        if root == "reply":
            names[root] = decoys.disguised_reply(names[root], redactor)
        elif root == "item":
            names[root] = decoys.disguised(names[root], redactor, decoys.decoy)
        else:
            names[root] = dict(names[root])
            for key, value in scope.names[root].items():
                if root == "captured" and read & {(root, key), (root, None)}:
                    names[root][key] = decoys.disguised(value, redactor, decoys.blank)
                elif scope.is_secret(Use(root, key, 0)):
                    names[root][key] = decoys.decoy(value)
    return replace(scope, names=names, redactor=None)


def _read_by(use: Use, names: Mapping[str, Any]) -> Any:
    held = names.get(use.root)
    return held.get(use.key) if use.key and isinstance(held, dict) else held
