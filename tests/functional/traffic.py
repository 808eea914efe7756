"""A client that writes to the API, and one that calls a Service, while a cluster is changed."""

import itertools
import threading

from tests.functional import harness as h

CALL = (
    "trap exit TERM; while true; do"
    ' timeout 5 wget -q -O /dev/null "$SERVED_SERVICE_HOST:8080" && echo ok || echo failed;'
    " sleep 1; done"
)


class Traffic:
    def __init__(self, cluster):
        self.cluster, self.acknowledged = cluster, set()
        labels = {"app": "served"}
        template = {"metadata": {"labels": labels}, "spec": h.web_pod_spec()}
        spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
        cluster.apply(
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "served"}}
            | {"spec": spec}
        )
        cluster.kubectl("expose", "deployment", "served", "--port=8080")
        cluster.kubectl("rollout", "status", "deployment/served", "--timeout=120s")
        image = (f"--image={h.BUSYBOX}", "--image-pull-policy=IfNotPresent")
        cluster.kubectl("run", "caller", *image, "--command", "--", "sh", "-c", CALL)
        h.eventually("the first call", lambda: "ok" in self.calls())
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def _write(self):
        for name in (f"written-{number}" for number in itertools.count()):
            command = ("create", "configmap", name, "--request-timeout=5s")
            if self.cluster.kubectl(*command, call=h.attempt).returncode == 0:
                self.acknowledged.add(name)
            if self._stopping.wait(2):
                return

    def stop(self):
        self._stopping.set()
        self._writer.join()

    def calls(self):
        return self.cluster.kubectl("logs", "caller").split()

    def check(self, test):
        """Both clients are still served, no acknowledged write is lost, and no call has failed."""
        count = len(self.acknowledged)
        h.eventually("another write", lambda: len(self.acknowledged) > count)
        acknowledged = set(self.acknowledged)
        stored = {each["metadata"]["name"] for each in self.cluster.objects("configmaps")["items"]}
        test.assertEqual(set(), acknowledged - stored)
        calls = self.calls()
        test.assertEqual({"ok"}, set(calls[calls.index("ok") :]))
