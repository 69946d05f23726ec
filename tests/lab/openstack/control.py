"""What a test inside the lab can do to it, beyond the cloud's own APIs.

A service is one of `services.NAMES`. A project is keystone, barbican, glance, placement, neutron,
nova, heat or zaqar.
"""

import os
import signal
import subprocess
from contextlib import contextmanager

from tests.lab.openstack import builder, configuration, databases, layout, services


def kill(*names):
    """Kill every process of these services with SIGKILL. Their ports then refuse connections."""
    for name in names:
        services.end(name)


def start(*names):
    """Start those that are not running, and wait until all answer."""
    for name in names:
        services.launch(name)
    services.wait_for(*names)


def restart(*names):
    """Kill and start, which loads changed code and configuration."""
    kill(*names)
    start(*names)


def pause(*names):
    """Freeze these services. Requests hang, and are served after `resume`."""
    for name in names:
        services.send(name, signal.SIGSTOP)


def resume(*names):
    for name in names:
        services.send(name, signal.SIGCONT)


@contextmanager
def stopped(*names):
    kill(*names)
    try:
        yield
    finally:
        start(*names)


@contextmanager
def paused(*names):
    pause(*names)
    try:
        yield
    finally:
        resume(*names)


def connect(user="demo"):
    """An openstacksdk connection as `demo` or `admin`, whatever the environment says."""
    import openstack

    settings = {name[3:].lower(): value for name, value in layout.credentials(user).items()}
    return openstack.connect(load_envvars=False, load_yaml_config=False, **settings)


def upload_salt_image():
    """Build the image with salt-ssh if need be, put it into Glance, and return its name there."""
    name = "bootstrapper-salt"
    subprocess.run(["bootstrapper", "image", "upload", builder.salt_image(), "--name", name], check=True)
    return name


def dump_database(project):
    """All of a project's tables as SQL, one row a line. Quotes and backslashes in values are escaped."""
    return databases.dump(project)


def sql(statement):
    """The rows of a statement, as tab-separated lines. Name tables in full: `heat.resource_data`."""
    return databases.sql(statement)


def log(name):
    return services.log_path(name).read_text(errors="replace")


def kill_guest(server_id):
    """End a running process guest behind Nova's back, as a crash would. Nova then shows it as SHUTOFF."""
    os.killpg(int((layout.GUESTS / server_id / "pid").read_text()), signal.SIGKILL)


def configure(project, section, **options):
    """Set options in a project's configuration file. Its services read them at their next start."""
    configuration.change(project, {section: options})


def set_token_lifetime(seconds=3600):
    """Tokens that were issued before keep their own expiry."""
    configure("keystone", "token", expiration=seconds)
    restart("keystone")
