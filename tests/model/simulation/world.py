"""The simulated world for a scenario: two conductors, one cloud, and the faults of both."""

from __future__ import annotations

import contextlib
import functools
import logging
import random
import traceback
import uuid

from magnum.common import exception

from k8s_containerized_driver.driver import Driver
from tests.model.generator import Profile
from tests.model.history import Group, Kind, Receipt, Snapshot, Trouble
from tests.model.simulation import magnum_service, seams
from tests.model.simulation.heat_api import HeatApi
from tests.model.simulation.network import Network
from tests.model.simulation.scheduler import Killed, Scheduler
from tests.model.simulation.stacks import Engine

CONDUCTORS = ("conductor 1", "conductor 2")
POLL_SECONDS, HEALTH_SECONDS = 10, 60
OPERATIONS = (
    *(f"{verb}_cluster" for verb in ("create", "update", "resize", "upgrade", "delete")),
    *(f"{verb}_nodegroup" for verb in ("create", "update", "delete")),
)


@contextlib.contextmanager
def simulated(seed):
    world = World(seed)
    logger = logging.getLogger("k8s_containerized_driver")
    handler, earlier = _History(world), (logger.level, logger.propagate)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        with seams.patched(world), contextlib.closing(world.scheduler):
            world.start()
            yield world
    finally:
        logger.removeHandler(handler)
        logger.setLevel(earlier[0])
        logger.propagate = earlier[1]


class _History(logging.Handler):
    def __init__(self, world):
        super().__init__()
        self._world = world

    def emit(self, record):
        self._world.log(f"logs: {record.getMessage()}")
        if record.exc_info:
            self._world.crashes.append("".join(traceback.format_exception(*record.exc_info)))


class World:
    profile = Profile(
        burst_sizes=(1, 2, 2, 3, 3, 4, 6),
        gaps=(0, 0.05, 0.3, 1, 2, 5, 15),
        troubles=(*Trouble, Trouble.CONDUCTOR_DIES),
        fault_seconds=(5, 20, 45, 100, 300),
        fault_rate=0.45,
        loses_servers_in_a_burst=True,
        has_node_labels=magnum_service.HAS_NODE_LABELS,
    )

    def __init__(self, seed):
        self.random, self.scheduler = random.Random(f"world {seed}"), Scheduler()
        self.engine = Engine(self.scheduler, self.random, self.log)
        self.heat = HeatApi(self.engine, self.log)
        self.network = Network(self.scheduler, self.random, self.pause, self._begin)
        self.faults, self.trace = [], []
        # Exceptions that are not Magnum's own. Each is a bug in the driver or in the simulation.
        self.crashes = []
        self._cluster = None
        # A conductor's death, and the number of steps that requests may still take before it.
        self._death, self._steps_left = None, 0

    def start(self):
        self.templates = magnum_service.create_templates()
        self._repeat("poll", POLL_SECONDS, magnum_service.status_jobs)
        self._repeat("health job", HEALTH_SECONDS, magnum_service.health_jobs)

    def now(self):
        return self.scheduler.now

    def sleep(self, seconds):
        self.scheduler.sleep(seconds)

    def new_cluster(self):
        self._cluster = Cluster(self)
        return self._cluster

    def log(self, text):
        task = self.scheduler.current
        if not task or not task.is_killed:
            self.trace.append(f"  {self.now():.2f} [{task.name if task else 'user'}] {text}")

    def driver(self):
        made = Driver()
        for name in OPERATIONS:
            setattr(made, name, functools.partial(self._call_driver, getattr(made, name)))
        return made

    def pause(self, seconds):
        """Wait for the cloud or for the clock. By then the driver must have stored its request."""
        task = self.scheduler.current
        if getattr(task, "is_in_driver", False):
            self._note_arrival(task)
        self._step(seconds)

    def oversleep(self, seconds):
        """Stand in for clock.sleep. A long wait wakes less and less often, which saves CPU time."""
        task = self.scheduler.current
        task.sleeps = getattr(task, "sleeps", 0) + 1
        self.pause(max(seconds, min(seconds * task.sleeps / 2, POLL_SECONDS)))

    def before_write(self):
        if self.scheduler.current:
            self._step(self.random.uniform(0.001, 0.03))

    def after_write(self):
        if self._cluster:
            self._cluster.note_statuses()

    def inject(self, fault):
        if fault.trouble is Trouble.SERVER_LOST:
            if self.engine.servers.pop(fault.server.id, None):
                self._begin(fault, 0)
        elif fault.trouble is Trouble.CONDUCTOR_DIES:
            self._death, self._steps_left = fault, int(self.random.expovariate(1 / 25))
        else:
            self.network.inject(fault)

    def disarm(self):
        """Forget the faults of the last burst that found nothing to strike."""
        self._death = None
        self.network.armed.clear()

    def run_in_conductor(self, name, call):
        def run():
            try:
                call()
            except exception.MagnumException as error:
                self.log(f"raises {type(error).__name__}: {error}")
            except Exception:  # noqa: BLE001 - Magnum would only log it
                self.crashes.append(f"{name}: {traceback.format_exc()}")

        return self.scheduler.spawn(name, run, self.random.choice(CONDUCTORS))

    def _repeat(self, name, seconds, jobs):
        def repeat():
            while True:
                for job in jobs():
                    self.run_in_conductor(name, job)
                self.sleep(seconds)

        self.scheduler.spawn("periodic", repeat, delay=self.random.uniform(0, seconds))

    def _begin(self, fault, seconds):
        fault.began, fault.ended = self.now(), self.now() + seconds
        self.faults.append(fault)
        self.log(f"FAULT: {fault}")

    def _step(self, seconds):
        task = self.scheduler.current
        if self._death and task.process and not task.is_killed:
            self._steps_left -= 1
            if self._steps_left < 0:
                self._begin(self._death, 0)
                self._death = None
                for each in self.scheduler.tasks:
                    if each.process == task.process:
                        self.scheduler.kill(each)
        self.scheduler.sleep(seconds)

    def _note_arrival(self, task):
        if not task.is_killed and task.request.receipt is not Receipt.TAKEN:
            task.request.receipt, task.request.arrived = Receipt.TAKEN, self.now()

    def _call_driver(self, operation, *arguments, **options):
        task = self.scheduler.current
        task.request.receipt = Receipt.UNKNOWN
        self._step(self._latency())
        self.log("enters the driver")
        task.is_in_driver = True
        try:
            return operation(*arguments, **options)
        finally:
            self._note_arrival(task)
            task.is_in_driver = False
            self.log("leaves the driver")
            self._step(self._latency())

    def _latency(self):
        """Return the time that a conductor's thread takes for a step, which is long when busy."""
        return self.random.uniform(0, self.random.choice((0.05, 0.05, 0.05, 1.5)))


class Cluster:
    def __init__(self, world):
        self._world, self._uuid = world, str(uuid.uuid4())
        self._burst, self._statuses = None, {}
        self._rows, self._rows_as_of = None, None

    def start(self, burst):
        world, self._burst = self._world, burst
        world.disarm()
        world.trace.clear()
        world.engine.all_servers.clear()
        for fault in burst.faults:
            inject = functools.partial(world.inject, fault)
            world.scheduler.spawn("fault", inject, delay=max(fault.delay, 0))
        for number, request in enumerate(burst.requests, 1):
            send = functools.partial(self._send, f"request {number}", request)
            world.scheduler.spawn("api", send, delay=request.delay)

    def is_quiet(self, seen):
        idle = ("periodic", "poll", "health job")
        return all(task.name in idle for task in self._world.scheduler.tasks)

    def observe(self):
        world, (cluster, groups) = self._world, self._read()
        mine = f"-{self._uuid[:8]}"
        found = {
            "stacks": {s.id: (s.name, s.status) for s in world.heat.top_stacks() if mine in s.name},
            "servers": frozenset(s for s in world.engine.servers.values() if mine in s.name),
        }
        if not cluster:
            return Snapshot(**found)
        by_name = {
            g.name: Group(g.status, g.status_reason, g.node_count, g.version, g.labels, g.stack_id)
            for g in groups
        }
        shown = cluster.status, cluster.status_reason, cluster.coe_version, cluster.labels
        return Snapshot(*shown, by_name, **found)

    def review(self, burst):
        burst.seen |= self._world.engine.all_servers

    def note_statuses(self):
        cluster, groups = self._read()
        statuses = {each.name: f"{each.status}, {each.node_count} nodes" for each in groups}
        statuses["cluster"] = cluster.status if cluster else "gone"
        for name, status in statuses.items():
            if status != self._statuses.get(name):
                self._world.log(f"saves {name} as {status}")
                if name == "cluster" and status.endswith("FAILED"):
                    self._burst.failures_shown.append(self._world.now())
        self._statuses = statuses

    def _read(self):
        if self._rows_as_of != seams.changes():
            clusters = [each for each in seams.rows("cluster") if each.uuid == self._uuid]
            groups = [each for each in seams.rows("nodegroup") if each.cluster_id == self._uuid]
            self._rows, self._rows_as_of = (next(iter(clusters), None), groups), seams.changes()
        return self._rows

    def _send(self, name, request):
        world = self._world
        # It stays rejected unless it passes the API and the conductor's status gate.
        request.sent, request.receipt = world.now(), Receipt.REJECTED
        world.log(f"{name} is the {request}")
        if not (call := magnum_service.accept(request, self._uuid, world.templates)):
            return

        def handle():
            try:
                world.sleep(world.random.uniform(0.005, 0.1))
                call()
            except Killed:
                # The caller of an upgrade waits for the answer, and so knows when there was none.
                if request.kind is Kind.UPGRADE or request.receipt is not Receipt.TAKEN:
                    request.receipt = Receipt.UNKNOWN
                raise
            except exception.MagnumException as error:
                if request.kind is Kind.UPGRADE:
                    is_refusal = isinstance(error, exception.NotSupported)
                    request.receipt = Receipt.REJECTED if is_refusal else Receipt.UNKNOWN
                raise
            finally:
                is_awaited = request.kind is Kind.UPGRADE
                request.arrived = world.now() if is_awaited else min(request.arrived, world.now())

        world.run_in_conductor(name, handle).request = request
