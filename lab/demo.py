"""tools/demo: creates a cluster as a tenant would. It runs under `tools/lab exec`."""

import argparse
import json
import os
import shlex
import sys
import time

from lab import accounts, cli, layout, options
from lab.machines import record
from lab.processes import LabError, run, say, wait_for

NAME = "demo"
KUBECONFIG = layout.RUN / "demo" / "config"
STEP_PREFIX = "k8s-containerized: "
NEXT = """
The cluster is ready. Things to try, in a shell of the lab's cloud:

  sudo tools/lab exec env KUBECONFIG={kubeconfig} bash
    kubectl get pods --all-namespaces
    kubectl run hello --rm -it --restart=Never --image=$LAB_REGISTRY/busybox:latest -- sh
    openstack coe cluster show demo
    openstack server list

And from outside:

  sudo tools/lab node {master} system-container list
  sudo tools/lab down"""


def openstack(*arguments: str) -> str:
    say(f"$ openstack {' '.join(arguments)}")
    return run("openstack", *arguments)


def status() -> str | None:
    """Return the cluster's status from Magnum's API. The client takes seconds to start."""
    clusters = accounts.session().get(f"{layout.MAGNUM}/v1/clusters").json()["clusters"]
    return next((str(each["status"]) for each in clusters if each["name"] == NAME), None)


def follow_consoles(shown: dict[str, int]) -> None:
    for server in record.everyone():
        if server.name.startswith(f"{NAME}-") and server.console_log.exists():
            text = server.console_log.read_text(errors="replace").rpartition("\n")[0]
            steps = [line for line in text.splitlines() if STEP_PREFIX in line]
            for line in steps[shown.get(server.id, 0) :]:
                say(f"  {server.name}: {line.partition(STEP_PREFIX)[2]}")
            shown[server.id] = len(steps)


def wait_for_cluster() -> None:
    # Magnum's own timeout ends this loop.
    shown: dict[str, int] = {}
    while (state := status()) and state.endswith("_IN_PROGRESS"):
        follow_consoles(shown)
        time.sleep(1)
    if state not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        reason = openstack("coe", "cluster", "show", NAME, "-f", "value", "-c", "status_reason")
        raise LabError(f"The cluster is {state}: {reason}Remove it with `tools/lab down`.")


def kubectl(*arguments: str) -> str:
    say(f"$ kubectl {shlex.join(arguments)}")
    return run("kubectl", f"--kubeconfig={KUBECONFIG}", *arguments)


def call_a_service(server: str, client: str) -> None:
    """Make a pod on one node call a pod on another node, by the DNS name of its Service."""

    def start(name: str, node: str, script: str) -> None:
        placed = json.dumps({"spec": {"nodeName": node, "terminationGracePeriodSeconds": 0}})
        pod = (f"--image={os.environ['LAB_REGISTRY']}/busybox:latest", f"--overrides={placed}")
        kubectl("run", name, "--restart=Never", *pod, "--", "sh", "-c", script)

    try:
        start("web", server, f"echo Hello from {server} >/tmp/index.html; httpd -f -h /tmp")
        kubectl("expose", "pod", "web", "--port=80")
        start("client", client, "until wget -q -O - web 2>/dev/null; do sleep 1; done")
        kubectl("wait", "pod/client", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=120s")
        print(kubectl("logs", "client"), end="", flush=True)
    finally:
        kubectl("delete", "--ignore-not-found", "pod/client", "pod/web", "service/web")


def main(flags: list[str]) -> None:
    parser = argparse.ArgumentParser()
    cli.add_options(parser)
    # Refuse a lab that was already up with other images, or the demo would seem to test these.
    if flags and parser.parse_args(flags).upstream_images != options.current().upstream_images:
        raise LabError("The running lab has other images. Run `tools/lab down` first.")
    if not status():
        size = ("--master-count", "1", "--node-count", "2", "--timeout", "15")
        openstack("coe", "cluster", "create", NAME, "--cluster-template", "k8s", *size)
        wait_for("Magnum to list the cluster", status, 60)
    wait_for_cluster()
    KUBECONFIG.parent.mkdir(exist_ok=True)
    openstack("coe", "cluster", "config", NAME, "--force", "--dir", str(KUBECONFIG.parent))
    if options.current().instant:
        raise LabError("The lab is up with --instant, so the cluster has no Kubernetes API.")
    print(kubectl("get", "nodes"), end="", flush=True)
    master, *workers = sorted(s.name for s in record.everyone() if s.name.startswith(f"{NAME}-"))
    call_a_service(workers[0], workers[-1])
    print(NEXT.format(kubeconfig=KUBECONFIG, master=master))


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except LabError as error:
        say(str(error))
        sys.exit(1)
