"""The lab's addresses, accounts and folders."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[3]
CACHE = CHECKOUT / ".cache/openstack"
VENV = CACHE / "venv"
# Debian 13's. In user space, Debian 12's now and then aborts in its connection tracking.
VSWITCHD = CHECKOUT / ".cache/openvswitch/ovs-vswitchd"
LOCK_FILE = Path(__file__).with_name("requirements.txt")

# Each lab mounts its temporary folder here, in its own mount namespace. So paths in cached databases
# stay true, and a process outside the lab cannot find a process id that means something else there.
HOME = Path("/run/openstack-lab")
ETC = HOME / "etc"
LOGS = HOME / "logs"
RUN = HOME / "run"
DATA = HOME / "data"
GUESTS = HOME / "guests"
MACHINES = HOME / "machines"
CA_CERT = ETC / "ca.pem"
SERVER_CERT = ETC / "server.pem"

ADDRESS = "192.0.2.1"
SUBNET = "10.0.0.0/24"
# The lab's own address on the network `public`.
EXTERNAL_GATEWAY = "172.24.4.1/24"
PHYSICAL_NETWORK = "public"
# What Geneve leaves of 1,500. If `public` had more, uploads through the router would stall.
MTU = 1442
# One server has the switch's database, and both of OVN's.
OVSDB = "tcp:127.0.0.1:6640"
SERIAL_PROXY_PORT = 6083
REGION = "RegionOne"
PROCESS_HOST = "lab"
VM_HOST = "localhost"
PASSWORD = "lab-only-password"
PROCESS_DISTRO = "lab-process"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

PORTS = {
    "keystone": 5000,
    "barbican": 9311,
    "glance": 9292,
    "placement": 8778,
    "neutron": 9696,
    "nova-api": 8774,
    "nova-metadata": 8775,
    "heat-api": 8004,
    "heat-api-cfn": 8000,
    "zaqar": 8888,
}
# Heat's client for Zaqar ignores `ca_file`. To trust the CA in all of the engine would hide the same
# mistake in the plugin.
WITHOUT_TLS = ["zaqar"]


def url(service, path=""):
    return f"{'http' if service in WITHOUT_TLS else 'https'}://{ADDRESS}:{PORTS[service]}{path}"


def credentials(user):
    """The OS_* variables of `demo`, `admin` or `service`. Each has a project of the same name."""
    return {
        "OS_AUTH_TYPE": "password",
        "OS_AUTH_URL": url("keystone", "/v3"),
        "OS_IDENTITY_API_VERSION": "3",
        "OS_REGION_NAME": REGION,
        "OS_CACERT": str(CA_CERT),
        "OS_USERNAME": user,
        "OS_PASSWORD": PASSWORD,
        "OS_USER_DOMAIN_NAME": "Default",
        "OS_PROJECT_NAME": user,
        "OS_PROJECT_DOMAIN_NAME": "Default",
    }
