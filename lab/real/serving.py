"""Runs one of the real services, with all its parts in one process: serving.py NAME"""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from lab import catalog, layout
from lab.serving import serve, use_threads

HERE = Path(__file__).parent


def placement() -> Any:
    os.environ["OS_PLACEMENT_CONFIG_DIR"] = str(layout.CONFIGS)
    return import_module("placement.wsgi.api").application


def glance() -> Any:
    os.environ["OS_GLANCE_CONFIG_DIR"] = str(layout.CONFIGS)
    return import_module("glance.wsgi.api").application


def neutron() -> Any:
    use_threads()
    application = import_module("neutron.wsgi.api").application
    return import_module("lab.real.wiring").rewiring_after_each_write(application)


def nova() -> Any:
    os.environ["OS_NOVA_CONFIG_FILES"] = f"{layout.VENV}/etc/nova/api-paste.ini;{sys.argv[2]}"
    del sys.argv[1:]
    application = import_module("nova.wsgi.osapi_compute").application
    from nova import context, objects, service, virt
    from nova.compute import rpcapi

    # Nova looks for its driver only below nova.virt.
    virt.__path__.append(str(HERE))
    for binary in ("nova-conductor", "nova-scheduler"):
        service.Service.create(binary=binary).start()
    for zone in layout.ZONES:
        service.Service.create(zone, "nova-compute", topic_alt=rpcapi.RPC_TOPIC_ALT).start()
    objects.host_mapping.discover_hosts(context.get_admin_context())
    return application


def cinder() -> Any:
    os.environ["OS_CINDER_DISABLE_EVENTLET_PATCHING"] = "true"
    import_module("cinder.monkey_patch").patch()
    application = import_module("cinder.wsgi.api").application
    from cinder import service
    from oslo_config import cfg

    cfg.CONF.register_opt(cfg.StrOpt("cluster"))
    service.Service.create(binary="cinder-scheduler").start()
    service.Service.create(host="lab@lab", service_name="lab", binary="cinder-volume").start()
    return application


def octavia() -> Any:
    use_threads()
    application = import_module("octavia.wsgi.api").application
    from octavia.controller.queue.v2 import consumer
    from oslo_config import cfg

    consumer.ConsumerService(0, cfg.CONF).run()
    return application


def barbican() -> Any:
    use_threads()
    # Barbican ignores --config-file, but reads barbican.conf from the home directory.
    (Path.home() / "barbican.conf").symlink_to(sys.argv[2])
    paste_file = layout.VENV / "etc/barbican/barbican-api-paste.ini"
    return import_module("paste.deploy").loadapp(f"config:{paste_file}")


if __name__ == "__main__":
    _, name, config_file = sys.argv
    sys.argv[1:] = ["--config-file", config_file]
    # Neutron elects its first worker by a temporary file that is named after a process ID.
    os.environ["HOME"] = os.environ["TMPDIR"] = str(layout.STATE / name)
    if ca_file := catalog.ca_file():
        os.environ["REQUESTS_CA_BUNDLE"] = ca_file
    # This directory has the metadata that declares the back ends' entry points.
    sys.path.append(str(HERE))
    serve(globals()[name](), layout.REAL[name])
