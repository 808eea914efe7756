"""The flags of the API server, controller manager and scheduler that the driver relies on."""

from __future__ import annotations

from k8s_containerized_driver.spec import node_ports
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.options import flags, rules
from k8s_containerized_driver.spec.options.rules import Rule, Rules

AUTHORIZERS = ("Node", "RBAC")
# The API groups that fragments, manifests, kube-proxy and the health check use.
NEEDED_APIS = (
    *("v1", "api/v1", "apps/v1", "policy/v1"),
    *(
        f"{group}.k8s.io/v1"
        for group in (
            *("apiregistration", "authentication", "authorization", "certificates"),
            *("coordination", "discovery", "networking", "rbac.authorization", "scheduling"),
            "storage",
        )
    ),
)
# Without one of these a node cannot join or be drained, or CoreDNS or an add-on does not run.
# Each controller's name maps to its older name, which the controller manager also accepts.
NEEDED_CONTROLLERS = {
    "certificatesigningrequest-approving-controller": "csrapproving",
    "certificatesigningrequest-signing-controller": "csrsigning",
    "daemonset-controller": "daemonset",
    "deployment-controller": "deployment",
    "disruption-controller": "disruption",
    "endpointslice-controller": "endpointslice",
    "node-ipam-controller": "nodeipam",
    "node-lifecycle-controller": "nodelifecycle",
    "replicaset-controller": "replicaset",
    "root-ca-certificate-publisher-controller": "root-ca-cert-publisher",
}
SIGNERS = ("kube-apiserver-client", "kubelet-client", "kubelet-serving", "legacy-unknown")


def api_server(labels: Labels) -> Rules:
    files = {
        **dict.fromkeys(("tls-cert-file", "tls-private-key-file"), "serving.pem"),
        **dict.fromkeys(("client-ca-file", "kubelet-certificate-authority"), "ca.crt"),
        **dict.fromkeys(("etcd-certfile", "etcd-keyfile"), "etcd-client.pem"),
        **dict.fromkeys(("kubelet-client-certificate", "kubelet-client-key"), "kubelet-client.pem"),
        "proxy-client-cert-file": "front-proxy-client.pem",
        "proxy-client-key-file": "front-proxy-client.pem",
        "requestheader-client-ca-file": "front-proxy-ca.crt",
        "etcd-cafile": "etcd-ca.crt",
        "service-account-signing-key-file": "service-account.key",
        "encryption-provider-config": "encryption.json",
    }
    if labels.keystone_auth_enabled:
        files["authentication-token-webhook-config-file"] = "keystone.kubeconfig"
    if labels.pod_security_level:
        files["admission-control-config-file"] = "admission.yaml"
    own_etcd = "the driver runs, saves and restores the masters' own etcd. Remove the flag"
    found = {
        **rules.own_files("kube-apiserver", files),
        "advertise-address": rules.PER_NODE,
        "bind-address": rules.only(
            "nodes call the API at 127.0.0.1 and at each master's address. "
            "Limit access with the label master_lb_allowed_cidrs instead",
            *rules.ALL_ADDRESSES,
        ),
        "etcd-servers": rules.only(own_etcd, "https://127.0.0.1:2379"),
        "etcd-servers-overrides": rules.only(own_etcd, ""),
        "service-cluster-ip-range": _service_range(labels),
        "service-node-port-range": Rule(
            lambda value: node_ports.parse(value) is not None,
            "the security group needs a range of ports from 1 to 65535. Write it as FIRST-LAST",
        ),
        "service-account-issuer": Rule(bool, "tokens need an issuer. Give a URL"),
        "service-account-signing-endpoint": rules.only(
            "the masters sign tokens with the cluster's own key. Remove the flag", ""
        ),
        "authorization-mode": Rule(
            _keeps_node_and_rbac,
            "the rights of nodes and pods depend on Node and RBAC. List both of them, "
            "and add only Webhook or ABAC",
            is_list=True,
        ),
        "authorization-config": rules.only(
            "the driver sets --authorization-mode, which excludes it. Use that flag instead", ""
        ),
        "admission-control": rules.never(
            "the driver sets --enable-admission-plugins, which excludes it. "
            "Use the label admission_control_list instead"
        ),
        "kubelet-preferred-address-types": Rule(
            _prefers_internal_ip,
            "a node's name does not resolve. List InternalIP, and list it before Hostname",
            is_list=True,
        ),
        "endpoint-reconciler-type": rules.only(
            "pods and the health check find the masters by their endpoints. Remove the flag",
            *("lease", "master-count"),
        ),
        "runtime-config": Rule(
            _keeps_needed_apis,
            "it turns off a stable API that the driver uses. Turn off only alpha and beta APIs",
            is_list=True,
        ),
    }
    if labels.cinder_csi_enabled:
        advice = "Cinder CSI runs privileged pods. Remove the flag, or cinder_csi_enabled"
        found["allow-privileged"] = rules.switch(advice, True)
    return found


def controller_manager(labels: Labels) -> Rules:
    files = {
        "kubeconfig": "kubeconfig",
        **dict.fromkeys(("root-ca-file", "cluster-signing-cert-file"), "ca.crt"),
        "cluster-signing-key-file": "ca.key",
        "service-account-private-key-file": "service-account.key",
    }
    pod_ranges = "flannel uses the pod range that this service gives each node. Remove the flag"
    one_signer = rules.only("the cluster's CA signs every certificate. Remove the flag", "")
    other_mask = rules.never(
        "the driver sets --node-cidr-mask-size, which excludes it. "
        "Set the label flannel_network_subnetlen instead"
    )
    return {
        **_control_loop("kube-controller-manager", 10257, files),
        **{
            f"cluster-signing-{signer}-{part}-file": one_signer
            for signer in SIGNERS
            for part in ("cert", "key")
        },
        "allocate-node-cidrs": rules.switch(pod_ranges, True),
        "cidr-allocator-type": rules.only(pod_ranges, "RangeAllocator"),
        "cluster-cidr": rules.from_label("flannel_network_cidr", labels.flannel_network_cidr),
        "node-cidr-mask-size": rules.from_label(
            "flannel_network_subnetlen", labels.flannel_network_subnetlen
        ),
        "node-cidr-mask-size-ipv4": other_mask,
        "node-cidr-mask-size-ipv6": other_mask,
        "service-cluster-ip-range": _service_range(labels),
        "use-service-account-credentials": rules.switch(
            "RBAC gives the controllers their rights through those accounts. Remove the flag", True
        ),
        "cloud-provider": rules.only(
            "the cloud controller is an add-on. Set the label cloud_provider_enabled instead",
            *("", "external"),
        ),
        "controllers": Rule(
            _keeps_needed_controllers,
            "it leaves out a controller that nodes or add-ons need. "
            f"Start the list with *, and keep {', '.join(NEEDED_CONTROLLERS)}",
            is_list=True,
        ),
    }


def scheduler(labels: Labels) -> Rules:
    home = "/etc/kubernetes/kube-scheduler/"
    return {
        **_control_loop("kube-scheduler", 10259, {"kubeconfig": "kubeconfig"}),
        "config": Rule(
            lambda value: not value or value.startswith(home),
            f"the scheduler sees only the host's files in {home}, and would ignore --kubeconfig. "
            f"Put a file there in the host image, with {home}kubeconfig as its kubeconfig",
        ),
        "write-config-to": rules.EXITS,
    }


def _control_loop(name: str, port: int, files: dict[str, str]) -> Rules:
    delegated = ("authentication-kubeconfig", "authorization-kubeconfig")
    probe = f"an upgrade checks /healthz on port {port} of the loopback address, with no login"
    return {
        **rules.own_files(name, files | dict.fromkeys(delegated, "kubeconfig")),
        "master": rules.OTHER_API,
        "secure-port": rules.only(f"{probe}. Remove the flag", port),
        "bind-address": rules.only(
            f"{probe}. Use 0.0.0.0 to listen on every address", "127.0.0.1", *rules.ALL_ADDRESSES
        ),
        "authorization-always-allow-paths": Rule(
            _allows_healthz, f"{probe}. Add /healthz to the list", is_list=True
        ),
    }


def _service_range(labels: Labels) -> Rule:
    return rules.from_label("service_cluster_ip_range", labels.service_cluster_ip_range)


def _keeps_node_and_rbac(value: str) -> bool:
    """Return whether the modes are known, and include both Node and RBAC or neither."""
    # A list with neither is allowed, because the driver then puts Node and RBAC before it.
    modes = set(flags.split(value))
    known = modes <= {*AUTHORIZERS, "Webhook", "ABAC", "AlwaysDeny"}
    return known and len(modes & set(AUTHORIZERS)) != 1


def _prefers_internal_ip(value: str) -> bool:
    reported = [kind for kind in flags.split(value) if kind in ("InternalIP", "Hostname")]
    return reported[:1] == ["InternalIP"]


def _keeps_needed_apis(value: str) -> bool:
    given = {key: flags.BOOLEANS.get(text, True) for key, text in flags.pairs(value).items()}
    stable = given.get("api/ga", given.get("api/all", True))
    return all(given.get(api, stable) for api in NEEDED_APIS)


def _keeps_needed_controllers(value: str) -> bool:
    listed = flags.split(value)

    def is_on(names: tuple[str, str]) -> bool:
        mentions = [item for item in listed if item.removeprefix("-") in names]
        return not mentions[0].startswith("-") if mentions else "*" in listed

    return all(map(is_on, NEEDED_CONTROLLERS.items()))


def _allows_healthz(value: str) -> bool:
    paths = (item.removeprefix("/") for item in flags.split(value))
    return any(p == "healthz" or (p.endswith("*") and "healthz".startswith(p[:-1])) for p in paths)
