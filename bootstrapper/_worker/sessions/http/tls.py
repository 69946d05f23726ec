"""Decides whether the other end is the appliance, before anything is sent to it."""

import re
import socket
import ssl
from functools import cache
from pathlib import Path

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.rendering.target import fingerprint
from bootstrapper._worker.sessions.link import LoginAttempt

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----", re.ASCII)
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")
_NOTHING_IN_COMMON = re.compile("PROTOCOL|HANDSHAKE_FAILURE|TOO_SMALL|LEGACY|INSUFFICIENT|WRONG_SIGNATURE")
# OpenSSL's codes for a certificate that is made out to another name, or another address.
_OTHER_NAME = (62, 64)


def secure(connection: socket.socket, link: LoginAttempt, deadline: Deadline) -> ssl.SSLSocket:
    target = link.target
    context = _context(target.ca_cert or None, by_authority=bool(target.ca_cert or not target.host_key))
    connection.settimeout(max(deadline.remaining, 0.05))
    try:
        name = (target.host or "").partition("%")[0].removesuffix(".")
        secured = context.wrap_socket(connection, server_hostname=name)
    except OSError as error:
        raise _explained(error, link) from None
    if target.host_key:
        host_key = link.endpoint().host_key
        shown = fingerprint(secured.getpeercert(binary_form=True) or b"")
        if host_key.expected not in (None, shown):
            secured.close()
            raise host_key.mismatch("certificate", shown)
        host_key.seen(shown)
    return secured


@cache
def _context(ca_cert: str | None, *, by_authority: bool) -> ssl.SSLContext:
    # Not create_default_context, whose strict mode in Python 3.13 refuses what many appliances make.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not by_authority:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif ca_cert is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata="\n".join(_PEM.findall(_text_of(ca_cert))))
        except (ssl.SSLError, ValueError):
            raise Mistake("'ca_cert' holds no certificate in PEM, or a damaged one") from None
    return context


def _text_of(ca_cert: str) -> str:
    if "-----BEGIN" in ca_cert:
        return ca_cert
    try:
        with Path(ca_cert).expanduser().open("rb") as file:
            return file.read(4 * 2**20).decode(errors="replace")
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or error
        reason = f"'ca_cert' is not PEM, and as a path it cannot be read ({cause})"
        raise Mistake(f"{reason}; only a local worker reads your files, so give the text") from None


def _explained(error: OSError, link: LoginAttempt) -> Failure:
    if isinstance(error, ssl.SSLCertVerificationError):
        if error.verify_code in _OTHER_NAME:
            advice = "set 'host' to a name that it has, or pin it by 'host_key' alone"
        elif link.target.ca_cert:
            advice = "check 'ca_cert' and both clocks, or pin it by 'host_key' alone"
        else:
            advice = "give 'ca_cert', its fingerprint in 'host_key', or 'host_key: first_seen'"
        cause = error.verify_message.removesuffix(".")
        return Failure(Kind.HOST_KEY_MISMATCH, f"its certificate is not trusted ({cause}); {advice}")
    code = getattr(error, "reason", None) or ""
    if code in _NOT_TLS:
        reason = "this port does not speak TLS; for plain HTTP, set 'transport: http'"
        return Failure(Kind.INCOMPATIBLE, reason)
    cause = "timed out" if isinstance(error, TimeoutError) else "it hung up"
    cause = code.lower().replace("_", " ") or cause
    if _NOTHING_IN_COMMON.search(code):
        return Failure(Kind.INCOMPATIBLE, f"no TLS version or cipher in common ({cause}); 1.2 is the oldest")
    return NotSent(f"no TLS session with {link.target.host}:{link.port}: {cause}")
