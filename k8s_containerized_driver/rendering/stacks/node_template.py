"""The Heat template and the bundle that nodes with the same settings share."""

from __future__ import annotations

import datetime
import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import bundle, roles
from k8s_containerized_driver.rendering.node.definitions import Seed, TemplateDefinition
from k8s_containerized_driver.rendering.stacks import ports
from k8s_containerized_driver.spec.cluster import ClusterSpec, Group

# Nova's limit, which counts the base64.
USER_DATA_LIMIT = 65535
EXAMPLE_ADDRESS = "192.168.100.100"


class TooLarge(Refused):
    def __init__(self, role: roles.Role, size: int) -> None:
        super().__init__(
            f"A {role.name}'s user data would be {size} bytes, and Nova's limit is "
            f"{USER_DATA_LIMIT}. Shorten the *_options labels or the registry logins, or have the "
            "operator point [k8s_containerized] node_ca_file at a file with only this cloud's CAs."
        )
        self.size = size


@dataclass(frozen=True)
class NodeTemplate:
    spec: ClusterSpec
    definition: TemplateDefinition
    role: roles.Role
    bundle: str
    fetched: str | None
    # The deadlines are node properties, so that later nodes can share the template and the bundle.
    deadlines: dict[str, int]

    @classmethod
    def of(
        cls,
        spec: ClusterSpec,
        definition: TemplateDefinition,
        role: roles.Role,
        ca_certificate: str,
        now: datetime.datetime,
        steps: Sequence[str] = (),
        more_files: Mapping[str, str] = MappingProxyType({}),
    ) -> NodeTemplate:
        """`steps` take the place of the role's own steps at the first boot."""
        if spec.labels.selinux_mode == "enforcing" and not definition.has_selinux:
            raise Refused(
                "The label selinux_mode is enforcing, but only Fedora CoreOS hosts have SELinux."
            )
        files = bundle.for_bootstrap(spec, role, ca_certificate, steps) | dict(more_files)
        fetched = None
        if roles.FETCH_STEP in role.bootstrap:
            files, rest = bundle.split(files)
            fetched = archive.pack(rest)
        packed = archive.pack(archive.under("bootstrap", bundle.shortened(files)))
        times = deadlines(now, spec.timeout_minutes, role)
        return cls(spec, definition, role, packed, fetched, times)

    def files(self, template: str, stem: str) -> dict[str, str]:
        """Return STEM.yaml, rendered from `template`, and the bundles that it refers to."""
        is_master = self.role is roles.MASTER
        own: dict[str, object] = {
            "NODE_NAME": {"get_param": "name"},
            **{name.upper(): {"get_param": name} for name in self.deadlines},
        }
        fragments_id = str(uuid.uuid5(uuid.UUID(self.spec.uuid), self.fetched or ""))
        if is_master:
            own |= {
                "NODE_IP": {"get_param": "address"},
                "PUBLIC_IP": {"get_param": "public_address"},
                "FRAGMENTS": fragments_id,
            }
        else:
            own |= {"STACK": {"get_param": "stack"}, "HANDLE": {"get_param": "handle"}}
        has_zone = bool(self.spec.labels.availability_zones or self.spec.labels.availability_zone)
        if has_zone:
            own["ZONE"] = {"get_param": "zone_label"}
        if is_master and self.spec.labels.etcd_volume_size:
            own["ETCD_VOLUME"] = {"get_resource": "etcd_volume"}
        seed = Seed(
            bundle={"get_file": f"{stem}.bundle"},
            credentials={"get_param": "credentials"},
            node_json={
                "list_join": ["", [{"map_merge": [own, {"get_param": ["placement", "values"]}]}]]
            },
            ssh_keys=list(self.spec.ssh_keys),
        )
        text = assets.render(
            template,
            spec=self.spec,
            address=ports.address("port", {"get_param": ["placement", "subnet"]}),
            fragments_id=fragments_id,
            server="kube-master" if is_master else "kube-minion",
            has_zone=has_zone,
            fetched_file=f"{stem}-fetched.bundle",
            etcd_volume=is_master and self.spec.labels.etcd_volume_size,
            user_data=self.definition.user_data_function(seed),
        )
        files = {f"{stem}.yaml": text, f"{stem}.bundle": self.bundle}
        return files | ({f"{stem}-fetched.bundle": self.fetched} if self.fetched else {})

    def properties(self, name: str, group: Group, position: int) -> dict[str, object]:
        """Return a node's properties. `position` counts from 0 among the nodes created together."""
        found: dict[str, object] = {
            "name": name,
            "image": group.image,
            "flavor": group.flavor,
            **self.deadlines,
        }
        if self.role is roles.MASTER:
            found["timeout"] = self.spec.timeout_minutes * 60
        return (
            found if self.spec.joins_server_group(position) else found | {"in_server_group": False}
        )

    def example_user_data(self, name: str, credentials: str) -> str:
        """Return user data with example addresses. Refuse it if it is too large for Nova."""
        values = {"NODE_NAME": name, "API_ADDRESS": EXAMPLE_ADDRESS}
        if self.role is roles.MASTER:
            values |= {"NODE_IP": EXAMPLE_ADDRESS, "PUBLIC_IP": EXAMPLE_ADDRESS}
            values["FRAGMENTS"] = self.spec.uuid
        else:
            values |= {"STACK": f"{name}/{self.spec.uuid}", "HANDLE": "job_r1000_join_handle"}
        values |= {f"MASTER_{i}": EXAMPLE_ADDRESS for i in range(self.spec.masters.count)}
        times = {key.upper(): value for key, value in self.deadlines.items()}
        seed = Seed(self.bundle, credentials, json.dumps(values | times), list(self.spec.ssh_keys))
        text = self.definition.user_data(seed)
        if size(text, self.definition) > USER_DATA_LIMIT:
            raise TooLarge(self.role, size(text, self.definition))
        return text


def size(user_data: str, definition: TemplateDefinition) -> int:
    return (len(user_data.encode()) + definition.heat_adds + 2) // 3 * 4


def deadlines(now: datetime.datetime, timeout_minutes: int, role: roles.Role) -> dict[str, int]:
    """Return the time of the request, and the time by which a node must report its first boot.

    Nodes give up just before Heat does, so that they can report the cause. Masters give up first,
    because a master's failure also makes the workers fail.
    """
    seconds = timeout_minutes * 60
    issued = int(now.timestamp())
    margin = min(90, seconds // 4) if role is roles.MASTER else min(60, seconds // 6)
    return {"issued_at": issued, "report_by": issued + seconds - margin}
