"""A vendor's package with a Python driver, as docs/python-drivers.md has it, and a fake of its appliance."""

import re
import socketserver
import threading
from contextlib import contextmanager

from tests.lab.parts import CHECKOUT


def write_files(page, folder):
    """Each block of the page that follows a line ending in `PATH`:."""
    text = (CHECKOUT / "docs" / page).read_text()
    for name, body in re.findall(r"`([\w/.-]+\.\w+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(body)


def write_package(folder):
    write_files("python-drivers.md", folder)
    (folder / "acme/acme_lamp/__init__.py").touch()
    return folder / "acme"


@contextmanager
def fake_lamp(password):
    class Lamp(socketserver.StreamRequestHandler):
        def handle(self):
            admitted = self.rfile.readline().decode() == f"LOGIN {password}\n"
            self.wfile.write(b"OK\n" if admitted else b"DENIED\n")
            for line in self.rfile if admitted else ():
                self.server.commands.append(line.decode().strip())
                self.wfile.write(b"OK\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Lamp) as server:
        server.daemon_threads, server.commands, server.port = True, [], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
