"""Nova's driver for process guests. Inventory, and what is not written here, are Nova's own fakes."""

import contextlib
import os
import signal
import time
from functools import partial

from nova import context as nova_context
from nova import exception, objects
from nova.compute import power_state
from nova.virt import event, fake, hardware

from tests.lab.openstack.hosted.guests import Guest
from tests.lab.openstack.layout import GUESTS

# As much of the console as the libvirt driver returns.
CONSOLE_BYTES = 100 * 1024
# A process can end sooner than any machine boots, and Heat fails a server that it never saw ACTIVE.
LEAST_SECONDS_ACTIVE = 3


class Hypervisor(fake.FakeDriverWithoutFakeNodes):
    capabilities = fake.FakeDriver.capabilities | {"has_imagecache": False}

    def __init__(self, virtapi, read_only=False):
        super().__init__(virtapi, read_only)
        self.guests = {}
        self.frozen = {}

    def init_host(self, host):
        """A restart of nova-compute is a power cut: guests end, and their disks stay."""
        super().init_host(host)
        for pid in GUESTS.glob("*/pid"):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(pid.read_text()), signal.SIGKILL)
            pid.unlink()
        for folder in GUESTS.iterdir():
            self.guests[folder.name] = Guest(folder.name)

    def list_instance_uuids(self):
        return list(self.guests)

    def instance_exists(self, instance):
        return instance.uuid in self.guests

    def get_num_instances(self):
        return len(self.guests)

    def spawn(self, context, instance, image_meta, injected_files, admin_password, allocations,
              network_info=None, block_device_info=None, power_on=True, accel_info=None):  # fmt: skip
        guest = self.guests[instance.uuid] = Guest(instance.uuid)
        guest.folder.mkdir()
        if power_on:
            self.power_on(context, instance, network_info)

    def power_on(self, context, instance, network_info, *_, **__):
        guest = self._guest(instance)
        if guest.ended.is_set():
            # Nova may still be making the ports, and iterating waits for them.
            ports = list(network_info or [])
            self.frozen.pop(instance.uuid, None)
            guest.start(instance, ports, partial(self._report_end, instance.uuid, time.monotonic()))

    def power_off(self, instance, *_, **__):
        self._guest(instance).stop()

    def reboot(self, context, instance, network_info, *_, **__):
        self.power_off(instance)
        self.power_on(context, instance, network_info)

    def pause(self, instance):
        self._freeze(instance, power_state.PAUSED)

    def unpause(self, instance):
        self._guest(instance).send(signal.SIGCONT)
        self.frozen.pop(instance.uuid, None)

    def suspend(self, context, instance):
        self._freeze(instance, power_state.SUSPENDED)

    def resume(self, context, instance, *_, **__):
        self.unpause(instance)

    def destroy(self, context, instance, *_, **__):
        self.frozen.pop(instance.uuid, None)
        if guest := self.guests.pop(instance.uuid, None):
            guest.remove()

    def get_info(self, instance, use_cache=True):
        if self._guest(instance).ended.is_set():
            return hardware.InstanceInfo(state=power_state.SHUTDOWN)
        return hardware.InstanceInfo(state=self.frozen.get(instance.uuid, power_state.RUNNING))

    def get_console_output(self, context, instance):
        # As with libvirt, whose console is a pty unless the serial console is enabled.
        if self._guest(instance).ended.is_set():
            raise exception.ConsoleNotAvailable()
        try:
            return self._guest(instance).console.read_bytes()[-CONSOLE_BYTES:]
        except FileNotFoundError:
            raise exception.InstanceNotFound(instance_id=instance.uuid) from None

    def _guest(self, instance):
        try:
            return self.guests[instance.uuid]
        except KeyError:
            raise exception.InstanceNotFound(instance_id=instance.uuid) from None

    def _freeze(self, instance, state):
        self._guest(instance).send(signal.SIGSTOP)
        self.frozen[instance.uuid] = state

    def _report_end(self, server_id, started):
        # Nova drops an event for a server that has a task, as one that is still being built has.
        deadline = time.monotonic() + 120
        busy_until = started
        while server_id in self.guests and time.monotonic() < deadline:
            try:
                instance = objects.Instance.get_by_uuid(nova_context.get_admin_context(), server_id, [])
            except exception.InstanceNotFound:
                return
            if instance.task_state is None:
                time.sleep(max(0, busy_until + LEAST_SECONDS_ACTIVE - time.monotonic()))
                self.emit_event(event.LifecycleEvent(server_id, event.EVENT_LIFECYCLE_STOPPED))
                return
            time.sleep(0.3)
            busy_until = time.monotonic()
