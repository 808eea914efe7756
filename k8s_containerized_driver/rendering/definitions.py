"""TemplateDefinitions: how each kind of host is given its files and made to start."""

from __future__ import annotations

import abc
import json
from collections.abc import Sequence
from dataclasses import dataclass

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import assets

STATE = "/var/lib/k8s-containerized"
BOOTSTRAP_UNIT = "k8s-containerized-bootstrap.service"


@dataclass(frozen=True)
class Seed:
    """What a node is born with. Each part is a value, or a Heat function that gives one."""

    bundle: object  # an archive
    credentials: object  # an archive
    node_json: object
    ssh_keys: object


class TemplateDefinition(abc.ABC):
    # Stands before the document, which is JSON.
    header: str

    @abc.abstractmethod
    def document(self, seed: Seed) -> dict[str, object]: ...

    def user_data(self, seed: Seed) -> str:
        return self.header + json.dumps(self.document(seed))

    def user_data_function(self, seed: Seed) -> dict[str, object]:
        """The same, for Heat to work out. It encodes the JSON, so no value is spliced in."""
        return {"list_join": ["", [self.header, self.document(seed)]]}


class CloudInitDefinition(TemplateDefinition):
    header = "#cloud-config\n"

    def document(self, seed: Seed) -> dict[str, object]:
        private = {"encoding": "b64", "permissions": "0600"}
        unit = assets.text(f"host/{BOOTSTRAP_UNIT}")
        return {
            "ssh_authorized_keys": seed.ssh_keys,
            "write_files": [
                {"path": f"{STATE}/seed/bundle.tar.gz", "content": seed.bundle, **private},
                {
                    "path": f"{STATE}/seed/credentials.tar.gz",
                    "content": seed.credentials,
                    **private,
                },
                {"path": f"{STATE}/node.json", "content": seed.node_json},
                {"path": f"/etc/systemd/system/{BOOTSTRAP_UNIT}", "content": unit},
            ],
            "runcmd": [["systemctl", "enable", "--now", "--no-block", BOOTSTRAP_UNIT]],
        }


DEFINITIONS: dict[str, TemplateDefinition] = {"k8s-containerized": CloudInitDefinition()}
DEFAULT_OS_DISTRO = "k8s-containerized"


def for_distro(os_distro: str, also_cloud_init: Sequence[str] = ()) -> TemplateDefinition:
    known = dict.fromkeys(also_cloud_init, DEFINITIONS[DEFAULT_OS_DISTRO]) | DEFINITIONS
    for name, definition in known.items():
        if name.lower() == os_distro.strip().lower():
            return definition
    raise Refused(
        f"The image's os_distro is {os_distro[:60]!r}; "
        f"this driver knows {', '.join(sorted(known))}."
    )
