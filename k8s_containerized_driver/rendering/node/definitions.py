"""TemplateDefinitions: the user data for each kind of host, cloud-init or Ignition."""

from __future__ import annotations

import abc
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from urllib.parse import quote

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node import fragments

STATE = "/var/lib/k8s-containerized"
BOOTSTRAP_UNIT = "k8s-containerized-bootstrap.service"
# This marks the place of the values that only Heat knows, while a worker's user data is cut in two.
_GAP = "@GAP@"
COREOS_FILES = {"host/network-manager.conf": "/etc/NetworkManager/conf.d/90-k8s-containerized.conf"}


@dataclass(frozen=True)
class Seed:
    """The contents of a node's user data. Each is a value or a Heat function that gives one."""

    bundle: object  # an archive
    credentials: object  # an archive
    node_json: object
    ssh_keys: list[str]


class TemplateDefinition(abc.ABC):
    name: str
    # How the characters of node.json are written in user data.
    escapes: Mapping[str, str]
    # The text that comes before the JSON document.
    header: str
    has_selinux: bool
    # The bytes that Heat adds, the server's login among them, with room for long URLs and names.
    heat_adds: int

    @abc.abstractmethod
    def document(self, seed: Seed) -> dict[str, object]:
        """Return the document. What differs between nodes comes last, from node.json on."""

    def user_data(self, seed: Seed) -> str:
        return self.header + json.dumps(self.document(seed))

    def user_data_function(self, seed: Seed) -> dict[str, object]:
        """Return a Heat function that builds the user data. Heat escapes each value as JSON."""
        return {"list_join": ["", [self.header, self.document(seed)]]}

    def parts(self, seed: Seed) -> tuple[str, str]:
        """Return the user data before and after `opening`. Only the second is a node's own."""
        with_gap = replace(seed, node_json=_GAP + str(seed.node_json).removeprefix("{"))
        before, _, after = self.user_data(with_gap).rpartition(_GAP)
        return before, after

    def opening(self, values: object) -> dict[str, object]:
        """Return a Heat function that gives the start of node.json, with this flat map's values."""
        text = {"list_join": ["", [values]]}
        return {"str_replace": {"template": text, "params": {**self.escapes, "}": ","}}}


class CloudInitDefinition(TemplateDefinition):
    name = "cloud-init"
    escapes = MappingProxyType({'"': '\\"'})
    header = "#cloud-config\n"
    has_selinux = False
    heat_adds = 4600

    def document(self, seed: Seed) -> dict[str, object]:
        private = {"encoding": "b64", "permissions": "0600"}
        unit = fragments.without_comments(assets.text(f"host/{BOOTSTRAP_UNIT}"))
        return {
            "ssh_authorized_keys": seed.ssh_keys,
            "runcmd": [["systemctl", "enable", "--now", "--no-block", BOOTSTRAP_UNIT]],
            "write_files": [
                {"path": f"/etc/systemd/system/{BOOTSTRAP_UNIT}", "content": unit},
                {"path": f"{STATE}/seed/bundle.tar.gz", "content": seed.bundle, **private},
                {"path": f"{STATE}/node.json", "content": seed.node_json},
                {
                    "path": f"{STATE}/seed/credentials.tar.gz",
                    "content": seed.credentials,
                    **private,
                },
            ],
        }


class IgnitionDefinition(TemplateDefinition):
    """User data for Fedora CoreOS, which lacks only the CNI plugins."""

    name = "ignition"
    # Heat has no function that escapes a URL, but few characters need it.
    escapes = MappingProxyType({character: quote(character) for character in '{}" '})
    header = ""
    has_selinux = True
    heat_adds = 2600

    def document(self, seed: Seed) -> dict[str, object]:
        sources = {
            f"{STATE}/seed/bundle.tar.gz": _joined("data:;base64,", seed.bundle),
            f"{STATE}/node.json": _joined("data:,", self._escaped(seed.node_json)),
            f"{STATE}/seed/credentials.tar.gz": _joined("data:;base64,", seed.credentials),
        }
        files: list[object] = [
            {
                "path": path,
                "mode": 0o644,
                "contents": {"source": "data:," + quote(assets.text(name))},
            }
            for name, path in COREOS_FILES.items()
        ]
        files += [
            {"path": path, "mode": 0o600, "contents": {"source": source}}
            for path, source in sources.items()
        ]
        unit = fragments.without_comments(assets.text(f"host/{BOOTSTRAP_UNIT}"))
        # Zincati would reboot nodes with no drain, and Docker drops forwarded packets.
        masked = ("zincati.service", "docker.service", "docker.socket")
        units = [
            {"name": BOOTSTRAP_UNIT, "enabled": True, "contents": unit},
            *({"name": name, "mask": True} for name in masked),
        ]
        users = [{"name": "core", "sshAuthorizedKeys": list(dict.fromkeys(seed.ssh_keys))}]
        return {
            "ignition": {"version": "3.3.0"},
            "passwd": {"users": users if seed.ssh_keys else []},
            "systemd": {"units": units},
            "storage": {"files": files},
        }

    def _escaped(self, node_json: object) -> object:
        if isinstance(node_json, str):
            return node_json.translate(str.maketrans(dict(self.escapes)))
        return {"str_replace": {"template": node_json, "params": dict(self.escapes)}}


def _joined(start: str, value: object) -> object:
    return start + value if isinstance(value, str) else {"list_join": ["", [start, value]]}


CLOUD_INIT, IGNITION = CloudInitDefinition(), IgnitionDefinition()
DEFAULT_OS_DISTRO = "k8s-containerized"
DEFINITIONS = {DEFAULT_OS_DISTRO: CLOUD_INIT, "k8s-containerized-coreos": IGNITION}


def for_distro(
    os_distro: str, known: Mapping[str, TemplateDefinition] = DEFINITIONS
) -> TemplateDefinition:
    for name, definition in known.items():
        if name.lower() == os_distro.strip().lower():
            return definition
    raise Refused(
        f"The image's os_distro is {os_distro[:60]!r}; "
        f"this driver knows {', '.join(sorted(known))}."
    )
