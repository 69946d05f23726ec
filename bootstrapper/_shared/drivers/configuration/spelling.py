"""Tells when two lines are one setting, though they are not spelt alike."""

import ipaddress
import re
import string
from contextlib import suppress

from bootstrapper._shared.drivers.configuration.rules import Syntax

_IPV6 = re.compile(r"(?<!\S)[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*(?=/\d+|\s|$)")
_NETWORK = re.compile(r"[0-9a-f.:]+/\d+")
_AFTER_INITIAL = re.compile(r"(?<=[a-z])[a-z-]+")
_LETTERS = string.ascii_lowercase + "-"


def normalised(line: str, syntax: Syntax) -> str:
    """The line without the differences that no appliance keeps."""
    if syntax.style != "indented":
        line = line.replace('"', "").replace("'", "")
    text = " ".join(line.split())
    return _IPV6.sub(_shortest, text) if ":" in text else text


def _shortest(found: re.Match[str]) -> str:
    try:
        return str(ipaddress.IPv6Address(found[0]))
    except ValueError:
        return found[0]


def masked(text: str) -> str:
    """The line with the host's bits cleared in each prefix, as a route or a filter keeps it."""
    words = text.split(" ")
    for index, word in enumerate(words):
        if _NETWORK.fullmatch(word):
            with suppress(ValueError):
                words[index] = str(ipaddress.ip_network(word, strict=False))
    return " ".join(words)


def initials(text: str) -> str:
    """What a line has in common with each of its abbreviations."""
    return _AFTER_INITIAL.sub("", text.lower())


def abbreviates(text: str, whole: str) -> bool:
    """As `int Gi0/1` does `interface GigabitEthernet0/1`. A last word is mostly a name, and so is whole."""
    words, others = text.split(" "), whole.split(" ")
    is_cut_name = len(words) > 1 and words[-1] != others[-1] and not words[-1][-1].isdigit()
    return len(words) == len(others) and not is_cut_name and may_start(text, whole)


def may_start(text: str, whole: str) -> bool:
    """Whether `whole` starts with these words, or with longer ones that they stand for."""
    words, others = text.lower().split(" "), whole.lower().split(" ")
    return len(words) <= len(others) and all(map(_stands_for, words, others))


def _stands_for(word: str, whole: str) -> bool:
    number = word.lstrip(_LETTERS)
    return whole.startswith(word.removesuffix(number)) and number == whole.lstrip(_LETTERS)
