"""An attempt's three objects in S3, which its worker reaches by signed URLs."""

from contextlib import closing

from bootstrapper._control.clouds.aws import Account, Refused, attempting
from bootstrapper._control.launchers.ec2.instances import token_of
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.signals import MAX_SIGNAL

# The worker writes the second, and reads the others.
HANDOVER, SIGNALS, RECEIPT = "handover", "signals", "receipt"


class Mailbox:
    def __init__(self, account: Account, bucket: str, attempt: Attempt) -> None:
        self._s3 = account.client("s3")
        self._bucket = bucket
        self._folder = f"bootstrapper/{token_of(attempt)}"

    def put(self, name: str, data: bytes) -> None:
        with attempting(f"write to bucket {self._bucket}"):
            self._s3.put_object(**self._object(name), Body=data)

    def get(self, name: str) -> bytes:
        """No more than a signal may have, since a signed URL takes an object of any size."""
        with attempting(f"read the run's {name} in bucket {self._bucket}"):
            reply = self._s3.get_object(**self._object(name))
            with closing(reply["Body"]) as body:
                return bytes(body.read(MAX_SIGNAL))

    def url(self, name: str, seconds: int) -> str:
        """For one object and one verb. It holds a signature, and not the key that made it."""
        verb = "put_object" if name == SIGNALS else "get_object"
        with attempting("sign a URL for the worker"):
            return str(self._s3.generate_presigned_url(verb, self._object(name), ExpiresIn=seconds))

    def delete(self) -> None:
        try:
            with attempting(f"delete the run's objects in bucket {self._bucket}"):
                for name in (HANDOVER, RECEIPT, SIGNALS):
                    self._s3.delete_object(**self._object(name))
        except Refused as refusal:
            if refusal.code != "NoSuchBucket":
                raise

    def _object(self, name: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": f"{self._folder}/{name}"}
