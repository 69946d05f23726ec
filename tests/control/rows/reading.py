"""Reads files as the command does, up to the checked inputs."""

import json
from pathlib import Path

import pytest

from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.rows import check_rows

NAME_AND_ADDRESS = "name: {type: string, identity: true}, address: string"


def job_with(inputs, host="x", run="x"):
    box = f"{{driver: frr, host: '{host}'}}"
    steps = f"[{{run: '{run}'}}]"
    return load_job(f"version: 1\ninputs: {{{inputs}}}\nappliances: {{box: {box}}}\nsteps: {steps}")


def write(data, name="rows"):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return Path(name)


def read(job, each, **options):
    """Each row's inputs, by its name."""
    given = InputSources(each=write(each) if isinstance(each, str | bytes) else each, **options)
    common = given.read_inputs(job)
    return {row.name: row.inputs for row in check_rows(job, given.read_table(job).rows, common)}


def refusal(job, each, **options):
    with pytest.raises(Mistake) as caught:
        read(job, each, **options)
    return str(caught.value)


def listing(hostvars, **groups):
    """As `ansible-inventory --list` prints it."""
    groups = groups or {"ungrouped": {"hosts": list(hostvars)}}
    own = {host: variables for host, variables in hostvars.items() if variables}
    return json.dumps({"_meta": {"hostvars": own}, "all": {"children": list(groups)}, **groups}, indent=4)
