"""Where the lab keeps things, and the addresses and accounts that it uses."""

import ipaddress
import os
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
CHECKOUT = SOURCE.parent

HOME = Path(os.environ.get("LAB_HOME", "/var/cache/k8s-containerized-lab"))
VENV = HOME / "venv"
DOWNLOADS = HOME / "downloads"
BUILT = HOME / "built"
REGISTRY_STORE = HOME / "registry"
# Emptied by `up`, so that the logs of the last run outlive `down`.
LOGS = HOME / "logs"
# Everything that belongs to one run of the lab; `down` removes it.
RUN = HOME / "run"
SERVERS = RUN / "servers"
CONFIGS = RUN / "etc"
DATABASE = RUN / "mariadb"
STATE = RUN / "state"
CLIENTS = RUN / "bin"
# A link to the virtualenv of the running Magnum release.
MAGNUM_VENV = RUN / "magnum"

# Reserved for test networks by RFC 2544. It exists only in the lab's namespace.
PUBLIC_RANGE = ipaddress.IPv4Network("198.18.0.0/16")
CLOUD_ADDRESS = str(PUBLIC_RANGE[1])
# Servers can reach this address only through the HTTP proxy.
INTERNAL_ADDRESS = "198.19.0.1"
# Where the services listen. With --tls the catalog has other addresses: see lab/catalog.py.
KEYSTONE = f"http://{CLOUD_ADDRESS}:5000"
HEAT = f"http://{CLOUD_ADDRESS}:8004"
MAGNUM = f"http://{CLOUD_ADDRESS}:9511"
REAL = {
    name: f"http://{CLOUD_ADDRESS}:{port}"
    for name, port in (
        *(("placement", 8778), ("glance", 9292), ("neutron", 9696), ("nova", 8774)),
        *(("cinder", 8776), ("octavia", 9876), ("barbican", 9311)),
    )
}
STANDINS = f"http://{CLOUD_ADDRESS}:8080"
DEBIAN_MIRROR = f"{STANDINS}/debian"
REGISTRY = f"{CLOUD_ADDRESS}:4000"
# A second registry, which is empty at the start of each run.
SPARE_REGISTRY = f"{CLOUD_ADDRESS}:4001"
# The first registry's images, but only with the login.
PRIVATE_REGISTRY = f"{CLOUD_ADDRESS}:4002"
REGISTRY_LOGIN = ("puller", "s3cret:$(word)'\"")
PROXY = f"{CLOUD_ADDRESS}:3128"
PROXY_LOGIN = ("tenant", "pa$$word%1")
REGION = "RegionOne"
ZONES = ("nova", "other")
VOLUME_TYPES = ("standard", "fast")

# The password of every account. It works only in the lab's namespace, which only root can enter.
PASSWORD = "lab-password"


def config_of(service: str) -> Path:
    return CONFIGS / f"{'glance-api' if service == 'glance' else service}.conf"


def module_command(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-I", str(SOURCE / "run.py"), module, *arguments]
