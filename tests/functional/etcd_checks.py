"""Checks of etcd that the tests with one master and with three masters share."""

from tests.functional import harness as h


def restores_a_config_map(test, master):
    cluster = test.cluster
    cluster.kubectl("create", "configmap", "precious", "--from-literal=k=v")
    snapshot = h.on(master, "etcd-snapshot")
    cluster.kubectl("delete", "configmap", "precious")
    cluster.kubectl("create", "configmap", "later")

    h.on(master, f"head --bytes=-4000 {snapshot} >/root/cut.db")
    test.assertIn(
        "nothing was changed", h.on(master, "etcd-restore /root/cut.db", h.attempt).stderr
    )
    cluster.kubectl("get", "configmap", "later")

    h.on(master, f"etcd-restore {snapshot}")
    local = "curl -sf --cacert ca.crt --cert client.pem https://127.0.0.1:6443/api/v1"
    for each in cluster.masters:
        script = f"cd /etc/kubernetes/admin; {local}/namespaces/default/configmaps"
        listed = h.eventually(each, lambda each=each, script=script: h.on(each, script))
        test.assertIn('"precious"', listed)
        test.assertNotIn('"later"', listed)
    h.eventually("a write", lambda: cluster.kubectl("create", "configmap", "afterwards"))
