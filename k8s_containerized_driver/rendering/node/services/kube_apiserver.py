"""The kube-apiserver service."""

from __future__ import annotations

import dataclasses
import math

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering import assets
from k8s_containerized_driver.rendering.node.services import etcd
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec import admission
from k8s_containerized_driver.spec.cluster import DNS_DOMAIN, KEYSTONE_AUTH_PORT, ClusterSpec
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.options import control_plane, flags

HOME = s.directory("kube-apiserver")
SERVICE_ACCOUNT_KEY = f"{HOME}/service-account.key"
ENCRYPTION_CONFIG = f"{HOME}/encryption.json"
ETCD_AUTHORITY = f"{HOME}/etcd-ca.crt"
FRONT_PROXY_AUTHORITY = f"{HOME}/front-proxy-ca.crt"
SERVICE_NAMES = ("", ".default", ".default.svc", f".default.svc.{DNS_DOMAIN}")
FRONT_PROXY_CLIENT = "front-proxy-client"
KEYSTONE_AUTH = s.directory("keystone-auth")
WEBHOOK = "keystone.kubeconfig"
SHUTDOWN_DELAY_SECONDS = 8
# The time that open requests get to finish, after the shutdown delay.
DRAIN_SECONDS = 12
AUDIT_LOGS = "/var/log/kubernetes/audit"
AUDIT_FLAGS = {
    "audit-policy-file": f"{HOME}/audit-policy.yaml",
    "audit-log-path": f"{AUDIT_LOGS}/audit.log",
    "audit-log-maxage": 30,
    "audit-log-maxbackup": 10,
    "audit-log-maxsize": 100,
}


def describe(spec: ClusterSpec) -> s.Service:
    options = flags.read(spec.labels.kubeapi_options)
    if set(options.values("secure-port")) - {str(spec.api_port)}:
        raise Refused(
            "The label kubeapi_options cannot have this --secure-port: the nodes and the security "
            "group use the template's port. Set the template's apiserver_port instead."
        )
    addresses = ("127.0.0.1", spec.api_service_address, s.NODE_IP, s.PUBLIC_IP, s.API_ADDRESS)
    names = [f"DNS:kubernetes{suffix}" for suffix in SERVICE_NAMES] + [f"IP:{a}" for a in addresses]
    serving = s.Certificate(
        f"{HOME}/serving.pem", "kubernetes", "/CN=kube:apiserver", "serverAuth", tuple(names)
    )
    to_etcd = s.Certificate(f"{HOME}/etcd-client.pem", "etcd", "/CN=kube:apiserver", "clientAuth")
    to_kubelet = s.Certificate(
        f"{HOME}/kubelet-client.pem", "kubernetes", "/CN=kube:apiserver", "clientAuth"
    )
    to_extensions = s.Certificate(
        f"{HOME}/front-proxy-client.pem", "front-proxy", f"/CN={FRONT_PROXY_CLIENT}", "clientAuth"
    )
    plugins = dict.fromkeys((admission.ALWAYS_ON, *spec.labels.admission_control_list))
    settings = {
        "advertise-address": s.NODE_IP,
        "secure-port": spec.api_port,
        "tls-cert-file": serving.path,
        "tls-private-key-file": serving.path,
        "client-ca-file": f"{HOME}/ca.crt",
        "authorization-mode": ",".join(control_plane.AUTHORIZERS),
        "enable-admission-plugins": ",".join(plugins),
        "allow-privileged": True,
        "profiling": False,
        "service-cluster-ip-range": spec.labels.service_cluster_ip_range,
        "service-account-issuer": f"https://kubernetes{SERVICE_NAMES[-1]}",
        "service-account-key-file": SERVICE_ACCOUNT_KEY,
        "service-account-signing-key-file": SERVICE_ACCOUNT_KEY,
        "encryption-provider-config": ENCRYPTION_CONFIG,
        "etcd-servers": etcd.LOCAL_URL,
        "etcd-cafile": ETCD_AUTHORITY,
        "etcd-certfile": to_etcd.path,
        "etcd-keyfile": to_etcd.path,
        "kubelet-certificate-authority": f"{HOME}/ca.crt",
        "kubelet-client-certificate": to_kubelet.path,
        "kubelet-client-key": to_kubelet.path,
        "kubelet-preferred-address-types": "InternalIP",
        "proxy-client-cert-file": to_extensions.path,
        "proxy-client-key-file": to_extensions.path,
        "requestheader-client-ca-file": FRONT_PROXY_AUTHORITY,
        "requestheader-allowed-names": FRONT_PROXY_CLIENT,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
        # The delay lets every node's proxy switch to another master, if there is one.
        "shutdown-delay-duration": f"{SHUTDOWN_DELAY_SECONDS}s" if spec.masters.count > 1 else "0s",
        # Open watches would otherwise hold up a stop for a minute.
        "shutdown-watch-termination-grace-period": "2s",
        **_login_flags(spec.labels),
    }
    files, mounts = {}, []
    if spec.labels.production_defaults_enabled:
        settings["tls-cipher-suites"] = ",".join(s.STRONG_CIPHERS)
    if spec.labels.audit_log_enabled:
        settings |= AUDIT_FLAGS
        files["audit-policy.yaml"] = assets.text("kube-apiserver/audit-policy.yaml")
        mounts.append(s.Mount(AUDIT_LOGS, writable=True, create="directory"))
    if level := spec.labels.pod_security_level:
        settings["admission-control-config-file"] = f"{HOME}/admission.yaml"
        files["admission.yaml"] = assets.render("kube-apiserver/admission.yaml.j2", level=level)
    service = s.Service(
        name="kube-apiserver",
        image="kube-apiserver",
        tier="api",
        command=("/usr/local/bin/kube-apiserver", *s.flags(settings, spec.labels.kubeapi_options)),
        files=files,
        mounts=tuple(mounts),
        certificates=(serving, to_etcd, to_kubelet, to_extensions),
        # The binary has this as a file capability, and cannot be started without it.
        capabilities=("NET_BIND_SERVICE",),
        requires=("etcd.service",),
        stop_seconds=_stop_seconds(options),
    )
    return _with_login_files(service, spec, options)


def _stop_seconds(options: flags.Options) -> int:
    """Return how long systemd waits for a stop, which includes the shutdown delay."""
    delay = min(flags.seconds(options.last("shutdown-delay-duration")) or 0, 3600)
    return max(math.ceil(delay), SHUTDOWN_DELAY_SECONDS) + DRAIN_SECONDS


def _login_flags(labels: Labels) -> dict[str, object]:
    found: dict[str, object] = {}
    if labels.keystone_auth_enabled:
        found["authentication-token-webhook-config-file"] = f"{HOME}/{WEBHOOK}"
    if labels.oidc_issuer_url:
        found |= {
            "oidc-issuer-url": labels.oidc_issuer_url,
            "oidc-client-id": labels.oidc_client_id,
            "oidc-username-claim": labels.oidc_username_claim,
            "oidc-username-prefix": labels.oidc_username_prefix,
        }
    if labels.oidc_issuer_url and labels.oidc_groups_claim:
        found["oidc-groups-claim"] = labels.oidc_groups_claim
        # Kubernetes reads "-" as "no prefix" only in the username prefix.
        prefix = labels.oidc_groups_prefix
        found["oidc-groups-prefix"] = "" if prefix == "-" else prefix
    return found


def _with_login_files(service: s.Service, spec: ClusterSpec, options: flags.Options) -> s.Service:
    files, certificates, environment = dict(service.files), [], []
    if spec.labels.keystone_auth_enabled:
        server = f"https://127.0.0.1:{KEYSTONE_AUTH_PORT}/webhook"
        files[WEBHOOK] = s.kubeconfig(HOME, server, None)
        # The webhook reads its certificate only at startup, so the certificate outlasts the CA.
        path, subject = f"{KEYSTONE_AUTH}/serving.pem", "/CN=kube:keystone-auth"
        certificates.append(
            s.Certificate(path, "kubernetes", subject, "serverAuth", ("IP:127.0.0.1",), 36500)
        )
    if (spec.labels.oidc_issuer_url or options.last("oidc-issuer-url")) and spec.site.ca_bundle:
        # Unlike --oidc-ca-file, this keeps the image's public CAs.
        files["trusted/cloud.pem"] = spec.site.ca_bundle
        environment.append(f"SSL_CERT_DIR={HOME}/trusted")
    return dataclasses.replace(
        service,
        files=files,
        certificates=(*service.certificates, *certificates),
        environment=tuple(environment),
    )
