"""Performs and previews a `put`."""

from dataclasses import replace
from functools import partial

from bootstrapper._shared.drivers.api import Reply
from bootstrapper._shared.drivers.command_line.put import Put, declared_file
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.command_line.login import LoginDialog
from bootstrapper._worker.sessions.command_line.modes import ModeHandler
from bootstrapper._worker.sessions.link import NETWORK, Upload
from bootstrapper._worker.transports.base import Endpoint
from bootstrapper._worker.transports.upload_source import StoredFile, UploadSource


def upload(modes: ModeHandler, put: Put, context: OperationContext) -> Reply:
    file, what = _upload_of(modes, put)
    if context.progress and file.source.data is None:
        file = replace(file, progress=partial(context.progress, put.path))
    modes.link.appliance.session_log.add(f"[put {what} at {put.path}]")
    try:
        changed = NETWORK.get().upload(_endpoint(modes), file, context.deadline)
    except Failure as failure:
        if context.is_resumed:
            failure.reason += "; an earlier try may have changed the file"
        raise
    if context.is_resumed and not changed:
        return Reply()  # The earlier try may have put it there.
    if changed is False:
        context.effect.note = "the file is there already"
    return Reply(changed=changed)


def preview(modes: ModeHandler, put: Put, context: OperationContext) -> list[str] | None:
    file, _ = _upload_of(modes, put)
    return NETWORK.get().preview_upload(_endpoint(modes), file, context.deadline)


def _upload_of(modes: ModeHandler, put: Put) -> tuple[Upload, str]:
    """The upload, and what the session's log calls its source."""
    source: UploadSource
    if put.url is not None:
        # Imported only then, since it would slow the start of every other run.
        from bootstrapper._worker.transports.download import Download

        source = download = Download(put.url, put.digest())
        what = f"the file from {download.host} with the SHA-256 {source.sha256}"
    elif put.file is not None:
        source = StoredFile(declared_file(put.file, modes.link.appliance.files), put.file)
        what = f"the {source.size:,} bytes of {put.file}"
    else:
        source = StoredFile.holding(put.data())
        what = f"{source.size:,} bytes"
    keeps = 0 if put.mode else put.keeps
    return Upload(
        put.path, source, int(put.mode or "0600", 8), keeps, protocol=modes.spec.put or "sftp"
    ), what


def _endpoint(modes: ModeHandler) -> Endpoint:
    login = LoginDialog(modes.spec, replace(modes.link, password=modes.password))
    return replace(modes.link.endpoint(login.challenge), password=modes.password)
