"""Migrated databases with the lab's accounts and catalog, made once and then copied from the cache."""

import hashlib
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab.openstack import configuration, identity, layout, services
from tests.lab.openstack.layout import CACHE, DATA, LOCK_FILE, LOGS, PASSWORD, REGION, VENV, url
from tests.lab.parts import in_turn

SCHEMAS = {
    "keystone": ["keystone"],
    "barbican": ["barbican"],
    "glance": ["glance"],
    "placement": ["placement"],
    "neutron": ["neutron"],
    "nova": ["nova", "nova_api", "nova_cell0"],
    "heat": ["heat"],
}
CLIENT_OPTIONS = ["--no-defaults", "--host=127.0.0.1", "--user=root"]
KEYSTONE = url("keystone", "/v3")
# The longest come first.
MIGRATIONS = {
    "nova": [
        "nova-manage api_db sync",
        f"nova-manage cell_v2 map_cell0 --database_connection {configuration.database_url('nova_cell0')}",
        "nova-manage db sync",
        "nova-manage cell_v2 create_cell --name cell1",
    ],
    "neutron": [f"neutron-db-manage --config-file {configuration.path('neutron')} upgrade heads"],
    "keystone": [
        "keystone-manage db_sync",
        f"keystone-manage bootstrap --bootstrap-password {PASSWORD} --bootstrap-region-id {REGION}"
        f" --bootstrap-public-url {KEYSTONE} --bootstrap-internal-url {KEYSTONE}",
    ],
    "glance": [f"glance-manage --config-file {configuration.path('glance')} db_sync"],
    "heat": ["heat-manage db_sync"],
    "barbican": ["barbican-manage db upgrade"],
    "placement": ["placement-manage db sync"],
}


def sql(statement):
    command = ["mariadb", *CLIENT_OPTIONS, "--batch", "--skip-column-names", "--execute", statement]
    return subprocess.check_output(command, text=True, errors="replace", timeout=60)


def dump(project):
    command = ["mariadb-dump", *CLIENT_OPTIONS, "--single-transaction", "--skip-extended-insert"]
    return subprocess.check_output(
        [*command, "--databases", *SCHEMAS[project]], text=True, errors="replace", timeout=60
    )


def start():
    cached = CACHE / f"databases-{_key()}"
    with in_turn("lab-databases"):
        if cached.exists():
            shutil.copytree(cached, DATA / "mariadb")
        else:
            _build()
            for old in CACHE.glob("databases-*"):
                shutil.rmtree(old)
            shutil.copytree(DATA / "mariadb", CACHE / "databases-partial").rename(cached)
    services.launch("mariadb")
    services.wait_for("mariadb")


def _key():
    version = subprocess.check_output(
        ["mariadbd", "--no-defaults", "--version"],
        env=services.ENVIRONMENT,
        stderr=subprocess.DEVNULL,
        timeout=30,
    )
    files = [LOCK_FILE, __file__, identity.__file__, layout.__file__]
    settings = repr([services.MARIADB_OPTIONS, configuration.TRANSPORT, MIGRATIONS]).encode()
    return hashlib.sha256(b"".join([version, settings, *(Path(f).read_bytes() for f in files)])).hexdigest()[
        :16
    ]


def _build():
    print("lab: making the databases, which later starts will reuse", file=sys.stderr)
    _run("mariadb", "mariadb-install-db", *services.MARIADB_OPTIONS, "--skip-test-db")
    services.launch("mariadb")
    services.wait_for("mariadb")
    sql("".join(f"CREATE DATABASE {schema};" for schemas in SCHEMAS.values() for schema in schemas))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(_migrate, MIGRATIONS))
    # What `discover_hosts` would write, without a run of nova-manage at every start.
    for host in (layout.PROCESS_HOST, layout.VM_HOST):
        sql(
            "INSERT INTO nova_api.host_mappings (created_at, cell_id, host)"
            f" SELECT NOW(), id, '{host}' FROM nova_api.cell_mappings WHERE name = 'cell1'"
        )
    services.end("mariadb", signal.SIGTERM)


def _migrate(project):
    for command in MIGRATIONS[project]:
        program, *arguments = command.split()
        _run(project, VENV / "bin" / program, *arguments)
    if project == "keystone":
        services.launch("keystone")
        services.wait_for("keystone")
        identity.create()
        services.end("keystone")


def _run(project, *command):
    log = LOGS / f"{project}-setup.log"
    with log.open("a") as output:
        done = subprocess.run(
            command,
            env=services.ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=600,
        )
    if done.returncode:
        raise services.failure(f"{Path(command[0]).name} failed", log)
