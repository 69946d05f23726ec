"""Has whatever a job uses as a password redacted, from the moment that it can be known."""

from contextlib import suppress

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.passwords import passwords_of
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.rendering.render import Scope, is_template, uses_in


def conceal_passwords(job: Job, scope: Scope, redactor: Redactor, *, only_captured: bool = False) -> None:
    for key, written, step in passwords_of(job):
        # A vendor's well-known word, such as admin, is also in every prompt.
        if key == "factory_password" and not is_template(written) and written.isalpha():
            continue
        for_each = step.for_each if step else None
        with suppress(Failure):  # It needs a capture that is yet to be made, or its step will say why not.
            if only_captured and not any(use.root == "captured" for use in uses_in([written, for_each])):
                continue
            for each in [scope] if for_each is None else scope.each(for_each):
                password = each.value(written)
                if isinstance(password, dict):
                    password = password.get("password")
                if password and str(password) not in redactor.names:
                    redactor.add_secret(str(password))
