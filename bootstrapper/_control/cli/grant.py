"""`bootstrapper grant`: the credential for Bootstrapper::PortableJob."""

import secrets
import time
from pathlib import Path

import click
from msgspec.structs import replace

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.launcher_options import cloud_option
from bootstrapper._control.cli.options import inputs_option, job_argument, parse_assignments
from bootstrapper._control.clouds.openstack import KEY_MANAGER, openstack_client
from bootstrapper._control.launchers.openstack.credentials import create_reader
from bootstrapper._control.runs.config import chosen_cloud
from bootstrapper._control.runs.request import JobSource
from bootstrapper._control.stores.barbican import Barbican, id_of
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import secret_refs
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.portable import check_portable
from bootstrapper._shared.job.values import Action, to_duration
from bootstrapper._shared.job.yaml_loader import in_file
from bootstrapper._shared.protocol.portable import Grant, encode_grant
from bootstrapper._shared.secrets.keyring import Keyring


@click.command(
    epilog="""\b
Example:
  openstack stack create -e portable.env.yaml -t stack.yaml \\
      --parameter-file credential=<(bootstrapper grant edge.yaml) edge"""
)
@job_argument
@inputs_option
@click.option("--expires", default="1h", show_default=True, metavar="DURATION", help="How long it lasts.")
@click.option(
    "--secret", "replacements", multiple=True, metavar="NAME=REFERENCE", help="Replaces the job's reference."
)
@cloud_option
def grant(
    job: Path, assignments: tuple[str, ...], expires: str, replacements: tuple[str, ...], cloud: str | None
) -> None:
    """Print a credential for Bootstrapper::PortableJob.

    It reads JOB's Barbican secrets and nothing else, until it expires.
    Give only the inputs that the references use. A secret that has `generate` is made.
    """
    until = time.time() + to_duration(expires)
    model = JobSource.read(job, (), stores_inputs=True).job
    given = parse_assignments(assignments)
    with in_file(job):
        check_portable(model)
        needed = {*given, *secret_refs.inputs_used(model)}
        declared = {name: each for name, each in model.inputs.items() if name in needed}
        resolved = secret_refs.resolve(model, convert_inputs(replace(model, inputs=declared), given))
        granted = resolved | parse_assignments(replacements)
        for name, reference in granted.items():
            if name not in resolved:
                raise unknown("secret", name, resolved)
            if secret_refs.split(reference)[0] != "barbican":
                raise Mistake(f"secret '{name}' is not in Barbican; give --secret {name}=barbican:NAME", name)
    connection = openstack_client(chosen_cloud(cloud))
    barbican = Barbican(connection)
    payloads = {}
    exact = []
    for name, secret in model.secrets.items():
        Keyring(granted, lambda _: barbican).fetch(name, secret, Action.CREATE)
        found = barbican.find(secret_refs.split(granted[name])[1]) or {}
        url = f"{connection.public_url(KEY_MANAGER)}/v1/secrets/{id_of(found)}/payload"
        content_type = found["content_types"]["default"]
        payloads[str(name)] = (resolved[name], url, content_type)
        if barbican.is_exact(found, barbican.payload(id_of(found), content_type) or b""):
            exact.append(str(name))
    options = connection.trust()
    if payloads:
        label = f"bootstrapper-grant-{secrets.token_hex(6)}"
        options |= create_reader(connection, label, [url for _, url, _ in payloads.values()], until)
        terminal.progress(f"made the application credential {label}, for {expires}")
    terminal.say(encode_grant(Grant(options, payloads, exact)))
