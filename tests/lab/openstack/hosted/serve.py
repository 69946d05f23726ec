"""Runs the service that is named on the command line, and makes `NAME.ready` once it takes requests."""

import functools
import gc
import importlib
import sys
import threading
import time

from tests.lab.openstack.layout import ADDRESS, PORTS, RUN, SERVER_CERT, VENV, WITHOUT_TLS

APPLICATIONS = {
    "keystone": "keystone.wsgi.api",
    "glance": "glance.wsgi.api",
    "placement": "placement.wsgi.api",
    "neutron": "neutron.wsgi.api",
    "nova-api": "nova.wsgi.osapi_compute",
    "heat-api": "heat.wsgi.api",
    "heat-api-cfn": "heat.wsgi.cfn",
    "zaqar": "zaqar.transport.wsgi.app",
}
# Module, RPC topic, and the services that must be up first. Without them, it backs off or gives up.
DAEMONS = {
    "heat-engine": ("heat.cmd.engine", "engine", ["rabbitmq"]),
    "nova-conductor": ("nova.cmd.conductor", "conductor", ["rabbitmq", "keystone", "placement"]),
    "nova-scheduler": ("nova.cmd.scheduler", "scheduler", ["rabbitmq", "keystone", "placement"]),
    "nova-compute": ("nova.cmd.compute", "compute", ["nova-conductor"]),
}


def announce(name):
    gc.freeze()
    gc.enable()
    (RUN / f"{name}.ready").touch()


def load_application(name):
    if name != "barbican":
        return importlib.import_module(APPLICATIONS[name]).application
    # Barbican's own module reads this file from /etc only.
    from paste import deploy

    return deploy.loadapp(f"config:{VENV}/etc/barbican/barbican-api-paste.ini")


def alone_at_first(application):
    """Serve one request at a time until one with a token is done.

    A service loads its policies on first use, without a lock, and refuses a request that comes meanwhile.
    """
    turn, loaded = threading.Lock(), threading.Event()

    def serve(environ, start_response):
        if not loaded.is_set():
            with turn:
                if not loaded.is_set():
                    has_token = "HTTP_X_AUTH_TOKEN" in environ
                    response = application(environ, start_response)
                    if has_token:
                        loaded.set()
                    return response
        return application(environ, start_response)

    return serve


def serve_api(name):
    from gunicorn.app.base import BaseApplication

    settings = {
        "bind": f"{ADDRESS}:{PORTS[name]}",
        "certfile": None if name in WITHOUT_TLS else str(SERVER_CERT),
        "worker_class": "gthread",
        "threads": 16,
        # A paused service must not look like a stuck worker.
        "timeout": 0,
        # Closing an idle connection races with the client's next request on it.
        "keepalive": 3600,
        "accesslog": "-",
        "access_log_format": '%(t)s "%(r)s" %(s)s %(M)s ms',
        "control_socket_disable": True,
        "post_worker_init": lambda worker: announce(name),
    }

    class Server(BaseApplication):
        def load_config(self):
            for key, value in settings.items():
                self.cfg.set(key, value)

        def load(self):
            return alone_at_first(load_application(name))

    Server().run()


def serve_rpc(name):
    module, topic, needs = DAEMONS[name]
    main = importlib.import_module(module).main
    if name == "nova-compute":
        # Nova takes drivers only from its own package.
        sys.modules["nova.virt.lab"] = importlib.import_module("tests.lab.openstack.hosted.hypervisor")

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
    (serve_rpc if sys.argv[0] in DAEMONS else serve_api)(sys.argv[0])
