"""Lists the installed netmiko's device types for the control side. Run it after netmiko is upgraded."""

from importlib.metadata import version

from netmiko.ssh_dispatcher import CLASS_MAPPER

from bootstrapper._shared.drivers.netmiko.device_types import LIST_FILE

if __name__ == "__main__":
    LIST_FILE.write_text("\n".join([version("netmiko"), *sorted(CLASS_MAPPER), ""]))
