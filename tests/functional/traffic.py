"""A client that writes to the API, and others that call a Service, while a cluster is changed."""

import itertools
import threading

from tests.functional import harness as h

CALL = (
    "trap exit TERM; while true; do"
    ' timeout 5 wget -q -O /dev/null "$SERVED_SERVICE_HOST:8080"'
    " && echo ok || echo failed at $(date +%T); sleep 1; done"
)


def workload(kind, name, pod, **more):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"selector": {"matchLabels": labels}, "template": template, **more}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def budget(name, **limit):
    spec = {"selector": {"matchLabels": {"app": name}}, **limit}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    return kind | {"metadata": {"name": name}, "spec": spec}


def served():
    """Return a Deployment that is set up, as any should be, to outlast the drain of a node."""
    apart = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname"}
    apart |= {"whenUnsatisfiable": "ScheduleAnyway"}
    apart |= {"labelSelector": {"matchLabels": {"app": "served"}}}
    pod = h.web_pod_spec() | {"topologySpreadConstraints": [apart]}
    pod["containers"][0]["lifecycle"] = {"preStop": {"sleep": {"seconds": 5}}}
    return workload("Deployment", "served", pod, replicas=2)


class Traffic:
    """Every worker has a caller. Their logs are read all the time, since a worker may go."""

    def __init__(self, cluster):
        self.cluster, self.acknowledged, self.calls = cluster, set(), {}
        # The clients try these in turn.
        self.kubeconfigs = [cluster.kubeconfig]
        cluster.apply(served(), budget("served", minAvailable=1))
        cluster.kubectl("expose", "deployment", "served", "--port=8080")
        cluster.kubectl("rollout", "status", "deployment/served", "--timeout=120s")
        caller = {"name": "caller", "image": h.BUSYBOX, "command": ["sh", "-c", CALL]}
        caller |= {"imagePullPolicy": "IfNotPresent"}
        cluster.apply(workload("DaemonSet", "caller", {"containers": [caller]}))
        cluster.kubectl("rollout", "status", "daemonset/caller", "--timeout=120s")
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._run, daemon=True)
        self._writer.start()
        h.eventually("the first call", self._count)

    def _kubectl(self, *arguments):
        for path in self.kubeconfigs:
            options = (f"--kubeconfig={path}", "--request-timeout=5s")
            done = self.cluster.kubectl(*arguments, *options, call=h.attempt)
            if done.returncode == 0:
                break
        return done

    def _run(self):
        for number in itertools.count():
            if self._kubectl("create", "configmap", f"written-{number}").returncode == 0:
                self.acknowledged.add(f"written-{number}")
            if number % 2 == 0:
                self._read_logs()
            if self._stopping.wait(2):
                return

    def _read_logs(self):
        options = ("--selector=app=caller", "--prefix", "--tail=-1", "--ignore-errors")
        lines = (each.partition(" ") for each in self._kubectl("logs", *options).stdout.split("\n"))
        for pod, found in itertools.groupby(lines, lambda each: each[0]):
            calls = [text for _, _, text in found if text.startswith(("ok", "failed"))]
            self.calls[pod] = max(calls, self.calls.get(pod, []), key=len)

    def _count(self):
        return sum(each.count("ok") for each in list(self.calls.values()))

    def stop(self):
        self._stopping.set()
        self._writer.join()

    def check_served(self):
        writes, calls = len(self.acknowledged), self._count()
        h.eventually("another write", lambda: len(self.acknowledged) > writes)
        h.eventually("another call", lambda: self._count() > calls)

    def lost_writes(self, acknowledged=None):
        acknowledged = set(self.acknowledged if acknowledged is None else acknowledged)
        stored = {each["metadata"]["name"] for each in self.cluster.objects("configmaps")["items"]}
        return acknowledged - stored

    def failed_calls(self):
        """Return the failures of each caller since it was first served."""
        return [
            f"{pod} {text}"
            for pod, calls in list(self.calls.items())
            for text in itertools.dropwhile("ok".__ne__, calls)
            if text != "ok"
        ]

    def check(self, test):
        """The clients are still served, no acknowledged write is lost, and no call has failed."""
        self.check_served()
        test.assertEqual((set(), []), (self.lost_writes(), self.failed_calls()))
