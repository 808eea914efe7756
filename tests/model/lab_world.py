"""The lab as a scenario's world: real Magnum, Heat and Keystone, reached through their APIs."""

import contextlib
import threading
import time
import uuid

from keystoneauth1 import exceptions

from lab import catalog, layout
from tests.functional import harness as h
from tests.model import history
from tests.model.generator import Profile
from tests.model.history import VERSIONS, Group, Kind, Receipt, Snapshot, Trouble

HEADERS = {"OpenStack-API-Version": "container-infra latest"}
# For each trouble: the service, what is done to it, and what undoes that. Heat is not killed,
# since it would lose its engine's messages, and its stacks would then wait for their timeouts.
STAGING = {
    Trouble.HEAT_SLOW: ("heat", "pause", "resume"),
    Trouble.KEYSTONE_AWAY: ("keystone", "kill", "start"),
    Trouble.CONDUCTOR_DIES: ("magnum", "kill", "start"),
}
# From the API's answer until the conductor has given the request to the driver, at the most.
CAST_SECONDS = 5
# A service that has just come back may still fail the calls that it had.
AFTERMATH_SECONDS = 5
LEASE_SECONDS = 60
# Reading all of a cluster more often while it is in progress would slow the lab down.
FULL_LOOK_SECONDS = 20
UPDATABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_FAILED")


class World:
    def __init__(self):
        self.faults, self._start = [], time.monotonic()
        self._one_outage = threading.Lock()
        self.templates = {version: _template(version) for version in VERSIONS}
        versions = h.session().get(f"{layout.MAGNUM}/").json()["versions"]
        self.profile = Profile(
            burst_sizes=(6, 12, 16, 16, 18),
            gaps=(0, 0, 0.1, 0.5, 1, 3),
            troubles=(*STAGING, Trouble.SERVER_LOST),
            # The longest outlasts a request's lease.
            fault_seconds=(5, 20, 20, 70),
            # An outage strikes the other clusters' bursts too.
            fault_rate=0.25,
            loses_servers_in_a_burst=False,
            has_node_labels=int(versions[0]["max_version"].partition(".")[2]) >= 14,
        )

    def now(self):
        return time.monotonic() - self._start

    def sleep(self, seconds):
        time.sleep(max(seconds, 0))

    def new_cluster(self):
        return Cluster(self)

    def delete_templates(self):
        for each in self.templates.values():
            _magnum("DELETE", f"clustertemplates/{each}")

    def has_outage(self):
        """A dead conductor's requests are found out only when their leases end."""
        deaths = [each for each in self.faults if each.trouble is Trouble.CONDUCTOR_DIES]
        is_recent = any(self.now() < each.began + LEASE_SECONDS for each in deaths)
        return is_recent or self._one_outage.locked()

    def inject(self, fault):
        with self._one_outage:
            if fault.server:
                h.session().delete(f"{catalog.api('nova')}/servers/{fault.server.id}")
                fault.began = fault.ended = self.now()
                self.faults.append(fault)
                return
            service, action, undo = STAGING[fault.trouble]
            fault.began = self.now()
            self.faults.append(fault)
            try:
                h.service(service, action)
                self.sleep(0 if fault.trouble is Trouble.CONDUCTOR_DIES else fault.seconds)
            finally:
                h.service(service, undo)
                self.sleep(AFTERMATH_SECONDS)
                fault.ended = self.now()


class Cluster:
    def __init__(self, world):
        self._world, self._threads, self._errors = world, [], []
        # Magnum chooses the UUID, and the answer that has it may be lost.
        self._name = f"r{uuid.uuid4().hex[:7]}"
        self._path = f"clusters/{self._name}"
        self._next_full_look = 0

    def start(self, burst):
        world = self._world
        for fault in (each for each in burst.faults if each.delay < 0):
            world.inject(fault)
        actions = [(self._send, each) for each in burst.requests]
        actions += [(world.inject, each) for each in burst.faults if each.delay >= 0]
        self._threads = [threading.Timer(each.delay, self._try, (do, each)) for do, each in actions]
        for thread in self._threads:
            thread.start()

    def is_quiet(self, seen):
        if self._errors:
            raise self._errors[0]
        is_sending = any(each.is_alive() for each in self._threads)
        is_heat_busy = any(status.endswith("IN_PROGRESS") for _, status in seen.stacks.values())
        return not (is_sending or is_heat_busy or self._world.has_outage())

    def observe(self):
        """Return None if a service does not answer, or if the cluster is still changing."""
        with contextlib.suppress(exceptions.ClientException):
            return self._observe()
        return None

    def review(self, burst):
        """Work out from the API's answers which requests the driver must have had."""
        deaths = [each for each in burst.faults if each.trouble is Trouble.CONDUCTOR_DIES]
        outages = [each for each in burst.faults if not each.server]
        for request in burst.possible():
            # The lab's Magnum is one process, so its death also loses the casts under way.
            may_be_lost = any(_overlaps(each, request) for each in deaths)
            if may_be_lost or _may_be_gated(burst, request):
                request.receipt = Receipt.UNKNOWN
            ends = [each.ended for each in outages if _overlaps(each, request)]
            request.arrived = max([request.arrived, *ends])
        # A failure that the next request clears at once is too brief for this test to see.
        burst.failures_shown = [each.sent for each in burst.requests if each.delay > 0]

    def _try(self, action, argument):
        try:
            action(argument)
        except Exception as error:  # noqa: BLE001 - is_quiet raises it in the scenario's thread
            self._errors.append(error)

    def _observe(self):
        # Magnum comes first, so that Nova is at least as new as the status that Magnum shows.
        try:
            cluster = _magnum("GET", self._path, raise_exc=True).json()
        except exceptions.NotFound:
            cluster = None
        is_busy = cluster and cluster["status"].endswith("IN_PROGRESS")
        if is_busy and self._world.now() < self._next_full_look:
            return None
        self._next_full_look = self._world.now() + FULL_LOOK_SECONDS
        listed = []
        if cluster:
            listed = _magnum("GET", f"{self._path}/nodegroups", raise_exc=True).json()["nodegroups"]
        groups = {}
        for name in (each["name"] for each in listed):
            group = _magnum("GET", f"{self._path}/nodegroups/{name}", raise_exc=True).json()
            fields = ("status", "status_reason", "node_count", "version", "labels", "stack_id")
            groups[name] = Group(*(group[each] for each in fields))
        stacks = {
            each["id"]: (each["stack_name"], each["stack_status"])
            for each in h.heat("stacks")["stacks"]
            if each["stack_name"].startswith(self._name)
        }
        servers = frozenset(
            history.server(each["name"], each["id"])
            for each in h.cloud("servers")
            if each["name"].startswith(self._name)
        )
        if not cluster:
            return Snapshot(stacks=stacks, servers=servers)
        shown = (cluster[each] for each in ("status", "status_reason", "coe_version", "labels"))
        return Snapshot(*shown, groups, stacks, servers)

    def _send(self, request):
        method, path, body = self._http(request)
        request.sent = self._world.now()
        with contextlib.suppress(exceptions.ClientException):
            status = _magnum(method, path, body).status_code
            if status < 500:
                request.receipt = Receipt.TAKEN if status < 400 else Receipt.REJECTED
        request.arrived = self._world.now() + CAST_SECONDS

    def _http(self, request):
        path, group, count = self._path, request.group, request.count
        templates = self._world.templates
        create = {"name": self._name, "cluster_template_id": templates[VERSIONS[0]]}
        resize = {"nodegroup": group, "node_count": count, "nodes_to_remove": request.entries}
        upgrade = {"nodegroup": group, "cluster_template": templates.get(request.version)}
        return {
            Kind.CREATE: ("POST", "clusters", create | {"node_count": count, "create_timeout": 10}),
            Kind.RESIZE: ("POST", f"{path}/actions/resize", resize),
            Kind.UPDATE: ("PATCH", path, _patch({"node_count": count})),
            Kind.UPGRADE: ("POST", f"{path}/actions/upgrade", upgrade | {"max_batch_size": 3}),
            Kind.DELETE: ("DELETE", path, None),
            Kind.GROUP_CREATE: ("POST", f"{path}/nodegroups", {"name": group, "node_count": count}),
            Kind.GROUP_UPDATE: ("PATCH", f"{path}/nodegroups/{group}", _patch(request.patch)),
            Kind.GROUP_DELETE: ("DELETE", f"{path}/nodegroups/{group}", None),
        }[request.kind]


def _magnum(method, path, body=None, raise_exc=False):
    url = f"{layout.MAGNUM}/v1/{path}"
    return h.session().request(url, method, json=body, headers=dict(HEADERS), raise_exc=raise_exc)


def _patch(values):
    """Magnum's API takes a dictionary only as text."""
    return [
        {
            "op": "replace",
            "path": f"/{name}",
            "value": str(value) if isinstance(value, dict) else value,
        }
        for name, value in values.items()
    ]


def _template(version):
    template = {
        "name": f"random-{uuid.uuid4().hex[:6]}",
        "coe": "kubernetes",
        "image_id": "instant",
        "flavor_id": "m1.small",
        "master_flavor_id": "m1.small",
        "external_network_id": "public",
        "dns_nameserver": layout.CLOUD_ADDRESS,
        "floating_ip_enabled": False,
        "labels": {"kube_tag": version},
    }
    return _magnum("POST", "clustertemplates", template, raise_exc=True).json()["uuid"]


def _overlaps(fault, request):
    return fault.began <= request.arrived and request.sent <= fault.ended


def _may_be_gated(burst, request):
    """Return whether the conductor may have dropped a cast because of a status."""
    others = [each for each in burst.possible() if each is not request]
    earlier = [each for each in others if each.sent < request.arrived]
    if request.kind is Kind.UPDATE:
        return bool(earlier) or not burst.before.status.endswith("COMPLETE")
    if request.kind is Kind.GROUP_UPDATE:
        group = burst.before.groups.get(request.group)
        is_going = any(r.kind is Kind.GROUP_DELETE and r.group == request.group for r in earlier)
        if is_going or not group or group.status not in UPDATABLE:
            return True
    return request.kind is not Kind.DELETE and any(each.kind is Kind.DELETE for each in earlier)
