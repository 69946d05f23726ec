"""A fake of Auto Scaling's lifecycle actions, which moto lacks. It hands every other call on to moto."""

import json
import urllib.request
import uuid
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import botocore.validate

from tests.lab.serving import Serving

TRANSITIONS = {"join": "autoscaling:EC2_INSTANCE_LAUNCHING", "leave": "autoscaling:EC2_INSTANCE_TERMINATING"}
ERROR = "<ErrorResponse><Error><Code>{}</Code><Message>{}</Message></Error></ErrorResponse>"


class FakeHooks(Serving, ThreadingHTTPServer):
    def __init__(self, moto):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.moto = moto
        self.model = moto.client("autoscaling").meta.service_model
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.waiting, self.answers, self.heartbeats = {}, [], []
        self.refusal = None

    def fire(self, transition, group, instance, **more):
        """The notice of a lifecycle action that now waits for its answer."""
        token = str(uuid.uuid4())
        self.waiting[token] = (group, transition, instance)
        return {
            "Service": "AWS Auto Scaling",
            "Time": datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "AutoScalingGroupName": group,
            "LifecycleHookName": transition,
            "LifecycleTransition": TRANSITIONS[transition],
            "LifecycleActionToken": token,
            "EC2InstanceId": instance,
        } | more

    def act(self, action, given):
        botocore.validate.validate_parameters(given, self.model.operation_model(action).input_shape)
        token, instance = given["LifecycleActionToken"], given["InstanceId"]
        if self.refusal:
            return 403, ERROR.format(self.refusal, f"not for {token}")
        if self.waiting.get(token) != (given["AutoScalingGroupName"], given["LifecycleHookName"], instance):
            return 400, ERROR.format(
                "ValidationError", f"No active Lifecycle Action found with token {token}"
            )
        if action == "CompleteLifecycleAction":
            self.answers.append((self.waiting.pop(token)[1], instance, given["LifecycleActionResult"]))
        else:
            self.heartbeats.append(instance)
        return 200, f"<{action}Response><{action}Result/></{action}Response>"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        given = dict(parse_qsl(body.decode()))
        action, _ = given.pop("Action"), given.pop("Version")
        if "LifecycleAction" in action:
            status, text = self.server.act(action, given)
        else:
            request = urllib.request.Request(self.server.moto.url, body, dict(self.headers))
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
                status, text = response.status, response.read().decode()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def through_sns(notice):
    return {"Type": "Notification", "Message": json.dumps(notice)}


def through_eventbridge(notice):
    detail = {key: value for key, value in notice.items() if key not in ("Service", "Time")}
    return {"source": "aws.autoscaling", "time": notice["Time"], "detail": detail}
