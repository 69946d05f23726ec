"""Open vSwitch and OVN, which carry the virtual machines' traffic."""

import subprocess
import uuid

from tests.lab.openstack import services
from tests.lab.openstack.layout import DATA, EXTERNAL_GATEWAY, MTU, OVSDB, PHYSICAL_NETWORK, VM_HOST, VSWITCHD

SCHEMAS = {
    "switch": VSWITCHD.parent / "tree/usr/share/openvswitch/vswitch.ovsschema",
    "north": "/usr/share/ovn/ovn-nb.ovsschema",
    "south": "/usr/share/ovn/ovn-sb.ovsschema",
}
EXTERNAL_BRIDGE = "br-ex"
# The kernel may lack Open vSwitch's module, so packets are switched in user space.
DATAPATH = "netdev"


def start():
    for name, schema in SCHEMAS.items():
        _run("ovsdb-tool", "create", DATA / f"{name}.ovsdb", schema)
    services.launch("ovsdb")
    services.wait_for("ovsdb")
    for program in ("ovs-vsctl", "ovn-nbctl", "ovn-sbctl"):
        _run(program, f"--db={OVSDB}", *([] if program == "ovn-sbctl" else ["--no-wait"]), "init")
    _run("ovs-vsctl", "--no-wait", "set", "Open_vSwitch", ".", *_settings())
    services.launch("ovs-vswitchd")
    _add_bridge("br-int", "fail_mode=secure")
    _add_bridge(EXTERNAL_BRIDGE, "--", "set", "Interface", EXTERNAL_BRIDGE, f"mtu_request={MTU}")
    _run("ip", "address", "add", EXTERNAL_GATEWAY, "dev", EXTERNAL_BRIDGE)
    _run("ip", "link", "set", EXTERNAL_BRIDGE, "up")
    # OVN's router drops a segment that is larger than the MTU, and a download then stalls.
    _run("ethtool", "--offload", EXTERNAL_BRIDGE, "tso", "off", "gso", "off")


def _settings():
    switch = {
        # Without it, a guest's unfinished checksums fail connection tracking: ping works, and TCP does not.
        "userspace-tso-enable": "true",
        "n-handler-threads": 1,
        "n-revalidator-threads": 1,
    }
    chassis = {
        "system-id": uuid.uuid4(),
        "hostname": VM_HOST,
        "ovn-remote": OVSDB,
        "ovn-encap-type": "geneve",
        "ovn-encap-ip": "127.0.0.1",
        "ovn-bridge-datapath-type": DATAPATH,
        "ovn-bridge-mappings": f"{PHYSICAL_NETWORK}:{EXTERNAL_BRIDGE}",
        "ovn-cms-options": "enable-chassis-as-gw",
    }
    return [
        *(f"other_config:{key}={value}" for key, value in switch.items()),
        *(f"external_ids:{key}={value}" for key, value in chassis.items()),
    ]


def _add_bridge(name, *more):
    _run("ovs-vsctl", "add-br", name, "--", "set", "Bridge", name, f"datapath_type={DATAPATH}", *more)


def _run(*command):
    subprocess.run(command, check=True, env=services.ENVIRONMENT, stdout=subprocess.DEVNULL, timeout=60)
