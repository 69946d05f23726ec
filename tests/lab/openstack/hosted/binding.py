"""Neutron's mechanism driver for process guests. They use no port, but Nova refuses one that is not bound."""

from neutron_lib.plugins.ml2 import api

from tests.lab.openstack.layout import PROCESS_HOST


class BindProcessPort(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, context):
        if context.host == PROCESS_HOST:
            context.set_binding(context.segments_to_bind[0][api.ID], "tap", {}, status="ACTIVE")
