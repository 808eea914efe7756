"""Runs Keystone, Heat or Magnum as one process: serving.py NAME CONFIG_FILE

The services are unchanged, but for one lock. An API shares its process with its engine, so that
oslo.messaging's in-memory transport can replace a broker. With Magnum 20, this file
and the lab modules that it imports run on Python 3.9.
"""

import importlib
import sys
import threading
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from lab import layout, options

FIRST_WITH_THREADS = FIRST_WITHOUT_A_DRIVER = 23
MAGNUM_HANDLERS = (
    *("ca_conductor", "cluster_conductor", "conductor_listener", "credential_conductor"),
    *("federation_conductor", "indirection_api", "nodegroup_conductor"),
)


def _address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return str(parts.hostname), int(parts.port or 80)


def serve(application: Any, url: str) -> None:
    from cheroot import wsgi

    limits: dict[str, Any] = {"numthreads": 32, "request_queue_size": 256, "timeout": 120}
    wsgi.Server(_address(url), application, **limits).safe_start()


def use_threads() -> None:
    from oslo_service import backend

    backend.init_backend(backend.BackendType.THREADING)


def keystone() -> None:
    from keystone.wsgi.api import application

    serve(application, layout.KEYSTONE)


def _parse_yaql_in_turn() -> None:
    """Heat's threads share one parser, which garbles the in-tree driver's yaql at random."""
    function = importlib.import_module("heat.engine.hot.functions").Yaql
    parse, lock = function._parse, threading.Lock()

    def locked(*arguments: Any) -> Any:
        with lock:
            return parse(*arguments)

    function._parse = locked


def heat() -> None:
    use_threads()
    if options.current().magnum < FIRST_WITHOUT_A_DRIVER:
        _parse_yaql_in_turn()
    application = importlib.import_module("heat.wsgi.api").application
    importlib.import_module("heat.engine.service").EngineService("lab", "engine").start()
    serve(application, layout.HEAT)


def magnum() -> None:
    # Import magnum.cmd first, as Magnum's commands do. Before Magnum 23, it sets up eventlet.
    importlib.import_module("magnum.cmd")
    importlib.import_module("magnum.common.service").prepare_service(sys.argv)
    # Imported late, because Magnum reads health_polling_interval at import time.
    from magnum.api import app
    from magnum.common import rpc_service

    names = (f"magnum.conductor.handlers.{name}" for name in MAGNUM_HANDLERS)
    handlers = [importlib.import_module(name).Handler() for name in names if find_spec(name)]
    conductor = rpc_service.Service.create("magnum-conductor", "lab", handlers, "magnum-conductor")
    conductor.create_periodic_tasks()
    conductor.start()
    if options.current().magnum >= FIRST_WITH_THREADS:
        serve(app.load_app(), layout.MAGNUM)
    else:
        listener = importlib.import_module("eventlet").listen(_address(layout.MAGNUM))
        importlib.import_module("eventlet.wsgi").server(listener, app.load_app(), log_output=False)


if __name__ == "__main__":
    _, service_name, config_file = sys.argv
    sys.argv[1:] = ["--config-file", config_file]
    {"keystone": keystone, "heat": heat, "magnum": magnum}[service_name]()
