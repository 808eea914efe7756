"""The calls of cluster-autoscaler 1.34's magnum provider, in its order and with its demands.

Where it asserts a value's type, and so would panic, this asserts too.
"""

import uuid

from keystoneauth1 import adapter, session
from keystoneauth1.identity import v3

from lab import catalog

NO_SERVER_YET = "kube-minion"


class Autoscaler:
    def __init__(self, config, cluster_uuid):
        own = config["Global"]
        login = v3.Password(
            own["auth-url"],
            user_id=own["user-id"],
            password=own["password"],
            project_id=own["tenant-id"],
        )
        self.session = session.Session(login, verify=catalog.ca_file() or True)
        where = {"interface": "public", "region_name": own.get("region")}
        latest = {"OpenStack-API-Version": "container-infra latest"}
        self.magnum = adapter.Adapter(
            self.session, "container-infra", "magnum", additional_headers=latest, **where
        )
        self.heat = adapter.Adapter(self.session, "orchestration", "heat", **where)
        self.nova = adapter.Adapter(self.session, "compute", "nova", **where)
        self.cluster = f"/clusters/{cluster_uuid}"
        assert self.magnum.get(self.cluster).json()["uuid"] == cluster_uuid
        self.stacks, self.counts = {}, {}

    def groups(self):
        """Those that --node-group-auto-discovery=magnum:role=worker finds."""
        listed = self.magnum.get(f"{self.cluster}/nodegroups").json()["nodegroups"]
        details = (self.group(each["uuid"]) for each in listed if each["role"] != "master")
        found = {g["name"]: g for g in details if g["max_node_count"] and g["role"] == "worker"}
        for group in found.values():
            # It reads the count once in its life, and guesses at a flavor that is given by name.
            self.counts.setdefault(group["uuid"], group["node_count"])
            self.nova.get(f"/flavors/{group['flavor_id']}", raise_exc=False)
        return found

    def group(self, group_id):
        return self.magnum.get(f"{self.cluster}/nodegroups/{group_id}").json()

    def find(self, stack_id):
        name = self.heat.get(f"/stacks/{stack_id}").json()["stack"]["stack_name"]
        return f"/stacks/{name}/{stack_id}"

    def minions(self, group_id):
        """It looks this up once in its life."""
        if group_id not in self.stacks:
            root = self.find(self.group(group_id)["stack_id"])
            resource = self.heat.get(f"{root}/resources/kube_minions").json()["resource"]
            self.stacks[group_id] = self.find(resource["physical_resource_id"])
        return self.stacks[group_id]

    def refs_map(self, group_id):
        outputs = self.heat.get(self.minions(group_id)).json()["stack"].get("outputs", [])
        found = {each["output_key"]: each["output_value"] for each in outputs}.get("refs_map", {})
        assert isinstance(found, dict), outputs
        assert all(isinstance(each, str) for each in found.values()), found
        return found

    def nodes(self, group_id):
        """Each one's state, by its provider ID."""
        members = self.heat.get(f"{self.minions(group_id)}/resources").json()["resources"]
        references, found = self.refs_map(group_id), {}
        for member in members:
            index, status = member["resource_name"], member["resource_status"]
            server = references.get(index, NO_SERVER_YET)
            real = None if server == NO_SERVER_YET else f"openstack:///{server}"
            fake = f"fake:///{group_id}/{index}"
            if status == "DELETE_IN_PROGRESS" and real:
                found[real] = "deleting"
            elif status in ("INIT_COMPLETE", "CREATE_IN_PROGRESS"):
                found[fake] = "creating"
            elif status == "UPDATE_IN_PROGRESS":
                found[real or fake] = "running" if real and self.has_joined(member) else "creating"
            elif status in ("CREATE_FAILED", "UPDATE_FAILED"):
                out_of_quota = "quota" in member["resource_status_reason"].lower()
                found[fake] = "out of resources" if out_of_quota else "failed"
            elif status in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
                found[real or fake] = "running"
        return found

    def has_joined(self, member):
        parts = self.heat.get(f"/stacks/{member['physical_resource_id']}/resources").json()
        done = {
            r["resource_name"]
            for r in parts["resources"]
            if r["resource_status"] == "CREATE_COMPLETE"
        }
        return {"kube-minion", "node_config_deployment"} <= done

    def group_of(self, provider_id):
        for group in self.magnum.get(f"{self.cluster}/nodegroups").json()["nodegroups"]:
            servers = self.refs_map(group["uuid"]).values() if group["role"] != "master" else ()
            if str(uuid.UUID(provider_id.removeprefix("openstack:///"))) in servers:
                return group["uuid"]
        return None

    def resize(self, group_id, change, *provider_ids):
        """It names a node by its system's UUID, one that has no server by its index, and a server
        that has no Node not at all: give "" for that.
        """
        self.counts[group_id] += change
        request = {"node_count": self.counts[group_id], "nodegroup": group_id}
        if provider_ids:
            request["nodes_to_remove"] = [each.rpartition("/")[2] for each in provider_ids]
        self.magnum.post(f"{self.cluster}/actions/resize", json=request)
