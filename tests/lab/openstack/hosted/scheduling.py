"""Nova's scheduler filter that sends each guest to the host for its kind."""

from nova.scheduler import filters

from tests.lab.openstack.layout import PROCESS_DISTRO, PROCESS_HOST


class GuestKindFilter(filters.BaseHostFilter):
    def host_passes(self, host_state, spec_obj):
        is_process = spec_obj.image.properties.get("os_distro") == PROCESS_DISTRO
        return is_process == (host_state.host == PROCESS_HOST)
