import botocore.handlers
import botocore.retries.standard
import botocore.session
import pytest

from bootstrapper._control.cli.commands import invoke
from bootstrapper._control.clouds.aws import aws_client
from tests.control.aws.cloud import LOADER, Cloud
from tests.control.aws.wire import Wire
from tests.lab.command import Outcome
from tests.lab.moto import MotoServer


@pytest.fixture(scope="package")
def account(tmp_path_factory):
    with MotoServer(tmp_path_factory.mktemp("moto")) as moto:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(botocore.session, "create_loader", lambda *_: LOADER)
            cloud = Cloud(moto)
        yield cloud


@pytest.fixture
def cloud(account):
    yield account
    account.clear()


@pytest.fixture(scope="package")
def tap(account):
    """The product keeps its clients from one test to the next, since each takes a while to make."""
    aws_client.cache_clear()
    yield Wire(account.moto.url)
    aws_client.cache_clear()


@pytest.fixture
def wire(account, tap, monkeypatch, tmp_path):
    """Points the product, in this process, at moto."""
    tap.reset()
    account.moto.point_this_process(monkeypatch)
    monkeypatch.setenv("BOOTSTRAPPER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(botocore.session, "create_loader", lambda *_: LOADER)
    monkeypatch.setattr(
        botocore.handlers, "BUILTIN_HANDLERS", botocore.handlers.BUILTIN_HANDLERS + tap.handlers
    )
    monkeypatch.setattr(botocore.retries.standard.ExponentialBackoff, "delay_amount", lambda *_: 0)
    return tap


@pytest.fixture
def set_aws(wire, monkeypatch):
    """Sets a variable, or with None unsets it, for clients that are made anew."""

    def change(name, value):
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
        aws_client.cache_clear()

    yield change
    aws_client.cache_clear()


@pytest.fixture
def call(wire, capsys):
    """The command, in this process."""

    def command(*arguments):
        code = invoke([*map(str, arguments), "--json"])
        return Outcome(code, *capsys.readouterr())

    return command
