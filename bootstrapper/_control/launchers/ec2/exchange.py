"""The exchange for `--on ec2`. All of it goes through S3, so no route leads back to us.

The worker has three signed URLs and no other credential: to read the handover, to write the signals
that are not known to be stored, and to read the count of those that are.
"""

import base64
import hmac
from contextlib import closing
from functools import partial

import msgspec
from cryptography.fernet import Fernet, InvalidToken

from bootstrapper._control.clouds.aws import Account, Refused, attempting, patiently
from bootstrapper._control.launchers.base import seconds_left
from bootstrapper._control.launchers.ec2.instances import token_of
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS, Address, Handover, Work, seal_in
from bootstrapper._shared.protocol.signals import MAX_SIGNAL
from bootstrapper._shared.secrets.store import unavailable

# An attempt's objects. The worker writes the second, and reads the others.
HANDOVER, SIGNALS, RECEIPT = "handover", "signals", "receipt"
_LONGEST_SIGNATURE = 7 * 24 * 3600


class BucketExchange:
    def __init__(self, account: Account, bucket: str) -> None:
        self._account = account
        self._bucket = bucket
        self._is_opener = False
        self._is_empty = False
        self._acknowledged = 0

    def open(self, attempt: Attempt, handover: Handover, work: Work) -> tuple[Address, Address, None]:
        """The work always goes with the handover: user-data has 16 KiB, and a signed URL can take 2."""
        seconds = seconds_left(attempt) + WATCHDOG_SECONDS
        if seconds > _LONGEST_SIGNATURE:
            raise Failure(Kind.LAUNCH_FAILED, "on ec2, a job's timeout must be under 7 days")
        try:
            # It is there from the start, since S3 answers 403 for what is missing as for what is forbidden.
            self._put(attempt, SIGNALS, b"[]")
        except Refused:
            self._is_empty = True  # Deleting would be refused too, and the run could never be closed.
            raise
        self._put(attempt, RECEIPT, b"0")
        with_work = msgspec.structs.replace(handover, work=work)
        self._put(attempt, HANDOVER, Fernet(_key(attempt)).encrypt(msgspec.json.encode(with_work)))
        self._is_opener = True
        receipt = self._signed_url(attempt, RECEIPT, seconds)
        signal_to = Address("s3", self._signed_url(attempt, SIGNALS, seconds), {"receipt": receipt})
        fetch_from = Address("s3", self._signed_url(attempt, HANDOVER, seconds), {"key": _key(attempt)})
        return signal_to, fetch_from, None

    def signals(self, attempt: Attempt) -> tuple[str, ...]:
        try:
            return msgspec.json.decode(self._get(attempt, SIGNALS), type=tuple[str, ...])
        except (msgspec.DecodeError, UnicodeError):
            return ()  # The worker writes them again.
        except Refused:
            if self._is_opener:
                raise
            return ()  # The launcher may have died before it opened the exchange.

    def seal(self, attempt: Attempt) -> bytes:
        try:
            data = Fernet(_key(attempt)).decrypt(self._get(attempt, HANDOVER))
        except InvalidToken:
            raise unavailable("the run's handover in S3 is damaged") from None
        return seal_in(data)

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        self._write_receipt(attempt, count, str(count))

    def refuse(self, attempt: Attempt, count: int) -> None:
        self._write_receipt(attempt, count, f"{count} refused")

    def _write_receipt(self, attempt: Attempt, count: int, text: str) -> None:
        """Only the process that opened the exchange does, so an abandoned worker takes no further step."""
        if self._is_opener and count > self._acknowledged:
            self._put(attempt, RECEIPT, text.encode())
            self._acknowledged = count

    def close(self, attempt: Attempt) -> None:
        self._is_opener = False
        if self._is_empty:
            return
        try:
            with attempting(f"delete the run's objects in bucket {self._bucket}"):
                for name in (HANDOVER, RECEIPT, SIGNALS):
                    self._account.client("s3").delete_object(**self._object(attempt, name))
        except Refused as refusal:
            if refusal.code != "NoSuchBucket":
                raise

    def _put(self, attempt: Attempt, name: str, data: bytes) -> None:
        put = partial(self._account.client("s3").put_object, **self._object(attempt, name), Body=data)
        patiently(f"write to bucket {self._bucket}", put)

    def _get(self, attempt: Attempt, name: str) -> bytes:
        """No more than a signal may have, since a signed URL takes an object of any size."""

        def get() -> bytes:
            reply = self._account.client("s3").get_object(**self._object(attempt, name))
            with closing(reply["Body"]) as body:
                return bytes(body.read(MAX_SIGNAL))

        return patiently(f"read the run's {name} in bucket {self._bucket}", get)

    def _signed_url(self, attempt: Attempt, name: str, seconds: int) -> str:
        """For one object and one verb. It holds a signature, and not the key that made it."""
        verb = "put_object" if name == SIGNALS else "get_object"
        with attempting("sign a URL for the worker"):
            s3 = self._account.client("s3")
            return str(s3.generate_presigned_url(verb, self._object(attempt, name), ExpiresIn=seconds))

    def _object(self, attempt: Attempt, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"bootstrapper/{token_of(attempt)}/{name}"}


def _key(attempt: Attempt) -> str:
    """Keeps the handover from the bucket's other readers, and from its old versions.

    It comes from the record, so that a reaper can still store a captured secret. Nothing publishes
    `public_key`: it is in the ledger alone, and an Ed25519 signature does not give it away.
    """
    return base64.urlsafe_b64encode(hmac.digest(attempt.public_key, b"handover", "sha256")).decode()
