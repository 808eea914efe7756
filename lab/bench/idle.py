"""What a worker with no pods costs."""

import time
from dataclasses import dataclass

from lab import layout
from lab.machines.record import Record
from lab.processes import run

SECONDS = 120
# Of each process but those that the host image runs anyway.
MEMORY = """
for process in /proc/[0-9]*; do
    grep -qE 'containerd|kube|flannel|api-proxy|k8s-containerized' $process/cgroup &&
        cat $process/smaps_rollup
done 2>/dev/null; true
"""
# A rule that counts the connections to Keystone and Heat. curl opens one for each request.
COUNTER = ("--protocol=tcp", "--syn", "--match=multiport", "--dports=5000,8004")


@dataclass(frozen=True)
class Idle:
    # Without the programs' own files, which the kernel can drop and read again, and with them.
    anonymous_mib: float
    proportional_mib: float
    requests_per_minute: float


def measure(server: Record) -> Idle:
    def on_it(*command: str) -> str:
        return run(layout.CHECKOUT / "tools/lab", "node", server.id, *command)

    on_it("iptables", "--table=mangle", "--append=OUTPUT", *COUNTER)
    time.sleep(SECONDS)
    rules = on_it(
        "iptables", "--table=mangle", "--list=OUTPUT", "--verbose", "--exact", "--numeric"
    )
    requests = int(rules.splitlines()[-1].split()[0])
    lines = [line.split() for line in on_it("bash", "-c", MEMORY).splitlines()]
    anonymous, proportional = (
        sum(int(line[1]) for line in lines if line[0] == name) / 1024
        for name in ("Pss_Anon:", "Pss:")
    )
    return Idle(anonymous, proportional, requests * 60 / SECONDS)
