"""Measures the memory use and the API requests of a worker with no pods."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

from lab import layout
from lab.bench import cloud
from lab.machines.record import Record
from lab.processes import LabError, run

# A master polls more often for five minutes after a job. After this long, it is idle too.
SECONDS = 320
# The agent's own poll, which comes too seldom to wait for: a login and a request, once an hour.
HOURLY_REQUESTS = 2
JOB_START_SECONDS = 15
STATE = "/var/lib/k8s-containerized"
# Prints the memory use of each process, except those that the host image runs anyway.
MEMORY = """
for process in /proc/[0-9]*; do
    grep -qE 'containerd|kube|flannel|network-policy|api-proxy|k8s-containerized' $process/cgroup &&
        cat $process/smaps_rollup
done 2>/dev/null; true
"""
# Prints the size of the answer to the agent's request.
POLL = f"""
source {STATE}/current/fragments/lib/common.sh
source {STATE}/current/fragments/lib/heat.sh
server_metadata "$(keystone_token "$SERVER_LOGIN")" | wc --bytes
"""
# Prints when Heat made each job, and when the agent started it.
JOBS = f"for job in {STATE}/jobs/*; do cat $job/created; stat --format=%Y $job/script; done"
# A rule that counts the connections to Keystone and Heat. curl opens one for each request.
COUNTER = ("--protocol=tcp", "--syn", "--match=multiport", "--dports=5000,8004")


@dataclass(frozen=True)
class Idle:
    # Anonymous memory excludes mapped files, which the kernel can evict. PSS includes them.
    anonymous_mib: float
    proportional_mib: float
    requests_per_minute: float
    # After an upgrade, whose jobs stay in the answer.
    poll_kib: float
    job_start_seconds: float


def measure(cluster: cloud.Cluster, server: Record) -> Idle:
    """Watch the worker until its master is idle too, and then give it the jobs of an upgrade."""

    def on_server(*command: str) -> str:
        return run(layout.CHECKOUT / "tools/lab", "node", server.id, *command)

    on_server("iptables", "--table=mangle", "--append=OUTPUT", *COUNTER)
    time.sleep(SECONDS)
    rules = on_server(
        "iptables", "--table=mangle", "--list=OUTPUT", "--verbose", "--exact", "--numeric"
    )
    rate = int(rules.splitlines()[-1].split()[0]) * 60 / SECONDS + HOURLY_REQUESTS / 60
    lines = [line.split() for line in on_server("bash", "-c", MEMORY).splitlines()]
    anonymous, proportional = (
        sum(int(line[1]) for line in lines if line[0] == name) / 1024
        for name in ("Pss_Anon:", "Pss:")
    )

    cluster.post("actions/upgrade", cluster_template=cloud.template("node"), max_batch_size=2)
    cluster.settle(2)
    times = on_server("bash", "-c", JOBS).split()
    made = (datetime.fromisoformat(each[:19]).replace(tzinfo=UTC) for each in times[::2])
    delay = max(int(at) - each.timestamp() for each, at in zip(made, times[1::2], strict=True))
    if delay > JOB_START_SECONDS:
        raise LabError(f"An idle worker took {delay:.0f} s to start a job.")
    return Idle(anonymous, proportional, rate, int(on_server("bash", "-c", POLL)) / 1024, delay)
