"""The services' configuration files. What is not here, policies included, is as the service ships it."""

import configparser

from cryptography.fernet import Fernet

from tests.lab.openstack.layout import (
    ADDRESS,
    CA_CERT,
    DATA,
    ETC,
    GUESTS,
    MACHINES,
    OVSDB,
    PASSWORD,
    PROCESS_HOST,
    REGION,
    RUN,
    SERIAL_PROXY_PORT,
    VENV,
    VM_HOST,
    url,
)

TRANSPORT = "rabbit://guest:guest@127.0.0.1:5672/"
PLUGINS = ETC / "heat-plugins"
SERVICE_USER = {
    "auth_type": "password",
    "auth_url": url("keystone", "/v3"),
    "username": "service",
    "password": PASSWORD,
    "user_domain_id": "default",
}
SERVICE_LOGIN = SERVICE_USER | {"project_name": "service", "project_domain_id": "default", "cafile": CA_CERT}


def database_url(name):
    return f"mysql+pymysql://root@127.0.0.1/{name}?charset=utf8"


def path(project):
    return ETC / ("glance-api.conf" if project == "glance" else f"{project}.conf")


def change(project, sections):
    parser = configparser.ConfigParser(interpolation=None, default_section="unused")
    parser.read(path(project))
    parser.read_dict(sections)
    with path(project).open("w") as file:
        parser.write(file)


def write():
    for project, service_type, sections in [
        ("keystone", None, _keystone()),
        ("barbican", "key-manager", _barbican()),
        ("glance", "image", _glance()),
        ("placement", "placement", _placement()),
        ("neutron", "network", _neutron()),
        ("nova", "compute", _nova()),
        ("heat", "orchestration", _heat()),
        ("zaqar", "messaging", _zaqar()),
    ]:
        change(project, _every_service(project))
        if service_type:
            change(project, _token_checks(service_type))
        change(project, sections)
    change("nova-libvirt", _nova_libvirt())
    for keys in ("fernet-keys", "credential-keys"):
        (ETC / keys).mkdir(mode=0o700)
        for number in "01":
            (ETC / keys / number).write_bytes(Fernet.generate_key())
    (ETC / "api-paste.ini").symlink_to(VENV / "etc/nova/api-paste.ini")
    PLUGINS.mkdir()


def _every_service(project):
    return {
        "DEFAULT": {"transport_url": TRANSPORT, "use_stderr": True},
        "database": {"connection": database_url(project), "retry_interval": 1},
        "oslo_concurrency": {"lock_path": RUN / "locks"},
        "oslo_messaging_notifications": {"driver": "noop"},
        "oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 0},
    }


def _token_checks(service_type):
    # Without its service type, the middleware refuses every credential that has access rules.
    own = {"www_authenticate_uri": url("keystone", "/v3"), "service_type": service_type}
    return {"keystone_authtoken": SERVICE_LOGIN | own | {"interface": "public"}}


def _keystone():
    return {
        # Invalidation works without memcached, because Keystone is a single process here.
        "cache": {"enabled": True, "backend": "dogpile.cache.memory_pickle"},
        "identity": {"password_hash_rounds": 4},
        "fernet_tokens": {"key_repository": ETC / "fernet-keys"},
        "fernet_receipts": {"key_repository": ETC / "fernet-keys"},
        "credential": {"key_repository": ETC / "credential-keys"},
    }


def _barbican():
    return {
        "DEFAULT": {"host_href": url("barbican"), "db_auto_create": False},
        "simple_crypto_plugin": {"kek": Fernet.generate_key().decode()},
    }


def _glance():
    return {
        "DEFAULT": {"enabled_backends": "files:file"},
        "paste_deploy": {"flavor": "keystone", "config_file": VENV / "etc/glance/glance-api-paste.ini"},
        "glance_store": {"default_backend": "files"},
        "files": {"filesystem_store_datadir": DATA / "glance/images"},
        "os_glance_staging_store": {"filesystem_store_datadir": DATA / "glance/staging"},
        "os_glance_tasks_store": {"filesystem_store_datadir": DATA / "glance/tasks"},
    }


def _placement():
    return {"placement_database": {"connection": database_url("placement")}}


def _neutron():
    return {
        "DEFAULT": {
            "host": VM_HOST,
            "core_plugin": "ml2",
            "service_plugins": "ovn-router",
            "api_paste_config": VENV / "etc/neutron/api-paste.ini",
            "state_path": DATA / "neutron",
            "rpc_workers": 0,
            "agent_down_time": 86400,
            "dhcp_agent_notification": False,
            "notify_nova_on_port_data_changes": False,
            "nova_metadata_protocol": "https",
            "nova_metadata_host": ADDRESS,
            "auth_ca_cert": CA_CERT,
            "metadata_proxy_shared_secret": PASSWORD,
            "metadata_workers": 0,
        },
        "ml2": {
            "type_drivers": "geneve,flat",
            "tenant_network_types": "geneve",
            "project_network_types": "geneve",
            "mechanism_drivers": "lab,ovn",
            "extension_drivers": "port_security",
        },
        "ml2_type_geneve": {"vni_ranges": "1:1000", "max_header_size": 38},
        "ovn": {
            "ovn_nb_connection": OVSDB,
            "ovn_sb_connection": OVSDB,
            "ovn_metadata_enabled": True,
            # Otherwise guests are given the host's name servers.
            "dns_servers": "0.0.0.0",
        },
        "ovs": {"ovsdb_connection": OVSDB},
        "nova": SERVICE_LOGIN,
        "placement": SERVICE_LOGIN,
        "agent": {"root_helper": "env"},
    }


def _nova():
    client = SERVICE_LOGIN | {"region_name": REGION}
    return {
        "DEFAULT": {
            "host": PROCESS_HOST,
            "my_ip": ADDRESS,
            "state_path": DATA,
            "instances_path": GUESTS,
            "compute_driver": "lab.Hypervisor",
            "periodic_enable": False,
            "report_interval": 600,
            "service_down_time": 86400,
        },
        "api_database": {"connection": database_url("nova_api")},
        "wsgi": {"api_paste_config": VENV / "etc/nova/api-paste.ini"},
        "conductor": {"workers": 1},
        "scheduler": {"workers": 1},
        "filter_scheduler": {
            "track_instance_changes": False,
            "available_filters": "tests.lab.openstack.hosted.scheduling.GuestKindFilter",
            "enabled_filters": "GuestKindFilter",
        },
        "compute": {"consecutive_build_service_disable_threshold": 0},
        "notifications": {"notification_format": "unversioned"},
        "quota": {"instances": 100, "cores": 100},
        "vnc": {"enabled": False},
        "serial_console": {
            "enabled": True,
            "serialproxy_host": ADDRESS,
            "base_url": f"ws://{ADDRESS}:{SERIAL_PROXY_PORT}/",
        },
        "glance": {"cafile": CA_CERT},
        "keystone": {"cafile": CA_CERT},
        "neutron": client | {"service_metadata_proxy": True, "metadata_proxy_shared_secret": PASSWORD},
        "placement": client,
        "service_user": SERVICE_LOGIN | {"send_service_user_token": True},
    }


def _nova_libvirt():
    """What the virtual machines' host reads after nova.conf."""
    without_sudo = {"helper_command": f"privsep-helper --config-file {path('nova')}"}
    return {
        "DEFAULT": {
            "host": VM_HOST,
            "state_path": MACHINES,
            "instances_path": MACHINES,
            "compute_driver": "libvirt.LibvirtDriver",
            "cpu_allocation_ratio": 50,
            "disk_allocation_ratio": 10,
            "force_raw_images": False,
        },
        # Some machines have a /dev/kvm that opens, but cannot run an ordinary guest.
        "libvirt": {
            "virt_type": "qemu",
            "cpu_mode": "custom",
            "cpu_models": "Nehalem",
            "disk_cachemodes": "file=unsafe",
        },
        "os_vif_ovs": {"ovsdb_connection": OVSDB},
        "nova_sys_admin": without_sudo,
        "vif_plug_ovs_privileged": without_sudo,
    }


def _heat():
    return {
        "DEFAULT": {
            "num_engine_workers": 1,
            "plugin_dirs": PLUGINS,
            "environment_dir": ETC / "heat-environments",
            "auth_encryption_key": Fernet.generate_key().decode()[:32],
            "region_name_for_services": REGION,
            "stack_user_domain_name": "heat",
            "stack_domain_admin": "heat_domain_admin",
            "stack_domain_admin_password": PASSWORD,
            "heat_metadata_server_url": url("heat-api-cfn"),
            "heat_waitcondition_server_url": url("heat-api-cfn", "/v1/waitcondition"),
        },
        "paste_deploy": {"api_paste_config": VENV / "etc/heat/api-paste.ini"},
        "trustee": SERVICE_USER,
        "clients": {"ca_file": CA_CERT},
        "clients_keystone": {"auth_uri": url("keystone")},
        "ec2authtoken": SERVICE_LOGIN | {"endpoint_override": url("keystone")},
    }


def _zaqar():
    # A busy machine misses the default timeout of 0.1 s.
    redis = {"uri": "redis://127.0.0.1:6379?socket_timeout=30"}
    return {
        "DEFAULT": {"auth_strategy": "keystone"},
        "drivers": {"message_store": "redis", "management_store": "redis"},
        "drivers:message_store:redis": redis,
        "drivers:management_store:redis": redis,
    }
