from tests.lab.http_fixtures import run, server

__all__ = ["run", "server"]
