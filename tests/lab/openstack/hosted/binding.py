"""Neutron's mechanism driver. There is no data plane, but Nova refuses a port that is not bound."""

from neutron_lib.plugins.ml2 import api


class BindEveryPort(api.MechanismDriver):
    connectivity = "l2"

    def initialize(self):
        pass

    def bind_port(self, context):
        context.set_binding(context.segments_to_bind[0][api.ID], "tap", {}, status="ACTIVE")
