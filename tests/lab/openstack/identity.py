"""The lab's accounts and its catalog."""

from functools import partial

from tests.lab.openstack.api import Client
from tests.lab.openstack.layout import PASSWORD, REGION, url

CATALOG = [
    ("barbican", "key-manager", url("barbican")),
    ("glance", "image", url("glance")),
    ("placement", "placement", url("placement")),
    ("neutron", "network", url("neutron")),
    ("nova", "compute", url("nova-api", "/v2.1")),
    ("heat", "orchestration", url("heat-api", "/v1/%(project_id)s")),
    ("heat-cfn", "cloudformation", url("heat-api-cfn", "/v1")),
    ("zaqar", "messaging", url("zaqar")),
]


def create():
    admin = Client("admin")
    new = partial(admin.create, "keystone", "/v3")
    new("role", name="heat_stack_user")
    roles = {role["name"]: role["id"] for role in admin.get("keystone", "/v3/roles")["roles"]}

    def new_user(name, domain, scope, *role_names):
        user = new("user", name=name, domain_id=domain, password=PASSWORD)
        for role in role_names:
            admin.send("PUT", "keystone", f"/v3/{scope}/users/{user}/roles/{roles[role]}")

    for name, role_names in {"demo": ["member"], "service": ["admin", "service"]}.items():
        project = new("project", name=name, domain_id="default")
        new_user(name, "default", f"projects/{project}", *role_names)
    stack_domain = new("domain", name="heat")
    new_user("heat_domain_admin", stack_domain, f"domains/{stack_domain}", "admin")

    for name, service_type, address in CATALOG:
        service = new("service", name=name, type=service_type)
        for interface in ("public", "internal"):
            new("endpoint", service_id=service, interface=interface, url=address, region_id=REGION)
