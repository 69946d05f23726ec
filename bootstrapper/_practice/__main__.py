"""Prints its port, and serves until standard input ends."""

import sys
import threading

from bootstrapper._practice.server import Server

server = Server()
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_address[1], flush=True)
sys.stdin.read()
