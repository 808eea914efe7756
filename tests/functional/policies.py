"""A server pod behind NetworkPolicies, and two clients on another node."""

from tests.functional import harness as h
from tests.functional import traffic

NAMESPACE = "--namespace=guarded"


class Policies:
    def __init__(self, cluster, servers_node, clients_node):
        self.cluster = cluster
        cluster.kubectl("create", "namespace", "guarded")
        nodes = {"server": servers_node, "friend": clients_node, "stranger": clients_node}
        for name, node in nodes.items():
            pod = h.web_pod_spec() | {"nodeSelector": {"kubernetes.io/hostname": node}}
            self._apply(traffic.workload("Deployment", name, pod))
        cluster.kubectl("expose", NAMESPACE, "deployment/server", "--port=8080")
        self.address = cluster.objects(NAMESPACE, "service/server")["spec"]["clusterIP"]
        self.expect("friend", "stranger")

    def _apply(self, item):
        self.cluster.apply(item | {"metadata": item["metadata"] | {"namespace": "guarded"}})

    def _policy(self, name, **spec):
        kind = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
        self._apply(kind | {"metadata": {"name": name}, "spec": spec})

    def deny_all(self):
        self._policy("deny-all", podSelector={}, policyTypes=["Ingress"])

    def allow_friend(self):
        rule = {"from": [{"podSelector": {"matchLabels": {"app": "friend"}}}]}
        self._policy("friend", podSelector={"matchLabels": {"app": "server"}}, ingress=[rule])

    def _is_served(self, client):
        """Raises if the client itself does not run."""
        script = f"timeout 2 wget -q -O - {self.address}:8080 || true"
        said = self.cluster.kubectl("exec", NAMESPACE, f"deploy/{client}", "--", "sh", "-c", script)
        return said.startswith("server-")

    def expect(self, *served, seconds=90):
        def holds():
            return served == tuple(filter(self._is_served, ("friend", "stranger")))

        h.eventually(f"only {served} to be served", holds, seconds)
