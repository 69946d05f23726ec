import re
from pathlib import Path

import botocore.session
from botocore import xform_name

import bootstrapper
from tests.control.aws.cloud import LOADER
from tests.control.aws.wire import ALLOWED

PACKAGE = Path(bootstrapper.__file__).parent


def test_the_documented_policy_has_exactly_the_calls_that_the_code_makes():
    session = botocore.session.Session()
    session.register_component("data_loader", LOADER)
    called = set()
    for file in (PACKAGE / "_control").rglob("*.py"):
        if file.parent.name in ("watch", "heat", "image"):  # Their calls are not under this policy.
            continue
        source = file.read_text()
        words = set(re.findall(r'[."](\w+)[("]', source))
        for service in set(re.findall(r'\.client\("(\w+)"\)', source)):
            operations = session.get_service_model(service).operation_names
            called |= {f"{service}:{name}" for name in operations if xform_name(name) in words}
    # IAM asks for this one when a launch has tags.
    assert called | {"ec2:CreateTags"} == ALLOWED
