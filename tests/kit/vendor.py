"""A vendor's package with a Python driver, as python-drivers.md has it, and a fake of its appliance."""

import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager

from tests.docs.pages import files_of


def write_package(folder):
    for block in files_of("python-drivers.md").values():
        block.write(folder)
    (folder / "acme/acme_lamp/__init__.py").touch()
    return folder / "acme"


def install(package, target):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-index"]
    subprocess.run(
        [*pip, "--no-deps", "--no-build-isolation", "--no-compile", "--target", target, package], check=True
    )
    return target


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
