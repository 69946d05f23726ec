"""A fake Cinder, with the calls that Nova makes to boot from a volume. A volume holds no data."""

import json
import re
import threading
import uuid
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.openstack.layout import REGION

# As in cinder/volume/api.py.
DELETABLE = ("available", "error", "error_restoring", "error_extending")


class FakeCinder:
    def __init__(self):
        self.url = ""
        self.volumes = {}
        self.requests = []
        # What a new volume comes to.
        self.outcome = "available"

    def answer(self, method, path, body):
        if not (found := re.fullmatch(r"/v3/\w+/(volumes|attachments)/?([\w-]*)(/action)?", path)):
            links = [{"rel": "self", "href": f"{self.url}/v3/"}]
            version = {"id": "v3.0", "status": "CURRENT", "min_version": "3.0", "version": "3.70"}
            return 300 if path == "/" else 200, {"versions": [version | {"links": links}]}
        if found[1] == "volumes":
            return self._volume(method, found[2], body) if found[2] else self._create(body["volume"])
        return self._attachment(method, found[2], body)

    def _create(self, wanted):
        self.requests.append(wanted)
        volume = {"id": str(uuid.uuid4()), "status": self.outcome, "size": wanted["size"], "attachments": []}
        volume |= {"availability_zone": "nova", "bootable": "true", "metadata": {}, "multiattach": False}
        volume |= dict.fromkeys(["created_at", "name", "description", "volume_type", "snapshot_id"])
        self.volumes[volume["id"]] = volume
        return 202, {"volume": volume | {"status": "creating"}}

    def _volume(self, method, volume_id, body):
        if not (volume := self.volumes.get(volume_id)):
            return 404, {"itemNotFound": {"code": 404, "message": f"Volume {volume_id} could not be found."}}
        if method == "GET":
            return 200, {"volume": volume}
        if volume["status"] not in DELETABLE or volume["attachments"]:
            return 400, {"badRequest": {"code": 400, "message": "Invalid volume: it cannot be deleted now"}}
        del self.volumes[volume_id]
        return 202, None

    def _attachment(self, method, attachment_id, body):
        if not attachment_id:
            attachment_id, wanted = str(uuid.uuid4()), body["attachment"]
            volume = self.volumes[wanted["volume_uuid"]]
            volume["attachments"] = [{"attachment_id": attachment_id, "server_id": wanted["instance_uuid"]}]
            volume["status"] = "reserved"
            return 200, {"attachment": {"id": attachment_id, "connection_info": {}}}
        holders = [each for each in self.volumes.values() if attachment_id in str(each["attachments"])]
        if not holders:
            return 404, {"itemNotFound": {"code": 404, "message": "Volume attachment could not be found."}}
        if method == "DELETE":
            holders[0].update(status="available", attachments=[])
            return 200, {"attachments": []}
        if method == "POST":
            holders[0]["status"] = "in-use"
            return 204, None
        if method == "PUT":
            holders[0]["status"] = "attaching"
        return 200, {"attachment": {"id": attachment_id, "connection_info": {"driver_volume_type": "fake"}}}


@contextmanager
def fake_cinder(address, admin):
    """Meanwhile, it is in the catalog of each new token."""
    cinder = FakeCinder()

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, reply = cinder.answer(self.command, self.path, json.loads(sent or "null"))
            data = b"" if reply is None else json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PUT = do_DELETE = serve

    with ThreadingHTTPServer((address, 0), Handler) as server, ExitStack() as stack:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        cinder.url = f"http://{address}:{server.server_address[1]}"
        service = admin.identity.create_service(name="cinderv3", type="volumev3")
        stack.callback(admin.identity.delete_service, service)
        url = f"{cinder.url}/v3/%(project_id)s"
        admin.identity.create_endpoint(service_id=service.id, interface="public", url=url, region_id=REGION)
        yield cinder
