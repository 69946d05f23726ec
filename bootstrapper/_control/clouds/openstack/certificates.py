"""Picks the few CA certificates that a worker needs, since user-data has no room for a bundle."""

import os
import re
import socket
import ssl
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import certifi

_TIMEOUT_SECONDS = 4
# In characters, for certificates that an endpoint is not known to need.
_ROOM = 12_000
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
# Mozilla's CAs as Debian and Red Hat ship them, apart from those that an administrator has added.
_MOZILLA = ("/usr/share/ca-certificates/mozilla", "/usr/share/pki/ca-trust-source/ca-bundle.trust.p11-kit")


def uses_tls(url: str) -> bool:
    return urlsplit(url).scheme in ("https", "wss")


def authorities(urls: Iterable[str], named: Iterable[str], own_urls: Callable[[], Iterable[str]]) -> str:
    """In PEM, the CAs that `urls` chain to, of those in the files and folders `named` or this machine's.

    A URL may be out of this side's reach. Then it is the CAs of `own_urls`, and the private ones that fit.
    """
    sources = [Path(each) for each in dict.fromkeys([*named, *_default_sources()]) if Path(each).exists()]
    chains = _chains(urls, sources)
    needed = [certificate for chain in chains for certificate in chain]
    if not all(chains):
        likely = [certificate for chain in _chains(own_urls(), sources) for certificate in chain]
        needed += _that_fit([*likely, *_private(sources)])
    return "".join(dict.fromkeys(needed))


def _default_sources() -> list[str]:
    """Those of requests, and those of OpenSSL, which has read SSL_CERT_FILE and SSL_CERT_DIR."""
    system = ssl.get_default_verify_paths()
    variables = [os.environ.get(name) for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")]
    return [each for each in (*variables, system.cafile, system.capath, certifi.where()) if each]


def _chains(urls: Iterable[str], sources: list[Path]) -> list[list[str]]:
    addresses = dict.fromkeys((urlsplit(url).hostname or "", urlsplit(url).port or 443) for url in urls)
    with ThreadPoolExecutor() as pool:
        chains = list(pool.map(partial(_chain, _context(sources)), addresses))
    for number, address in enumerate(addresses):
        if chains[number] is None:  # What is trusted may be an intermediate CA, without its root.
            lenient = _context(sources)
            lenient.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            chains[number] = _chain(lenient, address)
    return [chain or [] for chain in chains]


def _context(sources: list[Path]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for source in dict.fromkeys(each.resolve() for each in sources):
        with suppress(OSError):  # One that is empty or unreadable adds nothing.
            if source.is_dir():
                context.load_verify_locations(capath=source)
            else:
                context.load_verify_locations(cafile=source)
    return context


def _chain(context: ssl.SSLContext, address: tuple[str, int]) -> list[str] | None:
    """The trusted CA, and any below it that the server does not send. None if it is not trusted."""
    try:
        with (
            socket.create_connection(address, _TIMEOUT_SECONDS) as plain,
            context.wrap_socket(plain, server_hostname=address[0]) as secured,
        ):
            # These two are in Python from 3.10, and public from 3.13.
            connection: Any = secured._sslobj  # type: ignore[attr-defined]
            sent = [each.public_bytes() for each in connection.get_unverified_chain()]
            *below, trusted = (each.public_bytes() for each in connection.get_verified_chain())
    except ssl.SSLCertVerificationError:
        return None
    except OSError:
        return []
    return [*(each for each in below if each not in sent), trusted]


def _private(sources: list[Path]) -> list[str]:
    """The image has the public ones. The last of a file come first, since that is where one is added."""
    lists = [Path(each) for each in _MOZILLA]
    # A distribution's certifi names the system's bundle, which has the private ones too.
    if (bundle := Path(certifi.where()).resolve()).parent.name == "certifi":
        lists.append(bundle)
    public = {certificate for each in lists for certificate in _read(each)}
    return [each for source in sources for each in reversed(_read(source)) if each not in public]


def _read(source: Path) -> list[str]:
    found = []
    for file in sorted(source.glob("*")) if source.is_dir() else [source]:
        with suppress(OSError, ValueError):
            for match in _CERTIFICATE.finditer(file.read_text(errors="replace")):
                found.append(ssl.DER_cert_to_PEM_cert(ssl.PEM_cert_to_DER_cert(match[0])))
    return found


def _that_fit(certificates: list[str]) -> list[str]:
    kept, room = [], _ROOM
    for certificate in dict.fromkeys(certificates):
        if len(certificate) <= room:
            kept.append(certificate)
            room -= len(certificate)
    return kept
