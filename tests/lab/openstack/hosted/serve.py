"""Runs the service that is named on the command line, and makes `NAME.ready` once it takes requests."""

import functools
import gc
import importlib
import sys
import time

from tests.lab.openstack.hosted.apis import serve_api
from tests.lab.openstack.layout import ETC, RUN

# Module, RPC topic, and the services that must be up first. Without them, it backs off or gives up.
DAEMONS = {
    "heat-engine": ("heat.cmd.engine", "engine", ["rabbitmq"]),
    "nova-conductor": ("nova.cmd.conductor", "conductor", ["rabbitmq", "keystone", "placement"]),
    "nova-scheduler": ("nova.cmd.scheduler", "scheduler", ["rabbitmq", "keystone", "placement"]),
    "nova-compute": ("nova.cmd.compute", "compute", ["nova-conductor"]),
    "nova-libvirt": ("nova.cmd.compute", "compute", ["nova-conductor", "libvirtd"]),
}


def announce(name):
    gc.freeze()
    gc.enable()
    (RUN / f"{name}.ready").touch()


def serve_rpc(name):
    module, topic, needs = DAEMONS[name]
    main = importlib.import_module(module).main
    if name == "nova-compute":
        # Nova takes drivers only from its own package.
        sys.modules["nova.virt.lab"] = importlib.import_module("tests.lab.openstack.hosted.hypervisor")
    if name == "nova-libvirt":
        sys.argv += [f"--config-file={ETC}/nova.conf", f"--config-file={ETC}/nova-libvirt.conf"]

    # A daemon has no port to probe, and a message sent before its queue exists is lost.
    from oslo_messaging.rpc.server import RPCServer

    start = RPCServer.start

    @functools.wraps(start)
    def start_and_announce(server, *arguments, **options):
        start(server, *arguments, **options)
        if server._target.topic == topic:
            announce(name)

    RPCServer.start = start_and_announce

    deadline = time.monotonic() + 300
    while missing := [other for other in needs if not (RUN / f"{other}.ready").exists()]:
        if time.monotonic() > deadline:
            sys.exit(f"still waiting for {missing}")
        time.sleep(0.05)
    main()


if __name__ == "__main__":
    # Imports make little garbage, and looking for it is a good part of their time.
    gc.disable()
    # Every service parses the command line as its own.
    sys.argv = sys.argv[1:]
    if sys.argv[0] in DAEMONS:
        serve_rpc(sys.argv[0])
    else:
        serve_api(sys.argv[0], announce)
