"""The driver.yaml of a driver that is all in its driver.py."""

from bootstrapper._shared.drivers import spec
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.target import Target


class Spec(spec.Spec, frozen=True, kw_only=True):
    ports = {"tcp": None, "ssh": 22, "local": None}

    unix_socket: bool = False

    def takes_socket_path(self, transport: str) -> bool:
        return self.unix_socket and transport == "tcp"

    def check_target(self, target: Target, transport: str) -> None:
        super().check_target(target, transport)
        # The program would take its credentials to whoever has that address on the worker's own network.
        if transport == "local" and target.jump_host:
            advice = "leave that out, and tell the program, as by ssh's ProxyJump"
            raise Mistake(f"a program makes its own connections, and would go past 'jump_host'; {advice}")
