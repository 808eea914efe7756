"""What happens behind the Nova stand-in, in the background, when a server changes."""

import itertools
import logging
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lab.machines.launcher import UIDS
from lab.machines.machine import Machine
from lab.machines.record import Record
from lab.machines.virtual_machine import VirtualMachine
from lab.standins import api, instant, neutron_state
from lab.standins.api import Document
from lab.standins.glance import Behaviour

LOG = logging.getLogger(__name__)

# Above the ranges that useradd and systemd give out.
_first_uids = itertools.count(0x70010000, UIDS)


class Guest:
    def __init__(self, server: Document, port: Document, behaviour: Behaviour) -> None:
        self._server = server
        self._port_id = port["id"]
        self._behaviour = behaviour
        self._boots = behaviour not in (Behaviour.ANSWER_AT_ONCE, Behaviour.NEVER_ANSWER)
        first_uid = next(_first_uids) if self._boots else 0
        virtual = behaviour is Behaviour.BOOT_VIRTUAL_MACHINE
        nic = neutron_state.nic_of(port)
        self.record = Record(server["id"], server["name"], first_uid, nic, virtual)
        self._machine = VirtualMachine(self.record) if virtual else Machine(self.record)
        # One at a time and in order, as Nova's lock on an instance has it.
        self._tasks = ThreadPoolExecutor(max_workers=1)

    @property
    def has_halted(self) -> bool:
        return self._boots and not self._machine.is_on

    def build(self, user_data: bytes, volumes: list[str]) -> None:
        def work() -> None:
            self.record.save()
            self.record.user_data.write_bytes(user_data)
            if self._boots:
                self._machine.create_disks(volumes, self._behaviour.value)
                with api.LOCK:
                    neutron_state.set_plugged(self._port_id, True)
            self._power_on()
            if self._behaviour is Behaviour.ANSWER_AT_ONCE:
                instant.answer_for(self.record, lambda: self._server["status"])

        self._later("spawning", work, "ACTIVE")

    def start(self) -> None:
        self._later("powering-on", self._power_on, "ACTIVE")

    def stop(self, gently: bool) -> None:
        work = self._machine.power_off if gently else self._machine.cut_power
        self._later("powering-off", work, "SHUTOFF")

    def destroy(self, then: Callable[[], None]) -> None:
        def work() -> None:
            if self._boots:
                self._machine.cut_power()
            shutil.rmtree(self.record.directory, ignore_errors=True)
            with api.LOCK:
                neutron_state.set_plugged(self._port_id, False)
                then()

        self._later("deleting", work, "DELETED")
        self._tasks.shutdown(wait=False)

    def _power_on(self) -> None:
        if self._boots:
            self._machine.power_on()

    def _later(self, task_state: str, work: Callable[[], None], status: str) -> None:
        def task() -> None:
            outcome: Document = {"status": status}
            try:
                work()
            except Exception as error:
                LOG.exception("Server %s failed while %s", self.record.name, task_state)
                outcome = {"status": "ERROR", "fault": {"code": 500, "message": str(error)}}
            with api.LOCK:
                self._server.update(outcome)
                if self._server["OS-EXT-STS:task_state"] == task_state:
                    self._server["OS-EXT-STS:task_state"] = None

        self._server["OS-EXT-STS:task_state"] = task_state
        self._tasks.submit(task)
