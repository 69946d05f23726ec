"""An event as one line for a person, on the operator's terminal and the worker's console alike."""

from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.events import Event, StepName


def format_event(event: Event) -> str:
    """Empty for an event that is not worth a line."""
    match event:
        case events.Planned(steps=steps):
            count = f"{len(steps)} step{'' if len(steps) == 1 else 's'} to take"
            return count if event.row else f"the worker is up, with {count}"
        case events.Note(text=text):
            return text
        case events.HostKeySeen(address=address, fingerprint=fingerprint):
            return f"host key of {address}: {fingerprint}"
        case events.BackedUp(appliance=appliance, file=file, lines=lines):
            return f"{appliance}: backup of {lines:,} line{'' if lines == 1 else 's'} in {file}"
        case events.StepStarted(step=step):
            return f"{_title(step)} ..."
        case events.StepEnded(step=step, status=status, note=note, seconds=seconds):
            detail = note or f"{seconds:.1f} s"
            return f"{_title(step)}: {status.replace('_', ' ')} ({detail})"
        case events.SecretCaptured(name=name):
            return f"secret '{name}' is captured"
        case events.SecretRotated(name=name):
            return f"secret '{name}' is rotated"
        case events.Finished(error=error, reason=reason) | events.RowEnded(error=error, reason=reason):
            return f"{error}: {reason}" if error else "all steps are taken"
    return ""


def format_diagnostic(event: events.Diagnostic) -> str:
    return " ".join(filter(None, ("worker", event.row_name, event.text)))


def format_transfer(event: events.Transferred) -> str:
    amount = f"{event.count / 1e6:.1f} MB"
    if event.total:
        amount = (
            f"{event.count / 1e6:.1f} of {event.total / 1e6:.1f} MB ({100 * event.count // event.total}%)"
        )
    rate = event.count / 1e6 / max(event.seconds, 0.001)
    # The figures come first, since a narrow terminal cuts the line's end.
    return f"{amount}, {rate:.{1 if rate >= 1 else 2}f} MB/s, {event.what}"


def _title(step: StepName) -> str:
    return f"{step.appliance}: {step.name}"
