"""A server's details, stored on disk for its launcher and for `tools/lab`."""

import json
from dataclasses import dataclass
from pathlib import Path

from lab import layout
from lab.processes import LabError


@dataclass(frozen=True)
class Nic:
    namespace: str
    tap: str
    mac: str
    address: str  # with its prefix length
    gateway: str
    mtu: int

    @classmethod
    def of_port(
        cls, network_id: str, port_id: str, mac: str, ip: str, cidr: str, gateway: str, mtu: int
    ) -> "Nic":
        address = f"{ip}/{cidr.partition('/')[2]}"
        return cls(f"net{network_id[:8]}", f"tap{port_id[:8]}", mac, address, gateway, mtu)


@dataclass(frozen=True)
class Record:
    id: str
    name: str
    # The host UID that is mapped to root on this server.
    first_uid: int
    nic: Nic
    is_virtual_machine: bool
    zone: str = ""

    @property
    def directory(self) -> Path:
        return layout.SERVERS / self.id

    @property
    def user_data(self) -> Path:
        return self.directory / "user-data"

    @property
    def console_log(self) -> Path:
        return layout.LOGS / f"console-{self.id}.log"

    @property
    def pid_file(self) -> Path:
        return self.directory / "init.pid"

    @property
    def power_cut(self) -> Path:
        """Return the path of a marker file that makes Nova's stop action cut the power."""
        return self.directory / "power-cut"

    def init_pid(self) -> int | None:
        """Return the PID of the server's init or QEMU in the lab's namespace, or None if off."""
        try:
            return int(self.pid_file.read_text())
        except (FileNotFoundError, ValueError):
            return None

    def save(self) -> None:
        self.directory.mkdir(parents=True)
        draft = self.directory / "server.json.new"
        draft.write_text(json.dumps(vars(self) | {"nic": vars(self.nic)}))
        draft.rename(self.directory / "server.json")


def everyone() -> list[Record]:
    records = []
    for path in layout.SERVERS.glob("*/server.json"):
        try:
            fields = json.loads(path.read_text())
        except FileNotFoundError:  # deleted meanwhile
            continue
        records.append(Record(**fields | {"nic": Nic(**fields["nic"])}))
    return records


def find(name_or_id: str) -> Record:
    records = everyone()
    matches = [record for record in records if name_or_id in (record.id, record.name)]
    if len(matches) > 1:
        raise LabError(f"Several servers are named {name_or_id}; give the ID.")
    if not matches:
        names = ", ".join(sorted(record.name for record in records)) or "none"
        raise LabError(f"No server has the name or ID {name_or_id}. The servers are: {names}.")
    return matches[0]
