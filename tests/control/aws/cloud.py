"""An account in moto, and the part of EC2 that moto lacks: an instance that runs its user-data."""

import base64
import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import botocore.loaders

from bootstrapper._shared.protocol.order import open_envelope, read_order
from tests.lab.command import PROGRAM
from tests.lab.moto import REGION
from tests.lab.waiting import wait_until

BUCKET = "workers"
# Each session would read the services' models again, which takes longer than most of these tests.
LOADER = botocore.loaders.create_loader()


def order_in(user_data):
    return read_order(*open_envelope(re.search(rb"<<'ORDER'\n(.*)ORDER\n", user_data, re.DOTALL)[1]))


class Cloud:
    def __init__(self, moto):
        self.moto = moto
        self.ec2, self.s3, self.secrets = map(moto.client, ("ec2", "s3", "secretsmanager"))
        self.s3.create_bucket(Bucket=BUCKET, CreateBucketConfiguration={"LocationConstraint": REGION})
        self.image = self.ec2.register_image(Name="bootstrapper-worker")["ImageId"]
        self.options = ["--on", "ec2", "--bucket", BUCKET]
        self._processes = []

    def live(self):
        states = [{"Name": "instance-state-name", "Values": ["pending", "running", "stopped"]}]
        found = self.ec2.describe_instances(Filters=states)["Reservations"]
        return [instance for each in found for instance in each["Instances"]]

    def launched_by(self, command):
        wait_until(lambda: command.poll() is not None or self.live(), 90, 0.3)
        assert command.poll() is None, command.communicate()
        return self.live()

    def objects(self):
        keys = [each["Key"] for each in self.s3.list_objects_v2(Bucket=BUCKET).get("Contents", [])]
        return {key: self.s3.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in keys}

    def user_data(self, instance):
        reply = self.ec2.describe_instance_attribute(InstanceId=instance["InstanceId"], Attribute="userData")
        return base64.b64decode(reply["UserData"]["Value"])

    def boot(self, instance, folder):
        """As a process that has none of the operator's environment, and cannot import an AWS library."""
        script = folder / "user-data"
        script.write_bytes(self.user_data(instance))
        (folder / "botocore.py").write_text("raise ImportError('the image has none')")
        process = subprocess.Popen(
            ["/bin/sh", script],
            env={"PATH": f"{PROGRAM.parent}:{os.defpath}", "PYTHONPATH": str(folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def clear(self):
        while self._processes:
            process = self._processes.pop()
            if process.poll() is None:
                # `timeout` leads a group of its own, with the worker in it.
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
                with suppress(OSError):
                    for child in children.read_text().split():
                        os.killpg(int(child), signal.SIGKILL)
                process.kill()
            process.wait()
            process.stdout.close()
        if live := self.live():
            self.ec2.terminate_instances(InstanceIds=[each["InstanceId"] for each in live])
        for key in self.objects():
            self.s3.delete_object(Bucket=BUCKET, Key=key)
