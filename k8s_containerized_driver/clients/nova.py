"""Nova: servers, keypairs, flavors, zones and quotas."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from openstack import exceptions

from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec.quotas import Flavor, Quota

SERVICE = "compute"
SSH_KEY = re.compile(r"(?m)^\s*((?:ssh|ecdsa|sk)-[\w@.-]+)[ \t]+([A-Za-z0-9+/=]+)")
# The statuses of a server whose operating system is running.
RUNNING = ("ACTIVE", "MIGRATING", "VERIFY_RESIZE", "PASSWORD")


@dataclass(frozen=True)
class ServerState:
    is_running: bool
    # Its first fixed IPv4 address.
    address: str | None = None


def _address(server: Any) -> str | None:
    found = (each for network in (server.addresses or {}).values() for each in network)
    fixed = (each for each in found if (each["version"], each["OS-EXT-IPS:type"]) == (4, "fixed"))
    return next((each["addr"] for each in fixed), None)


class Nova:
    def __init__(self, connection: Any) -> None:
        self._sdk = connection
        self._flavors: dict[str, Flavor] = {}

    def server_states(
        self, server_ids: Iterable[str], prefix: str, all_projects: bool = False
    ) -> dict[str, ServerState]:
        """Describe each server that still exists. `prefix` finds most of them in one call."""
        states = {}
        with calling(SERVICE):
            # A proxy's 404 raises here, so it cannot make every server look deleted below. A 403
            # also raises here, for a caller who may not see other projects.
            servers = self._sdk.compute.servers(name=f"^{prefix}", all_projects=all_projects)
            listed = {each.id: each for each in servers}
            for server_id in server_ids:
                try:
                    server = listed.get(server_id) or self._sdk.compute.get_server(server_id)
                except exceptions.NotFoundException:
                    continue
                if "DELETED" not in server.status:
                    states[server_id] = ServerState(server.status in RUNNING, _address(server))
        return states

    def servers_named(self, prefix: str, project_id: str) -> list[dict[str, Any]]:
        """Describe a project's servers to an admin. User data is left out, since it holds keys."""
        fields = ("id", "name", "status", "addresses", "compute_host", "created_at")
        with calling(SERVICE):
            where = {"name": f"^{prefix}", "all_projects": True, "project_id": project_id}
            return [
                {name: getattr(each, name) for name in fields}
                | {"fault": (each.fault or {}).get("message")}
                for each in self._sdk.compute.servers(**where)
            ]

    def console(self, server_id: str, lines: int) -> str:
        with calling(SERVICE):
            return str(self._sdk.compute.get_server_console_output(server_id, lines)["output"])

    def ssh_keys(self, keypair: str | None) -> tuple[str, ...]:
        if not keypair:
            return ()
        with calling(SERVICE):
            try:
                found = self._sdk.compute.get_keypair(keypair)
            except exceptions.NotFoundException:
                raise Refused(f"You have no keypair named {keypair}.") from None
        keys = tuple(map(" ".join, SSH_KEY.findall(found.public_key)))
        if not keys:
            raise Refused(f"The keypair {keypair} holds no SSH public key.")
        return keys

    def flavor(self, name_or_id: str) -> Flavor:
        if name_or_id not in self._flavors:
            with calling(SERVICE):
                found = self._sdk.compute.find_flavor(name_or_id, ignore_missing=False)
            self._flavors[name_or_id] = Flavor(found.vcpus, found.ram, found.name)
        return self._flavors[name_or_id]

    def has_flavor(self, name_or_id: str) -> bool:
        with calling(SERVICE):
            return self._sdk.compute.find_flavor(name_or_id) is not None

    def zones(self) -> dict[str, bool]:
        """Return whether each zone has a host that is enabled, by its name."""
        with calling(SERVICE):
            return {z.name: z.state["available"] for z in self._sdk.compute.availability_zones()}

    def without_config_drive(self, server_ids: Collection[str]) -> list[str]:
        """Return the names of those servers that have no config drive."""
        with calling(SERVICE):
            found = [each for each in self._sdk.compute.servers() if each.id in server_ids]
        return sorted(each.name for each in found if str(each.has_config_drive) != "True")

    def quotas(
        self, server_group_id: str | None = None, user_id: str | None = None
    ) -> dict[str, Quota]:
        """Return the caller's project's quotas, with the members of that server group as used.

        With `user_id`, only that user's members count.
        """
        with calling(SERVICE):
            compute = self._sdk.compute
            limits = compute.get_limits().absolute
            members = set(
                compute.get_server_group(server_group_id).member_ids if server_group_id else ()
            )
            if members and user_id:
                members &= {each.id for each in compute.servers() if each.user_id == user_id}
        found = {
            "instances": (limits.instances, limits.instances_used),
            "cores": (limits.total_cores, limits.total_cores_used),
            "ram": (limits.total_ram, limits.total_ram_used),
            "server_groups": (limits.server_groups, limits.server_groups_used),
            "server_group_members": (limits.server_group_members, len(members)),
        }
        # With unified limits, Nova also shows 0 for one that is not registered and not enforced.
        # So a true 0 is left for Nova to refuse.
        return {name: Quota(limit or None, used) for name, (limit, used) in found.items()}
