"""Measures the memory use and the API requests of a worker with no pods."""

import time
from dataclasses import dataclass

from lab import layout
from lab.machines.record import Record
from lab.processes import run

SECONDS = 120
# Prints the memory use of each process, except those that the host image runs anyway.
MEMORY = """
for process in /proc/[0-9]*; do
    grep -qE 'containerd|kube|flannel|network-policy|api-proxy|k8s-containerized' $process/cgroup &&
        cat $process/smaps_rollup
done 2>/dev/null; true
"""
# A rule that counts the connections to Keystone and Heat. curl opens one for each request.
COUNTER = ("--protocol=tcp", "--syn", "--match=multiport", "--dports=5000,8004")


@dataclass(frozen=True)
class Idle:
    # Anonymous memory excludes mapped files, which the kernel can evict. PSS includes them.
    anonymous_mib: float
    proportional_mib: float
    requests_per_minute: float


def measure(server: Record) -> Idle:
    def on_server(*command: str) -> str:
        return run(layout.CHECKOUT / "tools/lab", "node", server.id, *command)

    on_server("iptables", "--table=mangle", "--append=OUTPUT", *COUNTER)
    time.sleep(SECONDS)
    rules = on_server(
        "iptables", "--table=mangle", "--list=OUTPUT", "--verbose", "--exact", "--numeric"
    )
    requests = int(rules.splitlines()[-1].split()[0])
    lines = [line.split() for line in on_server("bash", "-c", MEMORY).splitlines()]
    anonymous, proportional = (
        sum(int(line[1]) for line in lines if line[0] == name) / 1024
        for name in ("Pss_Anon:", "Pss:")
    )
    return Idle(anonymous, proportional, requests * 60 / SECONDS)
