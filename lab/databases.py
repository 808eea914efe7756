"""The services' databases. Each is migrated once, and later labs load a dump of the result."""

from pathlib import Path
from typing import Any

import pymysql

from lab import layout, options
from lab.build.cache import build_once, stamp_of
from lab.build.debian import PROGRAMS_TREE
from lab.processes import run

SOCKET = layout.DATABASE / "socket"


def url(name: str) -> str:
    # Unless TLS is off, PyMySQL reads all of the host's CAs for each new connection.
    settings = f"unix_socket={SOCKET}&charset=utf8&ssl_disabled=true"
    return f"mysql+pymysql://root@localhost/{name}?{settings}"


MIGRATIONS = {
    "keystone": ["keystone-manage db_sync"],
    "heat": ["heat-manage db_sync"],
    "magnum": ["magnum-db-manage upgrade"],
    "placement": ["placement-manage db sync"],
    "glance": ["glance-manage db sync"],
    "neutron": ["neutron-db-manage upgrade heads"],
    "nova": [
        "nova-manage api_db sync",
        f"nova-manage cell_v2 map_cell0 --database_connection {url('nova_cell0')}",
        "nova-manage cell_v2 create_cell --name cell1",
        "nova-manage db sync",
    ],
    "cinder": ["cinder-manage db sync"],
    "octavia": ["octavia-db-manage upgrade head"],
    "barbican": [f"barbican-manage db upgrade --db-url {url('barbican')}"],
}


def connect(database: str | None = None, **settings: Any) -> Any:
    return pymysql.connect(
        unix_socket=str(SOCKET), user="root", database=database, ssl_disabled=True, **settings
    )


def query(database: str | None, *statements: str) -> list[list[dict[str, Any]]]:
    """Return the rows of each statement, all from one snapshot."""
    with connect(database, cursorclass=pymysql.cursors.DictCursor) as session:
        cursor = session.cursor()
        return [list(cursor) if cursor.execute(each) else [] for each in statements]


def manage(service: str, program: str, *arguments: str) -> None:
    venv = layout.MAGNUM_VENV if service == "magnum" else layout.VENV
    run(venv / "bin" / program, "--config-file", layout.config_of(service), *arguments)


def create(service: str) -> None:
    names = ("nova", "nova_api", "nova_cell0") if service == "nova" else (service,)
    migrated = []

    def migrate(directory: Path) -> None:
        query(None, *(f"CREATE DATABASE {name}" for name in names))
        for command in MIGRATIONS[service]:
            manage(service, *command.split())
        (directory / "dump.sql").write_text(_client("mariadb-dump", "--databases", *names))
        migrated.append(service)

    key = f"magnum-{options.current().magnum}" if service == "magnum" else service
    inputs: list[str | Path] = [layout.SOURCE / "requirements.txt", stamp_of(key), str(SOCKET)]
    inputs += [layout.SOURCE / "real/requirements.txt"]
    kept = build_once(f"database-{key}", f"Migrating the database of {service}", inputs, migrate)
    if not migrated:
        _client("mariadb", input=(kept / "dump.sql").read_text())


def _client(program: str, *arguments: str, **more: str) -> str:
    inside = ("chroot", PROGRAMS_TREE, program, "--no-defaults", "--socket=/srv/mariadb/socket")
    return run(*inside, *arguments, **more)
