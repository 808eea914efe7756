"""A check for each recommendation of the CIS benchmark that docs/security.rst calls met."""

import json
import re

from lab import layout
from tests.functional import harness as h

CHECKOUTS = "/var/lib/containers/atomic"
STRONG = re.compile(r"TLS_ECDHE_\w+_WITH_(AES_\d+_GCM_\w+|CHACHA20_POLY1305)")


def documented():
    """Return the verdict of the manual's table for each number."""
    text = (layout.CHECKOUT / "docs/security.rst").read_text()
    rows = re.findall(
        r"\* - ([\d., to\n]+)\n     - .*(?:\n       .*)*\n     - (Met|No|Yours)", text
    )
    found = {}
    for numbers, verdict in rows:
        for first, last in re.findall(r"([\d.]+)(?:\s+to\s+([\d.]+))?", numbers):
            section, _, start = first.rpartition(".")
            for number in range(int(start), int((last or first).rpartition(".")[2]) + 1):
                found[f"{section}.{number}"] = verdict
    return found


def results(cluster, master, worker):
    """Return whether each check passes, by its number."""

    def flags(node, service):
        pid = f"$(runc state {service} | jq .pid)"
        words = h.on(node, f"tr '\\0' '\\n' </proc/{pid}/cmdline").split("\n")
        return dict(word[2:].partition("=")[::2] for word in words if word.startswith("--"))

    def none(node, paths, condition):
        return not h.on(node, f"find -L {paths} {condition}")

    def roots(node, paths):
        return none(node, paths, "-maxdepth 2 '(' ! -user root -o ! -group root ')'")

    def private(node, paths):
        return none(node, paths, "-maxdepth 0 -perm /077")

    def strong(ciphers):
        return bool(ciphers) and all(map(STRONG.fullmatch, ciphers))

    def is_refused(container=None, **pod):
        spec = h.web_pod_spec() | pod
        spec["containers"][0] |= container or {}
        item = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "cis"}, "spec": spec}
        apply = ("create", "--dry-run=server", "--filename=-")
        return (
            "PodSecurity" in cluster.kubectl(*apply, input=json.dumps(item), call=h.attempt).stderr
        )

    api, manager, scheduler, etcd = (
        flags(master, name)
        for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd")
    )
    configz = cluster.kubectl("get", f"--raw=/api/v1/nodes/{worker}/proxy/configz")
    kubelet = json.loads(configz)["kubeletconfig"]
    modes, plugins = (api[n].split(",") for n in ("authorization-mode", "enable-admission-plugins"))
    disabled = api.get("disable-admission-plugins", "")
    providers = json.loads(
        h.on(
            master,
            f"jq -c '[.resources[0].providers[] | keys[]]' {api['encryption-provider-config']}",
        )
    )
    policy = h.on(master, f"cat {api['audit-policy-file']}")
    keys = "$(grep -r -l 'PRIVATE KEY' /etc/kubernetes /var/lib/kubelet/pki)"
    bindings = cluster.objects("clusterrolebindings")["items"]
    admins = [
        s["name"]
        for b in bindings
        if b["roleRef"]["name"] == "cluster-admin"
        for s in b["subjects"]
    ]
    rules = [
        r
        for c in cluster.objects("clusterroles")["items"]
        if c["metadata"]["name"].startswith("k8s-containerized:")
        for r in c["rules"]
    ]
    found = {}
    for number, name in enumerate(
        ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "etcd")
    ):
        found[f"1.1.{2 * number + 1}"] = private(master, f"{CHECKOUTS}/{name}/")
        found[f"1.1.{2 * number + 2}"] = roots(master, f"{CHECKOUTS}/{name}/config.json")
    return found | {
        "1.1.9": private(worker, "/etc/cni/net.d/*"),
        "1.1.10": roots(worker, "/etc/cni/net.d"),
        "1.1.11": private(master, etcd["data-dir"]),
        "1.1.13": private(master, "/etc/kubernetes/admin/client.pem"),
        "1.1.14": roots(master, "/etc/kubernetes/admin"),
        "1.1.15": private(master, "/etc/kubernetes/kube-scheduler/client.pem"),
        "1.1.16": roots(master, "/etc/kubernetes/kube-scheduler"),
        "1.1.17": private(master, "/etc/kubernetes/kube-controller-manager/client.pem"),
        "1.1.18": roots(master, "/etc/kubernetes/kube-controller-manager"),
        "1.1.19": roots(master, "/etc/kubernetes"),
        "1.1.20": none(master, "/etc/kubernetes", "-name '*.crt' -perm /133"),
        "1.1.21": private(master, keys) and private(worker, keys),
        "1.2.2": "token-auth-file" not in api,
        "1.2.4": api["kubelet-client-certificate"] and api["kubelet-client-key"],
        "1.2.5": api["kubelet-certificate-authority"],
        "1.2.6": "AlwaysAllow" not in modes,
        "1.2.7": "Node" in modes,
        "1.2.8": "RBAC" in modes,
        "1.2.10": "AlwaysAdmit" not in plugins,
        "1.2.12": "ServiceAccount" not in disabled,
        "1.2.13": "NamespaceLifecycle" not in disabled,
        "1.2.14": "NodeRestriction" in plugins,
        "1.2.15": api["profiling"] == "false",
        "1.2.16": h.on(master, f"head -c 1 {api['audit-log-path']}"),
        "1.2.17": api["audit-log-maxage"] == "30",
        "1.2.18": api["audit-log-maxbackup"] == "10",
        "1.2.19": api["audit-log-maxsize"] == "100",
        "1.2.20": "request-timeout" not in api,
        "1.2.21": api.get("service-account-lookup", "true") == "true",
        "1.2.22": api["service-account-key-file"],
        "1.2.23": api["etcd-certfile"] and api["etcd-keyfile"],
        "1.2.24": api["tls-cert-file"] and api["tls-private-key-file"],
        "1.2.25": api["client-ca-file"],
        "1.2.26": api["etcd-cafile"],
        "1.2.27": api["encryption-provider-config"],
        "1.2.28": providers == ["secretbox"],
        "1.2.29": strong(api["tls-cipher-suites"].split(",")),
        "1.3.1": manager["terminated-pod-gc-threshold"],
        "1.3.2": manager["profiling"] == "false",
        "1.3.3": manager["use-service-account-credentials"] == "true",
        "1.3.4": manager["service-account-private-key-file"],
        "1.3.5": manager["root-ca-file"],
        "1.3.6": "RotateKubeletServerCertificate" not in manager.get("feature-gates", ""),
        "1.3.7": manager["bind-address"] == "127.0.0.1",
        "1.4.1": scheduler["profiling"] == "false",
        "1.4.2": scheduler["bind-address"] == "127.0.0.1",
        "2.1": etcd["cert-file"] and etcd["key-file"],
        "2.2": etcd["client-cert-auth"] == "true",
        "2.3": "auto-tls" not in etcd,
        "2.4": etcd["peer-cert-file"] and etcd["peer-key-file"],
        "2.5": etcd["peer-client-cert-auth"] == "true",
        "2.6": "peer-auto-tls" not in etcd,
        "2.7": h.on(master, f"cat {etcd['trusted-ca-file']}")
        not in h.on(master, f"cat {api['client-ca-file']}"),
        "3.1.3": "enable-bootstrap-token-auth" not in api,
        "3.2.1": "kind: Policy" in policy,
        "3.2.2": all(name in policy for name in ("secrets", "pods/exec", "pods/portforward")),
        "4.1.2": roots(worker, "/etc/systemd/system/kubelet.service*"),
        "4.1.4": roots(worker, "/etc/kubernetes/kube-proxy"),
        "4.1.5": private(worker, "/var/lib/kubelet/kubeconfig"),
        "4.1.6": roots(worker, "/var/lib/kubelet/kubeconfig"),
        "4.1.7": none(worker, "/etc/kubernetes/kubelet/ca.crt", "-perm /133"),
        "4.1.8": roots(worker, "/etc/kubernetes/kubelet/ca.crt"),
        "4.1.10": roots(worker, "/etc/kubernetes/kubelet/config.json"),
        "4.2.1": not kubelet["authentication"]["anonymous"]["enabled"],
        "4.2.2": kubelet["authorization"]["mode"] == "Webhook",
        "4.2.3": kubelet["authentication"]["x509"]["clientCAFile"],
        "4.2.4": not kubelet.get("readOnlyPort"),
        "4.2.5": kubelet["streamingConnectionIdleTimeout"] != "0s",
        "4.2.6": kubelet["makeIPTablesUtilChains"],
        "4.2.8": kubelet["eventRecordQPS"] >= 5,
        "4.2.9": kubelet["serverTLSBootstrap"],
        "4.2.10": kubelet["rotateCertificates"],
        "4.2.11": kubelet.get("featureGates", {}).get("RotateKubeletServerCertificate", True),
        "4.2.12": strong(kubelet["tlsCipherSuites"]),
        "4.2.13": kubelet["podPidsLimit"] > 0,
        "4.3.1": h.on(worker, "ss -Hltn sport = 10249 | awk '{print $4}'") == "127.0.0.1:10249",
        "5.1.1": admins == ["system:masters"],
        "5.1.3": rules and '"*"' not in json.dumps(rules),
        "5.2.1": api["admission-control-config-file"] and not is_refused(),
        "5.2.2": is_refused({"securityContext": {"privileged": True}}),
        "5.2.3": is_refused(hostPID=True),
        "5.2.4": is_refused(hostIPC=True),
        "5.2.5": is_refused(hostNetwork=True),
        "5.2.10": is_refused(
            hostNetwork=True, securityContext={"windowsOptions": {"hostProcess": True}}
        ),
        "5.2.11": is_refused(volumes=[{"name": "host", "hostPath": {"path": "/"}}]),
        "5.2.12": is_refused({"ports": [{"containerPort": 80, "hostPort": 80}]}),
        "5.3.1": "KUBE-ROUTER-FORWARD" in h.on(worker, "iptables --list-rules FORWARD"),
    }
