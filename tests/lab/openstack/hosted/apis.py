"""Serves a project's own WSGI application with gunicorn."""

import importlib
import io
import threading

from tests.lab.openstack.faults import with_faults
from tests.lab.openstack.layout import ADDRESS, PORTS, SERVER_CERT, VENV, WITHOUT_TLS

APPLICATIONS = {
    "keystone": "keystone.wsgi.api",
    "glance": "glance.wsgi.api",
    "placement": "placement.wsgi.api",
    "neutron": "neutron.wsgi.api",
    "nova-api": "nova.wsgi.osapi_compute",
    "nova-metadata": "nova.wsgi.metadata",
    "heat-api": "heat.wsgi.api",
    "heat-api-cfn": "heat.wsgi.cfn",
    "zaqar": "zaqar.transport.wsgi.app",
}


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


def always_alone(application):
    """Serve one request at a time, as clouds do with `threads=1` for Keystone.

    It keeps the caller's token where all threads share it, and so would judge a request by another's.
    """
    turn = threading.Lock()

    def serve(environ, start_response):
        # A caller that stops in the middle of its body must not hold up the others.
        environ["wsgi.input"] = io.BytesIO(environ["wsgi.input"].read())
        with turn:
            return application(environ, start_response)

    return serve


def under_prefix(application):
    """Serve it under /internal too, so that a test can give the catalog endpoints that differ."""

    def serve(environ, start_response):
        if environ["PATH_INFO"].split("/")[1:2] == ["internal"]:
            environ["SCRIPT_NAME"] += "/internal"
            environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix("/internal")
        return application(environ, start_response)

    return serve


def serve_api(name, announce):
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
            in_turn = always_alone if name == "keystone" else alone_at_first
            return with_faults(name, under_prefix(in_turn(load_application(name))))

    Server().run()
