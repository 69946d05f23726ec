"""Clients for the operator's AWS account, whose every failure is one of ours and names its cause."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Mistake, Passing

T = TypeVar("T")

_CONNECT_SECONDS = 10
# Longer than SQS's longest poll.
_READ_SECONDS = 30
_THROTTLE_SECONDS = 120
_THROTTLED = ("Throttling", "ThrottlingException", "RequestThrottled", "RequestLimitExceeded", "SlowDown")


class Refused(Failure):
    """AWS has refused a request, with the error code `code`."""

    def __init__(self, kind: Kind, reason: str, code: str) -> None:
        super().__init__(kind, reason)
        self.code = code


class Throttled(Passing):
    """AWS has turned a request away unread, so it is safe to send again."""


class Account:
    """From the AWS_* variables and the files in ~/.aws. Raises Mistake if they are of no use."""

    def __init__(self, region: str | None = None, profile: str | None = None) -> None:
        try:
            import boto3
        except ImportError:
            raise Mistake('AWS needs its library: pip install "bootstrapper[aws]"') from None
        with _reading_settings():
            # The AWS command reads AWS_REGION, and boto3 does not.
            region = region or os.environ.get("AWS_REGION") or None
            self._session = boto3.Session(region_name=region, profile_name=profile)
            self.region: str = self._session.region_name
        if not self.region:
            raise Mistake("no AWS region is set; set AWS_REGION, or give the profile one")
        self._clients: dict[str, Any] = {}
        # A client may be shared by threads, and the session that makes it may not.
        self._session_lock = threading.Lock()

    def client(self, service: str) -> Any:
        """Call it within `attempting`. It tries each call three times."""
        if service not in self._clients:
            from botocore.config import Config

            config = Config(
                connect_timeout=_CONNECT_SECONDS,
                read_timeout=_READ_SECONDS,
                retries={"mode": "standard"},
                # In the older regions, boto3 would sign URLs in a way that newer buckets refuse.
                signature_version="s3v4" if service == "s3" else None,
                # Otherwise a signed URL names S3's global host, which does not serve every region.
                s3={"addressing_style": "path"},
            )
            with self._session_lock, _reading_settings():
                self._clients[service] = self._session.client(service, config=config)
        return self._clients[service]


aws_client = cache(Account)


def tags_of(instance: dict[str, Any]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in instance.get("Tags", [])}


@contextmanager
def attempting(purpose: str, kind: Kind = Kind.LAUNCH_FAILED) -> Iterator[None]:
    """Turn the library's errors into "cannot PURPOSE: why": Passing, Refused, or a plain Failure."""
    from botocore import exceptions, parsers

    try:
        yield
    except exceptions.ClientError as error:
        details = error.response.get("Error", {})
        code = str(details.get("Code"))
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") or 0
        reason = f"cannot {purpose}: {code}: {details.get('Message') or 'no reason given'}"
        if code in _THROTTLED or status == 429:
            raise Throttled(kind, reason) from None
        if status >= 500:
            raise Passing(kind, reason) from None
        raise Refused(kind, reason, code) from None
    except exceptions.SSLError as error:
        raise Failure(kind, f"cannot {purpose}: {error}") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise Passing(kind, f"cannot {purpose}: {error}") from None
    except exceptions.NoCredentialsError:
        advice = "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        raise Failure(kind, f"cannot {purpose}: there are no AWS credentials; {advice}") from None
    except (exceptions.ParamValidationError, UnicodeError):
        # Its text quotes the value, which may be a secret.
        raise Failure(kind, f"cannot {purpose}: a name or value is not one that AWS takes") from None
    except parsers.ResponseParserError:
        raise Passing(kind, f"cannot {purpose}: the answer is not from AWS") from None
    except exceptions.BotoCoreError as error:
        raise Failure(kind, f"cannot {purpose}: {error}") from None


def patiently(purpose: str, call: Callable[[], T], kind: Kind = Kind.LAUNCH_FAILED) -> T:
    """As `attempting`, for a call that a run cannot go on without. It waits out throttling."""

    def attempt() -> T:
        with attempting(purpose, kind):
            return call()

    deadline = Deadline.after(_THROTTLE_SECONDS)
    return deadline.retry(attempt, when=lambda error: isinstance(error, Throttled), longest_pause=10)


@contextmanager
def _reading_settings() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError, ValueError, OSError) as error:
        raise Mistake(f"no usable AWS settings: {error}") from None
