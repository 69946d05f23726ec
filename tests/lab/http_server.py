"""A real HTTP server on loopback, with or without TLS, whose answers a test writes."""

import base64
import datetime
import ipaddress
import json
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HANG_UP = object()


class Certificate:
    """Signed by `issuer`, or else by itself."""

    def __init__(self, folder, name, *, address="127.0.0.1", issuer=None, days=1):
        self.private = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        now, signer = datetime.datetime.now(datetime.UTC), issuer or self
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        made = (
            x509.CertificateBuilder(signer.subject, self.subject, self.private.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(days=9))
            .not_valid_after(now + datetime.timedelta(days=days))
            .add_extension(names, critical=False)
            .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
            .sign(signer.private, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.pem = made.public_bytes(pem).decode()
        self.key = self.private.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()
        self.digest = made.fingerprint(hashes.SHA256())
        self.fingerprint = "SHA256:" + base64.b64encode(self.digest).decode().rstrip("=")
        self.file, self.key_file = folder / f"{name}.crt", folder / f"{name}.key"
        self.file.write_text(self.pem)
        self.key_file.write_text(self.key)


@dataclass
class Seen:
    method: str
    target: str
    headers: object
    body: bytes
    handler: BaseHTTPRequestHandler

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def basic(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        return tuple(base64.b64decode(value).decode().split(":", 1)) if scheme == "Basic" else None


class Server:
    """An answer is a status, (status, body), (status, body, headers), HANG_UP, or a function that gives one.

    `routes` maps "GET /path" to an answer, or to a list of them, whose last repeats.
    """

    def __init__(self, certificate=None, host="127.0.0.1"):
        self.routes, self.seen, self.host, self.port, self.connections = {}, [], host, 0, 0
        self.context = None
        # Sent as soon as anything has come.
        self.greeting = b""
        if certificate:
            self.show(certificate)

    def show(self, certificate):
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate.file, certificate.key_file)

    @property
    def lines(self):
        return [f"{each.method} {each.target}" for each in self.seen]

    def answer(self, request):
        answer = self.routes.get(f"{request.method} {request.path}", 404)
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        return answer(request) if callable(answer) else answer

    def __enter__(self):
        self._server = _Listener((self.host, self.port), _Handler)
        self._server.owner, self.port = self, self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Listener(ThreadingHTTPServer):
    def server_bind(self):  # The base class looks its own name up.
        TCPServer.server_bind(self)

    def finish_request(self, request, address):
        self.owner.connections += 1
        if self.owner.greeting and request.recv(65536):
            request.sendall(self.owner.greeting)
        context = self.owner.context
        with (
            suppress(OSError),
            context.wrap_socket(request, server_side=True) if context else request as stream,
        ):
            super().finish_request(stream, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.owner.seen.append(request := Seen(self.command, self.path, self.headers, body, self))
        if (answer := self.server.owner.answer(request)) is HANG_UP:
            self.close_connection = True
            return
        given = answer if isinstance(answer, tuple) else (answer,)
        status, body, headers = (*given, *(b"", {})[len(given) - 1 :])
        body = (
            body
            if isinstance(body, bytes)
            else (body if isinstance(body, str) else json.dumps(body)).encode()
        )
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
