"""moto's server, a fake of AWS, on loopback."""

import os
import re
import subprocess

import boto3
import botocore.session

from tests.lab import parts
from tests.lab.waiting import wait_until

REGION = "eu-west-1"


class MotoServer:
    """Start it once for a module. `environment` and `client` reach it, and nothing else."""

    def __init__(self, folder, host="127.0.0.1"):
        """Another `host` is for a network namespace of the test's own."""
        self.host = host
        self.program = parts.tool("moto", "moto_server")
        self.log = folder / "moto.log"
        self._clients = {}

    def __enter__(self):
        with self.log.open("w") as output:
            self.process = subprocess.Popen(
                [self.program, "--host", self.host, "--port", "0"],
                env={"AWS_EC2_METADATA_DISABLED": "true", "MOTO_EC2_LOAD_DEFAULT_AMIS": "false"},
                stdout=output,
                stderr=output,
            )
        try:
            self.url = wait_until(lambda: re.search(r"(http://[\d.]+:\d+)\s", self.log.read_text()), 90)[1]
        except BaseException:
            self.__exit__()
            raise
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "the-operators-secret-key",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "BOTO_CONFIG": os.devnull,
            "NO_PROXY": self.host,
            "no_proxy": self.host,
        }
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def point(self, environment):
        """Change a command's environment, and drop the AWS settings of whoever runs the tests."""
        for name in [name for name in environment if name.startswith("AWS_")]:
            del environment[name]
        environment.update(self.environment)

    def point_this_process(self, monkeypatch):
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in self.environment.items():
            monkeypatch.setenv(name, value)

    def client(self, service):
        """A test's own path to the state."""
        if service not in self._clients:
            no_files = (None, None, os.devnull, None)
            settings = {"profile": (None,) * 4, "config_file": no_files, "credentials_file": no_files}
            session = boto3.Session("testing", "testing", botocore_session=botocore.session.Session(settings))
            config = botocore.config.Config(proxies={}, defaults_mode="legacy")
            self._clients[service] = session.client(service, REGION, endpoint_url=self.url, config=config)
        return self._clients[service]
