"""`--on ec2`. Every run imports this module, so it imports the rest only when they are needed."""

import os
import re
from collections.abc import Iterator
from functools import partial

import msgspec

from bootstrapper._control.launchers import base
from bootstrapper._shared.errors import Mistake

DEFAULT_IMAGE = "bootstrapper-worker"
DEFAULT_TYPE = "t3.micro"


class Ec2(base.LauncherKind, frozen=True):
    image: str | None = None
    flavor: str | None = None
    network: tuple[str, ...] = ()
    bucket: str | None = None
    security_group: tuple[str, ...] = ()

    def settings(self) -> base.Settings:
        from bootstrapper._control.clouds.aws import aws_client
        from bootstrapper._control.launchers.ec2.placement import InstancePlacement, find_image

        if self.bucket is None:
            raise Mistake("'--on ec2' needs --bucket, an S3 bucket through which the worker signals")
        if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", self.bucket):
            raise Mistake(f"--bucket takes the name of an S3 bucket, not {self.bucket!r}")
        if len(self.network) > 1:
            raise Mistake("a worker on ec2 has one --network")
        _check_ids("--network", "subnet", self.network)
        _check_ids("--security-group", "sg", self.security_group)
        account = aws_client(None, None)
        placement = InstancePlacement(
            region=account.region,
            bucket=self.bucket,
            image=self.image or DEFAULT_IMAGE,
            instance_type=self.flavor or DEFAULT_TYPE,
            subnet=next(iter(self.network), None),
            security_groups=self.security_group,
            profile=_profile_in_use(),
        )
        # It also tries the credentials, without which a recorded run could not be reaped.
        find_image(account, placement.image)
        return {"ec2": msgspec.json.encode(placement).decode()}

    @staticmethod
    def store_settings(settings: base.Settings) -> base.Settings:
        """A rerun or a reaper goes where the run went, whatever its own environment says."""
        from bootstrapper._control.launchers.ec2.placement import InstancePlacement

        placement = InstancePlacement.stored_in(settings)
        return {**settings, "aws_region": placement.region, "aws_profile": placement.profile or ""}

    @staticmethod
    def build(settings: base.Settings, accept: base.Accept) -> tuple[base.Launcher, base.Exchange]:
        from bootstrapper._control.clouds.aws import aws_client
        from bootstrapper._control.launchers.ec2.exchange import BucketExchange
        from bootstrapper._control.launchers.ec2.launcher import Ec2Launcher
        from bootstrapper._control.launchers.ec2.placement import InstancePlacement

        placement = InstancePlacement.stored_in(settings)
        account = aws_client(placement.region, placement.profile)
        exchange = BucketExchange(account, placement.bucket)
        return Ec2Launcher(account, placement, exchange), exchange

    @staticmethod
    def sweep(cloud: str | None, all_projects: bool) -> Iterator[base.ExpiredWorker]:
        from bootstrapper._control.clouds.aws import aws_client
        from bootstrapper._control.launchers.ec2 import instances

        account = aws_client(None, None)
        for instance in instances.workers(account):
            if instance.is_expired and not instance.is_terminating:
                yield instance.worker, partial(instances.terminate, account, instance.id)


def _check_ids(option: str, prefix: str, ids: tuple[str, ...]) -> None:
    for text in ids:
        if not re.fullmatch(f"{prefix}-[0-9a-f]+", text):
            raise Mistake(f"on ec2, {option} takes an id such as {prefix}-0a1b2c3d, not {text!r}")


def _profile_in_use() -> str | None:
    """Keys in the environment come before AWS_PROFILE, but not before a profile that is asked for."""
    if os.environ.get("AWS_ACCESS_KEY_ID"):
        return None
    return os.environ.get("AWS_PROFILE") or None
