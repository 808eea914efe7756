"""The way from the conductor to the cloud's services. Each call takes time, and faults strike."""

from __future__ import annotations

import contextlib

from heatclient import exc
from keystoneauth1 import exceptions

from k8s_containerized_driver.errors import DriverError
from tests.model.history import Trouble
from tests.model.simulation.heat_api import error

OUTAGES = (Trouble.HEAT_AWAY, Trouble.HEAT_SLOW, Trouble.KEYSTONE_AWAY)


class Network:
    def __init__(self, scheduler, random, pause, begin):
        """`pause(seconds)` switches tasks, and `begin(fault, seconds)` records a fault."""
        self._scheduler, self._random, self._pause, self._begin = scheduler, random, pause, begin
        self._outages = []
        # Faults that wait for the next write to Heat.
        self.armed = []

    def inject(self, fault):
        if fault.trouble in OUTAGES:
            self._begin(fault, fault.seconds)
            self._outages.append(fault)
            self._scheduler.sleep(fault.seconds)
            self._outages.remove(fault)
        else:
            self.armed.append(fault)

    def service(self, name, call):
        """Wrap a method of one of the driver's clients for Nova, Neutron, Glance or Keystone."""

        def calling(*arguments, **options):
            self._travel()
            if self._has(Trouble.KEYSTONE_AWAY):
                raise DriverError(f"A call to the {name} service failed: Keystone is unavailable.")
            result = call(*arguments, **options)
            self._travel()
            return result

        return calling

    def heat_read(self, call):
        def calling(*arguments, **options):
            self._reach_heat()
            result = call(*arguments, **options)
            self._travel(to_heat=True)
            return result

        return calling

    def heat_write(self, call):
        def calling(*arguments, **options):
            def unanswered():
                with contextlib.suppress(exc.HTTPException):
                    call(*arguments, **options)

            self._reach_heat()
            if not self.armed:
                result = call(*arguments, **options)
                self._travel(to_heat=True)
                return result
            fault = self.armed.pop(0)
            delay = fault.seconds if fault.trouble is Trouble.WRITE_LATE else 0
            self._begin(fault, delay)
            self._scheduler.spawn("late write", unanswered, delay=delay)
            self._travel(to_heat=True)
            raise error(exc.HTTPInternalServerError, "MessagingTimeout", "Timed out.")

        return calling

    def _has(self, trouble):
        return any(each.trouble is trouble for each in self._outages)

    def _travel(self, to_heat=False):
        is_slow = to_heat and self._has(Trouble.HEAT_SLOW)
        self._pause(self._random.uniform(5, 40) if is_slow else self._random.uniform(0.01, 0.2))

    def _reach_heat(self):
        self._travel(to_heat=True)
        if self._has(Trouble.HEAT_AWAY):
            raise exceptions.ConnectFailure("Unable to establish connection to Heat.")
        if self._has(Trouble.KEYSTONE_AWAY):
            raise error(exc.HTTPServiceUnavailable, "", "Keystone is temporarily unavailable.")
