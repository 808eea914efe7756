"""Runs Swift's four servers, unchanged, as one process: swift_server.py DIRECTORY

It runs in Swift's own virtualenv. `object_stores.swift` writes settings.json in the directory.
"""

import configparser
import json
import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

STORAGE_SERVERS = ("account", "container", "object")
DEVICE = "disk"


def write_config(path: Path, sections: dict[str, dict[str, Any]]) -> str:
    parser = configparser.RawConfigParser()
    parser.read_dict(sections)
    with path.open("w") as file:
        parser.write(file)
    return str(path)


def write_ring(path: Path, port: int) -> None:
    builder = import_module("swift.common.ring").RingBuilder(2, 1, 1)
    builder.add_dev(
        {"region": 1, "zone": 1, "weight": 1, "ip": "127.0.0.1", "port": port, "device": DEVICE}
    )
    builder.rebalance()
    builder.get_ring().save(str(path))


def proxy_sections(login: dict[str, str]) -> dict[str, dict[str, Any]]:
    return {
        "pipeline:main": {"pipeline": "healthcheck authtoken keystoneauth proxy"},
        "filter:healthcheck": {"use": "egg:swift#healthcheck"},
        "filter:authtoken": {
            "paste.filter_factory": "keystonemiddleware.auth_token:filter_factory",
            "auth_type": "password",
            "www_authenticate_uri": login["auth_url"],
            "delay_auth_decision": True,
            **{name: value.replace("%", "%%") for name, value in login.items()},
        },
        "filter:keystoneauth": {"use": "egg:swift#keystoneauth", "operator_roles": "member"},
        "app:proxy": {
            "use": "egg:swift#proxy",
            "account_autocreate": True,
            # On a busy machine, the default of half a second makes the only disk count as failed.
            "conn_timeout": 10,
        },
    }


def main(home: Path) -> None:
    settings = json.loads((home / "settings.json").read_text())
    (home / "devices" / DEVICE).mkdir(parents=True)
    cluster: dict[str, dict[str, Any]] = {
        "swift-hash": {"swift_hash_path_suffix": "lab"},
        "swift-constraints": {"container_listing_limit": settings["page_size"]},
    }
    write_config(home / "swift.conf", cluster)
    utils = import_module("swift.common.utils")
    utils.set_swift_dir(str(home))
    utils.monkey_patch()
    # Swift has no option that turns syslog off, so its handler is replaced.
    logs: Any = import_module("swift.common.utils.logs")
    logs.ThreadSafeSysLogHandler = lambda **_: logging.StreamHandler()
    eventlet, wsgi = import_module("eventlet"), import_module("swift.common.wsgi")
    defaults = {"swift_dir": home, "devices": home / "devices", "mount_check": False}

    def start(name: str, listener: Any, sections: dict[str, dict[str, Any]]) -> Any:
        config = write_config(home / f"{name}.conf", {"DEFAULT": defaults} | sections)
        return eventlet.spawn(
            import_module("eventlet.wsgi").server,
            listener,
            wsgi.loadapp(config),
            protocol=import_module("swift.common.http_protocol").SwiftHttpProtocol,
            capitalize_response_headers=False,
        )

    for name in STORAGE_SERVERS:
        listener = eventlet.listen(("127.0.0.1", 0))
        write_ring(home / f"{name}.ring.gz", listener.getsockname()[1])
        start(name, listener, {"app:main": {"use": f"egg:swift#{name}"}})
    public = eventlet.listen((settings["address"], settings["port"]))
    start("proxy", public, proxy_sections(settings["login"])).wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
