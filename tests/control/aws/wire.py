"""Watches the calls that the product makes in this process, and stands in for AWS where moto never fails."""

import io
import json
import re
from pathlib import Path

from botocore.awsrequest import AWSResponse

PAGE = (Path(__file__).parents[3] / "docs/guides/aws.md").read_text()
POLICY = json.loads(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])["Statement"]
ALLOWED = {action for statement in POLICY for action in statement["Action"]}


class Wire:
    def __init__(self, url):
        self.url = url
        self.handlers = [
            ("provide-client-params", self._check),
            ("before-send", self._send),
            ("after-call", self._reply),
        ]

    def reset(self):
        self.calls = []
        self.sent = []
        self.faults = {}
        # Each is given the operation's reply, and may change it.
        self.after = {}

    def of(self, operation):
        return [params for name, params in self.calls if name == operation]

    def fail(self, operation, status, code, times=99):
        self.faults[operation] = [(status, code)] * times

    def _check(self, params, model, **_):
        assert f"{model.service_model.service_name}:{model.name}" in ALLOWED
        check_shape(params, model.input_shape)
        self.calls.append((model.name, dict(params)))

    def _send(self, request, event_name, **_):
        assert request.url.startswith(self.url)
        _, service, operation = event_name.split(".")
        self.sent.append((operation, request))
        if not self.faults.get(operation):
            return None
        status, code = self.faults[operation].pop()
        error = f"<Error><Code>{code}</Code><Message>as the test wishes</Message></Error>"
        body = {"s3": error, "ec2": f"<Response><Errors>{error}</Errors></Response>"}
        return AWSResponse(
            request.url, status, {}, _Body(body.get(service, json.dumps({"__type": code})).encode())
        )

    def _reply(self, parsed, model, **_):
        if model.name in self.after:
            self.after[model.name](parsed)


class _Body(io.BytesIO):
    def stream(self):
        yield self.getvalue()


def check_shape(value, shape):
    """botocore checks names, types and minimums. Its model also has these, which only AWS would check."""
    if shape.type_name == "structure":
        for name, member in value.items():
            check_shape(member, shape.members[name])
    elif shape.type_name == "list":
        for member in value:
            check_shape(member, shape.member)
    elif shape.type_name == "string":
        assert not shape.enum or value in shape.enum
        assert len(value) <= shape.metadata.get("max", len(value))
        assert "pattern" not in shape.metadata or re.search(shape.metadata["pattern"], value)
