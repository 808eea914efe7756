"""A rotation of the CAs, and what must hold after it."""

import base64
import json
import re
import shutil

from tests.functional import harness as h

# A master of the first release has no etcdctl command.
STORED_SECRETS = (
    "cd /var/lib/k8s-containerized/current/fragments; BUNDLE=$PWD/..; source lib/etcd.sh;"
    " etcdctl_at 127.0.0.1 get --prefix /registry/secrets/ | tr -cd '[:print:]'"
)
LONG_LIVED_TOKEN = {
    "apiVersion": "v1",
    "kind": "Secret",
    "type": "kubernetes.io/service-account-token",
    "metadata": {"name": "token", "annotations": {"kubernetes.io/service-account.name": "default"}},
}


def secret(cluster, name, key):
    return base64.b64decode(cluster.objects("secret", name).get("data", {}).get(key, "")).decode()


class Rotation:
    """Notes the state before a rotation."""

    def __init__(self, cluster, traffic):
        self.cluster, self.traffic = cluster, traffic
        kept = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kept"}}
        cluster.apply(kept | {"stringData": {"word": "sesame"}}, LONG_LIVED_TOKEN)
        self.token = h.eventually("a token", lambda: secret(cluster, "token", "token"))
        self.pods, self.key_names = self._pods(), self._key_names()
        self.servers = cluster.server_ids()
        self.kubeconfig = shutil.copy(cluster.kubeconfig, cluster.kubeconfig.with_name("old"))
        traffic.kubeconfigs = [cluster.kubeconfig, self.kubeconfig]

    def start(self):
        h.openstack("coe", "ca", "rotate", self.cluster.uuid)
        self.cluster.fetch_kubeconfig()

    def _pods(self):
        return {
            each["containerID"]: each["restartCount"]
            for pod in self.cluster.objects("pods")["items"]
            for each in pod["status"]["containerStatuses"]
        }

    def _key_names(self):
        stored = h.on(self.cluster.masters[0], STORED_SECRETS)
        return set(re.findall(r"k8s:enc:secretbox:v1:([\w-]+):", stored))

    def _accepts(self, token):
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview"}
        said = self.cluster.kubectl(
            *("create", "--filename=-", "--output=jsonpath={.status.authenticated}"),
            input=json.dumps(review | {"spec": {"token": token}}),
        )
        return said == "true"

    def check(self, test):
        cluster = self.cluster
        for server in cluster.servers("-master-").values():
            url = f"--server=https://{h.address(server, 'floating')}:6443"
            test.assertIn("default", cluster.kubectl(url, "get", "namespaces"))
            # Without the check of the server, the answer shows what the server makes of the client.
            old = (f"--kubeconfig={self.kubeconfig}", "--insecure-skip-tls-verify", url)
            refused = cluster.kubectl(*old, "get", "namespaces", call=h.attempt)
            test.assertRegex(refused.stderr, "Unauthorized|must be logged in|provide credentials")
        test.assertEqual((self.pods, self.servers), (self._pods(), cluster.server_ids()))
        test.assertEqual("sesame", secret(cluster, "kept", "word"))
        (key_name,) = self._key_names()
        test.assertNotIn(key_name, self.key_names)
        mounted = "cat /var/run/secrets/kubernetes.io/serviceaccount/token"
        in_pod = cluster.in_pod("deployment/served", mounted)
        tokens = (self.token, secret(cluster, "token", "token"), in_pod)
        test.assertEqual([False, True, True], list(map(self._accepts, tokens)))
        published = ("--namespace=kube-system", "configmap", "extension-apiserver-authentication")
        test.assertEqual(1, cluster.objects(*published)["data"]["client-ca-file"].count("BEGIN"))
        lookup = "wget -q -O - served:8080"
        test.assertIn("served-", cluster.in_pod("daemonset/caller", lookup))
        self.traffic.check(test)
        cluster.expect_health("HEALTHY")
