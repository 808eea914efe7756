"""Nova's back end, which boots the lab's servers."""

import base64
import itertools
import shutil
from typing import Any

from nova.compute import power_state
from nova.virt import fake, hardware

from lab.machines.launcher import UIDS
from lab.machines.machine import Machine
from lab.machines.record import Nic, Record
from lab.machines.virtual_machine import VirtualMachine
from lab.network import fabric
from lab.processes import wait_for
from lab.standins import instant

# Servers' UID ranges start above the ranges that useradd and systemd give out.
_first_uids = itertools.count(0x70010000, UIDS)
_machines: dict[str, Machine] = {}


class Driver(fake.FakeDriver):
    def spawn(self, context: Any, instance: Any, *arguments: Any, **more: Any) -> None:
        # A virt driver sees an image's custom properties only in system_metadata.
        image = instance.system_metadata.get("image_lab_behaviour", "silent")
        # Neutron binds every port of a server, but the lab gives it a card only for the first.
        vif = more["network_info"][0]
        name, virtual = instance.display_name, image == "node-vm"
        zone = instance.availability_zone
        record = Record(instance.uuid, name, next(_first_uids), _nic(vif), virtual, zone)
        record.save()
        record.user_data.write_bytes(base64.b64decode(instance.user_data or ""))
        _machines[record.id] = machine = VirtualMachine(record) if virtual else Machine(record)
        if image.startswith("node"):
            mappings = more["block_device_info"]["block_device_mapping"]
            volumes = [m["connection_info"]["serial"] for m in mappings if m["boot_index"] != 0]
            machine.create_disks(volumes, image)
            wait_for("Neutron's wiring", lambda: fabric.has_port(record.nic), 60)
            machine.power_on()
        super().spawn(context, instance, *arguments, **more)
        if image in instant.BOOT_SECONDS:
            instant.answer_for(record, lambda: self._status(record.id), image)

    def _status(self, server_id: str) -> str:
        if not (instance := self.instances.get(server_id)):
            return "DELETED"
        return "ACTIVE" if instance.state == power_state.RUNNING else "SHUTOFF"

    def get_info(self, instance: Any, use_cache: bool = True) -> Any:
        if (machine := _booted(instance)) and not machine.is_on:
            return hardware.InstanceInfo(state=power_state.SHUTDOWN)
        return super().get_info(instance)

    def power_on(self, context: Any, instance: Any, *arguments: Any, **more: Any) -> None:
        if machine := _booted(instance):
            machine.power_on()
        super().power_on(context, instance, None)

    def power_off(self, instance: Any, timeout: int = 0, retry_interval: int = 0) -> None:
        if machine := _booted(instance):
            gently = timeout and not machine.record.power_cut.exists()
            (machine.power_off if gently else machine.cut_power)()
        super().power_off(instance)

    def reboot(self, context: Any, instance: Any, network: Any, kind: str, **more: Any) -> None:
        self.power_off(instance, timeout=kind == "SOFT")
        self.power_on(context, instance)

    def destroy(self, context: Any, instance: Any, *arguments: Any, **more: Any) -> None:
        if machine := _booted(instance):
            machine.cut_power()
        if machine := _machines.pop(instance.uuid, None):
            shutil.rmtree(machine.record.directory)
        super().destroy(context, instance, *arguments, **more)

    def get_console_output(self, context: Any, instance: Any) -> bytes:
        return machine.record.console_log.read_bytes() if (machine := _booted(instance)) else b""


def _booted(instance: Any) -> Machine | None:
    """Return the instance's machine, or None if it has never been powered on."""
    machine = _machines.get(instance.uuid)
    return machine if machine and machine.record.console_log.exists() else None


def _nic(vif: Any) -> Nic:
    network = vif["network"]
    subnet = next(each for each in network["subnets"] if each["version"] == 4 and each["ips"])
    address, gateway = subnet["ips"][0]["address"], subnet["gateway"]["address"]
    port = (network["id"], vif["id"], vif["address"])
    return Nic.of_port(*port, address, subnet["cidr"], gateway, network["meta"]["mtu"])
