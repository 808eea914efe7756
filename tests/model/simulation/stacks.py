"""Heat's engine in memory: it makes a template's resources one at a time, and servers in Nova."""

from __future__ import annotations

import base64
import functools
import io
import json
import tarfile
import uuid
from dataclasses import dataclass, field

import yaml

from tests.model import history

SERVER, WAIT = "OS::Nova::Server", "OS::Heat::WaitCondition"
DEPLOYMENT, PORT = "OS::Heat::SoftwareDeployment", "OS::Neutron::Port"
# The types whose properties matter here. Nested stacks' do too.
EVALUATED = (SERVER, WAIT, DEPLOYMENT, PORT, "OS::Heat::Value")
# A wait condition times out early, since each minute of waiting costs CPU time.
LONGEST_WAIT_SECONDS = 90
GZIP_IN_BASE64 = "H4sI"


class Failure(Exception):
    """A resource failed, and so does each stack above it."""


@dataclass(eq=False)
class Resource:
    type: str
    id: str
    status: str = "INIT_COMPLETE"
    reason: str = ""
    properties: dict = field(default_factory=dict)
    attributes: dict = field(default_factory=dict)
    nested: Stack | None = None
    signals: dict = field(default_factory=dict)


@dataclass(eq=False)
class Stack:
    name: str
    id: str
    created: str
    is_nested: bool = False
    template: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    # Only the values that were given, as in Heat's environment.
    given: dict = field(default_factory=dict)
    tags: tuple = ()
    timeout: int | None = None
    updated: str | None = None
    status: str = "INIT_COMPLETE"
    reason: str = ""
    resources: dict = field(default_factory=dict)
    events: list = field(default_factory=list)
    # The running traversals, oldest first. Only the last one may start on a resource.
    traversals: list = field(default_factory=list)
    loses_its_trust: bool = False

    @property
    def action(self):
        return self.status.partition("_")[0]

    @property
    def is_being_built(self):
        return self.status in ("CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS")

    def parameter(self, name):
        if name.startswith("OS::"):
            return {"OS::stack_name": self.name, "OS::stack_id": self.id}[name]
        schema = self.template["parameters"][name]
        value = self.given.get(name, schema.get("default"))
        return json.loads(value) if schema["type"] == "json" and isinstance(value, str) else value

    def outputs(self):
        found = self.template.get("outputs") or {}
        return {name: self.evaluate(each["value"]) for name, each in found.items()}

    def evaluate(self, value):
        if isinstance(value, list):
            return [self.evaluate(each) for each in value]
        if not isinstance(value, dict):
            return value
        value = {key: self.evaluate(each) for key, each in value.items()}
        function, argument = next(iter(value.items())) if len(value) == 1 else (None, None)
        if function == "get_param":
            name, *path = argument if isinstance(argument, list) else [argument]
            return _follow(self.parameter(name), path)
        if function in ("get_resource", "get_attr"):
            name, *path = argument if isinstance(argument, list) else [argument]
            if not (resource := self.resources.get(name)):
                return None
            found = resource.nested.outputs() if resource.nested else resource.attributes
            return _follow(found, path) if path else found.get("OS::stack_id") or resource.id
        if function == "list_join":
            parts = (each or "" for each in argument[1] or ())
            return argument[0].join(p if isinstance(p, str) else json.dumps(p) for p in parts)
        if function == "str_split":
            return argument[1].split(argument[0])[argument[2]]
        if function == "map_merge":
            return {key: each for part in argument for key, each in (part or {}).items()}
        return value


class Engine:
    def __init__(self, scheduler, random, log):
        self._scheduler, self._random, self._log = scheduler, random, log
        self.stacks = {}
        # Nova's servers by their IDs, and every server that Nova ever had.
        self.servers, self.all_servers = {}, set()
        self._networks, self._ports = set(), {}

    def timestamp(self):
        return f"{self._scheduler.utc():%Y-%m-%dT%H:%M:%SZ}"

    def add(self, name, **fields):
        stack = Stack(name, str(uuid.uuid4()), self.timestamp(), **fields)
        self.stacks[stack.id] = stack
        return stack

    def start(self, stack, action):
        """Start a traversal. An update lets the running one finish its present resource."""
        # The interrupted traversal may be the one that ends the delete. Heat then deletes the
        # stack's trust, and tries to log in with it. The real one does so only sometimes.
        stack.loses_its_trust = action == "DELETE" and stack.is_being_built
        if action == "DELETE":
            self.cancel(stack)
        earlier = list(stack.traversals)
        self._begin(stack, action)

        def traverse():
            try:
                while any(not each.dead for each in earlier):
                    self._scheduler.sleep(1)
                self._converge(stack, action, lambda: stack.traversals[-1] is task)
            except Failure:
                pass
            finally:
                stack.traversals.remove(task)

        task = self._scheduler.spawn("heat", traverse)
        stack.traversals.append(task)

    def cancel(self, stack):
        for task in stack.traversals:
            self._scheduler.kill(task)
        if stack.status.endswith("IN_PROGRESS"):
            self._end(stack, "FAILED", f"Stack {stack.action} cancelled")
        for name, resource in stack.resources.items():
            if resource.status.endswith("IN_PROGRESS"):
                self._mark(stack, name, resource.status.replace("IN_PROGRESS", "FAILED"), "aborted")
                if resource.nested:
                    self.cancel(resource.nested)

    def _begin(self, stack, action):
        stack.status, stack.reason = f"{action}_IN_PROGRESS", f"Stack {action} started"
        stack.updated = None if action == "CREATE" else self.timestamp()

    def _end(self, stack, state, reason):
        stack.status, stack.reason = f"{stack.action}_{state}", reason
        if not stack.is_nested:
            self._log(f"{stack.name} is {stack.status}")

    def _mark(self, stack, name, status, reason="state changed"):
        stack.resources[name].status, stack.resources[name].reason = status, reason
        stack.events.append((self.timestamp(), name, status))

    def _converge(self, stack, action, is_current=lambda: True):
        wanted = {} if action == "DELETE" else stack.template.get("resources") or {}
        steps = [(name, wanted[name]) for name in _in_order(wanted)]
        steps += [(name, None) for name in reversed(stack.resources) if name not in wanted]
        if not stack.is_nested:
            self._scheduler.sleep(self._random.uniform(0.5, 4))
        for name, definition in steps:
            if not is_current():
                return
            try:
                if definition:
                    self._make(stack, name, definition)
                else:
                    self._remove(stack, name)
            except Failure as failure:
                status = stack.resources[name].status.replace("IN_PROGRESS", "FAILED")
                self._mark(stack, name, status, str(failure))
                reason = f"Resource {action} failed: resources.{name}: {failure}"
                if is_current():
                    self._end(stack, "FAILED", reason)
                raise Failure(reason) from None
        if stack.loses_its_trust:
            self._end(stack, "FAILED", "Error deleting project: Authorization failed.")
        elif is_current():
            self._end(stack, "COMPLETE", f"Stack {action} completed successfully")

    def _make(self, stack, name, definition):
        kind, old = definition["type"], stack.resources.get(name)
        is_nested = kind.endswith(".yaml")
        matters = is_nested or kind in EVALUATED
        properties = stack.evaluate(definition.get("properties") or {}) if matters else {}
        if old and _needs_replacing(old, kind, properties):
            self._remove(stack, name)
            old = None
        resource = old or Resource(kind, str(uuid.uuid4()))
        stack.resources[name], resource.properties = resource, properties
        if kind == "OS::Heat::Value":
            resource.attributes = {"value": properties["value"]}
        if old and not is_nested:
            return
        action = "UPDATE" if old else "CREATE"
        self._mark(stack, name, f"{action}_IN_PROGRESS")
        if is_nested:
            nested = resource.nested or self.add(f"{stack.name}-{name}", is_nested=True)
            resource.nested, resource.id = nested, nested.id
            nested.template, nested.files = parse(stack.files[kind]), stack.files
            nested.given = properties
            self._begin(nested, action)
            self._converge(nested, action)
        else:
            self._create(stack, resource)
        self._mark(stack, name, f"{action}_COMPLETE")

    def _create(self, stack, resource):
        properties = resource.properties
        address = f"10.0.{self._random.randrange(256)}.{self._random.randrange(256)}"
        if resource.type == SERVER:
            self.servers[resource.id] = history.server(properties["name"], resource.id)
            self.all_servers.add(self.servers[resource.id])
            self._log(f"Nova makes {properties['name']}")
            self._scheduler.sleep(self._random.uniform(1, 4))
            if subnet := properties["networks"][0].get("subnet"):
                self._ports[resource.id] = subnet
        elif resource.type == WAIT and _is_for_workers(stack, resource):
            self._confirm(stack, resource)
        elif resource.type == WAIT:
            self._wait(stack, resource)
        elif resource.type == "OS::Neutron::Net":
            self._networks.add(resource.id)
        elif resource.type == PORT:
            if properties["network"] not in self._networks:
                raise Failure("NotFound: The network could not be found.")
            self._ports[resource.id] = properties["network"]
            subnet = properties["fixed_ips"][0]["subnet"]
            resource.attributes = {"fixed_ips": [{"ip_address": address, "subnet_id": subnet}]}
        elif resource.type == "OS::Neutron::FloatingIP":
            resource.attributes = {"floating_ip_address": address}
        elif resource.type == "OS::Heat::WaitConditionHandle":
            resource.attributes = {"signal": resource.id}

    def _wait(self, stack, condition):
        """Each server that exists reports success: for its job, or else for its own boot."""
        handle, resources = condition.properties["handle"], stack.resources.values()
        awaited = [
            each.properties["server"]
            for each in resources
            if each.type == DEPLOYMENT
            and handle in each.properties.get("input_values", {}).values()
        ] or [each.id for each in resources if each.type == SERVER]
        self._scheduler.sleep(self._random.uniform(1, 6))
        ready = [self.servers[each].name for each in awaited if each in self.servers]
        if len(ready) < (count := condition.properties.get("count", 1)):
            self._scheduler.sleep(min(condition.properties["timeout"], LONGEST_WAIT_SECONDS))
            raise Failure(f"WaitConditionTimeout: {len(ready)} of {count} received")
        bundles = (text for name, text in sorted(stack.files.items()) if "master" in name)
        report = {"kube_version": next(filter(None, map(_kube_tag, bundles)), None)}
        condition.attributes = {"data": json.dumps(dict.fromkeys(ready, report))}

    def _confirm(self, stack, condition):
        """A master confirms the awaited workers whose servers exist."""
        awaited = json.loads(stack.files["arrivals.json"])["awaited"]
        self._scheduler.sleep(self._random.uniform(1, 6))
        names = {server.name for server in self.servers.values()}
        stem = stack.name.partition(".")[0]
        waiting = [int(index) for index in awaited if f"{stem}-node-{index}" not in names]
        signals = _handle_of(stack, condition)[1].signals
        signals["waiting"] = {"status": "SUCCESS", "data": waiting}
        if waiting:
            self._scheduler.sleep(min(condition.properties["timeout"], LONGEST_WAIT_SECONDS))
            raise Failure("WaitConditionTimeout: 1 of 2 received")
        signals["reports"] = {"status": "SUCCESS", "data": dict.fromkeys(awaited, "{}")}

    def _remove(self, stack, name):
        resource = stack.resources[name]
        self._mark(stack, name, "DELETE_IN_PROGRESS")
        if resource.nested:
            self._begin(resource.nested, "DELETE")
            self._converge(resource.nested, "DELETE")
        elif resource.id in self._ports.values():
            raise Failure("Conflict: There are one or more ports still in use on the network.")
        elif server := self.servers.pop(resource.id, None):
            self._log(f"Nova deletes {server.name}")
            self._scheduler.sleep(self._random.uniform(1, 3))
        self._networks.discard(resource.id)
        self._ports.pop(resource.id, None)
        self._mark(stack, name, "DELETE_COMPLETE")
        del stack.resources[name]


@functools.lru_cache(maxsize=64)
def parse(text):
    return yaml.load(text, yaml.CSafeLoader)


def _handle_of(stack, condition):
    handle = condition.properties["handle"]
    return next((name, each) for name, each in stack.resources.items() if each.id == handle)


def _is_for_workers(stack, condition):
    return "confirmations" in _handle_of(stack, condition)[0]


def _needs_replacing(old, kind, properties):
    if old.type != kind or old.status.startswith("DELETE"):
        return True
    if old.nested:
        return False
    fixed = ("name", "image", "flavor", "networks") if kind == SERVER else ()
    has_changed = any(old.properties.get(key) != properties.get(key) for key in fixed)
    return has_changed or old.status.endswith("FAILED")


def _follow(value, path):
    for key in path:
        value = value[key] if isinstance(value, list) else (value or {}).get(key)
    return value


def _references(value):
    if isinstance(value, dict):
        for key, each in value.items():
            if key in ("get_resource", "get_attr", "depends_on"):
                names = each if isinstance(each, list) else [each]
                yield from names[:1] if key == "get_attr" else names
            else:
                yield from _references(each)
    elif isinstance(value, list):
        for each in value:
            yield from _references(each)


def _in_order(definitions):
    """Return the names with dependencies first. A job's deployments precede its wait condition."""
    needs = {name: list(_references(each)) for name, each in definitions.items()}
    deployments = [name for name, each in definitions.items() if each["type"] == DEPLOYMENT]
    ordered = {}

    def visit(name):
        if name not in ordered:
            is_wait = definitions[name]["type"] == WAIT
            jobs = [each for each in deployments if is_wait and {*needs[each]} & {*needs[name]}]
            for each in (*needs[name], *(job for job in jobs if name not in needs[job])):
                visit(each)
            ordered[name] = None

    # Here a wait blocks the whole stack, so the workers are made before the wait for them.
    for name in sorted(definitions, key=lambda name: "_join" in name or "_confirm" in name):
        visit(name)
    return list(ordered)


@functools.lru_cache(maxsize=64)
def _kube_tag(text):
    """Return the version in a bundle's settings, or None for another file."""
    if not text.startswith(GZIP_IN_BASE64):
        return None
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(text))) as bundle:
        found = [each for each in bundle if each.name.endswith("settings.json")]
        return json.load(bundle.extractfile(found[0])).get("kube_tag") if found else None
