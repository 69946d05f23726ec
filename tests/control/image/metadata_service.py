"""A fake metadata service, in OpenStack's dialect or in EC2's with IMDSv2."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer


@contextmanager
def metadata_service(host, port, *, openstack=None, ec2=None, needs_token=False, failures=0, status=503):
    """Yield its address. It answers the first `failures` requests with `status`."""
    outages = iter(range(failures))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if needs_token and self.headers["X-aws-ec2-metadata-token"] != "token":
                return self.answer(401)
            known = "/latest/meta-data/instance-id" if needs_token else "/openstack/latest/meta_data.json"
            data = {"/openstack/latest/user_data": openstack, "/latest/user-data": ec2, known: b"{}"}.get(
                self.path
            )
            return self.answer(200, data) if data else self.answer(404)

        def do_PUT(self):
            asked = self.path == "/latest/api/token" and self.headers["X-aws-ec2-metadata-token-ttl-seconds"]
            return self.answer(200, b"token") if needs_token and asked else self.answer(405)

        def answer(self, proper, body=b""):
            self.send_response(proper if next(outages, None) is None else status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    # Not HTTPServer, which looks up its own address in the DNS.
    with TCPServer((host, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{host}:{server.server_address[1]}"
        finally:
            server.shutdown()
