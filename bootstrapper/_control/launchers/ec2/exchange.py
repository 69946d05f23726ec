"""The exchange for `--on ec2`. All of it goes through S3, so no route leads back to us.

The worker has three signed URLs and no other credential: to read the handover, to write the signals
that are not known to be stored, and to read the count of those that are.
"""

import base64
import hmac

import msgspec
from cryptography.fernet import Fernet, InvalidToken

from bootstrapper._control.clouds.aws import Account, Refused
from bootstrapper._control.launchers.base import seconds_left
from bootstrapper._control.launchers.ec2.mailbox import HANDOVER, RECEIPT, SIGNALS, Mailbox
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS, Address, Handover, Work
from bootstrapper._shared.secrets.store import unavailable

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
        mailbox = self._mailbox(attempt)
        try:
            # It is there from the start, since S3 answers 403 for what is missing as for what is forbidden.
            mailbox.put(SIGNALS, b"[]")
        except Refused:
            self._is_empty = True  # Deleting would be refused too, and the run could never be closed.
            raise
        mailbox.put(RECEIPT, b"0")
        with_work = msgspec.structs.replace(handover, work=work)
        mailbox.put(HANDOVER, Fernet(_key(attempt)).encrypt(msgspec.json.encode(with_work)))
        self._is_opener = True
        signal_to = Address("s3", mailbox.url(SIGNALS, seconds), {"receipt": mailbox.url(RECEIPT, seconds)})
        fetch_from = Address("s3", mailbox.url(HANDOVER, seconds), {"key": _key(attempt)})
        return signal_to, fetch_from, None

    def signals(self, attempt: Attempt) -> tuple[str, ...]:
        try:
            return msgspec.json.decode(self._mailbox(attempt).get(SIGNALS), type=tuple[str, ...])
        except (msgspec.DecodeError, UnicodeError):
            return ()  # The worker writes them again.
        except Refused:
            if self._is_opener:
                raise
            return ()  # The launcher may have died before it opened the exchange.

    def handover(self, attempt: Attempt) -> Handover:
        try:
            data = Fernet(_key(attempt)).decrypt(self._mailbox(attempt).get(HANDOVER))
        except InvalidToken:
            raise unavailable("the run's handover in S3 is damaged") from None
        return msgspec.json.decode(data, type=Handover)

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        """Only the process that opened the exchange does, so an abandoned worker takes no further step."""
        if self._is_opener and count > self._acknowledged:
            self._mailbox(attempt).put(RECEIPT, str(count).encode())
            self._acknowledged = count

    def close(self, attempt: Attempt) -> None:
        self._is_opener = False
        if not self._is_empty:
            self._mailbox(attempt).delete()

    def _mailbox(self, attempt: Attempt) -> Mailbox:
        return Mailbox(self._account, self._bucket, attempt)


def _key(attempt: Attempt) -> str:
    """Keeps the handover from the bucket's other readers, and from its old versions.

    It comes from the record, so that a reaper can still store a captured secret. Nothing publishes
    `public_key`: it is in the ledger alone, and an Ed25519 signature does not give it away.
    """
    return base64.urlsafe_b64encode(hmac.digest(attempt.public_key, b"handover", "sha256")).decode()
