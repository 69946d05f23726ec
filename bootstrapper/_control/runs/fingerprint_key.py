"""The operator's key for fingerprints. It is kept apart from the ledger, which people copy and share."""

import logging
import secrets

from bootstrapper._control.stores.file import Files
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.paths import config_folder
from bootstrapper._shared.protocol.fingerprints import derive_key

log = logging.getLogger(__name__)

_FILE = "fingerprint.key"


def key_for(run: str) -> bytes:
    """Empty if none can be kept. The run goes on, since only a rerun needs it."""
    folder = config_folder()
    files = Files(folder)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        key = files.read(_FILE) or files.create(_FILE, secrets.token_hex(32))
    except (OSError, Failure) as error:
        log.info("cannot keep %s, so a rerun will not see a changed secret: %s", folder / _FILE, error)
        return b""
    return derive_key(key.encode(), run)
