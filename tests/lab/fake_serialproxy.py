"""A fake nova-serialproxy: real websockify, with a handler that follows nova/console/websocketproxy.py.

Usage: fake_serialproxy.py PORT TOKENS [CERTIFICATE KEY]. Each file in TOKENS is a token, and holds a port.
"""

import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import websockify

port, tokens, *tls = sys.argv[1:]


class Handler(websockify.ProxyRequestHandler):
    def new_websocket_client(self):
        """As in Nova, the WebSocket is open by now, and a refusal only closes it."""
        [token] = parse_qs(urlsplit(self.path).query)["token"]
        target = websockify.WebSocketProxy.socket(
            "127.0.0.1", int(Path(tokens, token).read_text()), connect=True
        )
        with target:
            self.do_proxy(target)


websockify.WebSocketProxy(
    RequestHandlerClass=Handler,
    listen_host="127.0.0.1",
    listen_port=int(port),
    **({"cert": tls[0], "key": tls[1], "ssl_only": True} if tls else {}),
).start_server()
