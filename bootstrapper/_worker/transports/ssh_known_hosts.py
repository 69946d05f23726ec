"""Holds an SSH server to what the operator's known_hosts has for it, as OpenSSH does."""

import base64
import shlex
import time
from collections.abc import Collection

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import SSHCertificate, SSHCertificateType

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.order import KnownHost
from bootstrapper._shared.rendering.target import fingerprint

_FILE = "~/.ssh/known_hosts"


def check_known_host(key: paramiko.PKey, known: KnownHost, revoked: Collection[str], *, legacy: bool) -> None:
    """A key whose certificate is no good may still be listed itself."""
    shown = fingerprint(key.asbytes())
    certificate = _certificate_of(key)
    signer = _fingerprint_of(certificate.signature_key()) if certificate else None
    if shown in revoked:
        raise _mismatch(f"its host key {shown} is marked @revoked in {_FILE}")
    if signer in revoked:
        raise _mismatch(f"the authority of its host certificate, {signer}, is marked @revoked in {_FILE}")
    if shown in known.keys:
        return
    if certificate and signer in known.authorities:
        if fault := _fault_of(certificate, known.host, legacy=legacy):
            raise _mismatch(f"its host certificate, by an authority in {_FILE}, {fault}")
        return
    if not known.keys:
        raise _mismatch(f"its host key {shown} is not in {_FILE}, nor signed by an authority there")
    removal = f"ssh-keygen -R {shlex.quote(known.name)} -f {_FILE}"
    raise _mismatch(f"its host key is {shown}, not a known one", f"; if it is new: {removal}")


def _mismatch(reason: str, advice: str = "") -> Failure:
    return Failure(Kind.HOST_KEY_MISMATCH, f"{reason}; no password was sent{advice}")


def _certificate_of(key: paramiko.PKey) -> SSHCertificate | None:
    """None unless it is for the key that has signed the handshake, and is itself rightly signed."""
    if not (blob := key.public_blob):
        return None
    try:
        line = blob.key_type.encode() + b" " + base64.b64encode(blob.key_blob)
        certificate = serialization.load_ssh_public_identity(line)
        if not isinstance(certificate, SSHCertificate):
            return None
        certificate.verify_cert_signature()
    except (ValueError, InvalidSignature, UnsupportedAlgorithm, NotImplementedError):
        return None
    return certificate if _fingerprint_of(certificate.public_key()) == fingerprint(key.asbytes()) else None


def _fingerprint_of(key: serialization.SSHCertPublicKeyTypes) -> str:
    line = key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return fingerprint(base64.b64decode(line.split()[1]))


def _fault_of(certificate: SSHCertificate, host: str, *, legacy: bool) -> str | None:
    if certificate.type is not SSHCertificateType.HOST:
        return "is a user's certificate"
    if time.time() < certificate.valid_after:
        return "is not valid yet, by the worker's clock"
    if time.time() >= certificate.valid_before:
        return f"expired at {time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime(certificate.valid_before))} UTC"
    if certificate.valid_principals and host.encode() not in certificate.valid_principals:
        return f"does not name {host} among its principals"
    if certificate.critical_options:
        return "has critical options, which no host's may have"
    if _is_signed_with_sha1(certificate) and not legacy:
        return "is signed with SHA-1, which needs 'legacy_ssh: true'"
    return None


def _is_signed_with_sha1(certificate: SSHCertificate) -> bool:
    """cryptography does not tell. A certificate ends with the algorithm, a length and the signature."""
    signer = certificate.signature_key()
    if not isinstance(signer, RSAPublicKey):
        return False
    data = base64.b64decode(certificate.public_bytes().split()[1])
    signature_bytes = 4 + (signer.key_size + 7) // 8
    return not data[:-signature_bytes].endswith((b"rsa-sha2-256", b"rsa-sha2-512"))
