"""Runs Keystone, Heat or Magnum as one process: serving.py NAME CONFIG_FILE

The services are unchanged. An API shares its process with its engine, so that
oslo.messaging's in-memory transport can do without a broker.
"""

import importlib
import sys
from typing import Any
from urllib.parse import urlsplit

from cheroot import wsgi

from lab import layout

MAGNUM_HANDLERS = (
    *("ca_conductor", "cluster_conductor", "conductor_listener", "credential_conductor"),
    *("federation_conductor", "indirection_api", "nodegroup_conductor"),
)


def serve(application: Any, url: str) -> None:
    address = urlsplit(url)
    where = (str(address.hostname), int(address.port or 80))
    server = wsgi.Server(where, application, numthreads=32, request_queue_size=256, timeout=120)
    server.safe_start()


def keystone() -> None:
    from keystone.wsgi.api import application

    serve(application, layout.KEYSTONE)


def heat() -> None:
    from oslo_service import backend

    backend.init_backend(backend.BackendType.THREADING)
    application = importlib.import_module("heat.wsgi.api").application
    importlib.import_module("heat.engine.service").EngineService("lab", "engine").start()
    serve(application, layout.HEAT)


def magnum() -> None:
    importlib.import_module("magnum.common.service").prepare_service(sys.argv)
    # Only now, since Magnum reads health_polling_interval when this is imported.
    from magnum.api import app
    from magnum.common import rpc_service

    modules = (f"magnum.conductor.handlers.{name}" for name in MAGNUM_HANDLERS)
    handlers = [importlib.import_module(module).Handler() for module in modules]
    conductor = rpc_service.Service.create("magnum-conductor", "lab", handlers, "magnum-conductor")
    conductor.create_periodic_tasks()
    conductor.start()
    serve(app.load_app(), layout.MAGNUM)


if __name__ == "__main__":
    _, service_name, config_file = sys.argv
    sys.argv[1:] = ["--config-file", config_file]
    {"keystone": keystone, "heat": heat, "magnum": magnum}[service_name]()
