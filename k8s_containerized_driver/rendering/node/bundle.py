"""A bundle: a list of steps, the fragments that they need, and all that they apply.

A bundle is the same for all nodes of a group, whenever they are created. Its only secrets are
the logins to the proxy and to registries, which every node needs, unless it is that of a master
that joins later.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import (
    fragments,
    host,
    later_secrets,
    manifests,
    pod_networks,
    registries,
    roles,
)
from k8s_containerized_driver.rendering.node.services import exports
from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec import addons, backups, images, releases
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.record import FORMAT_VERSION

WAIT_HANDLE = "wait_handle"

ADMIN = s.directory("admin")
ADMIN_CERTIFICATE = s.Certificate(
    f"{ADMIN}/client.pem", "kubernetes", f"/O=system:masters/CN=admin:{s.NODE_NAME}", "clientAuth"
)


def files(spec: ClusterSpec, role: roles.Role, ca_certificate: str) -> dict[str, str]:
    """Return a bundle's files, except for the fragments and the list of steps."""
    services = [describe(spec) for describe in role.services] + pod_networks.services(spec)
    references = images.references(spec.labels)
    certificates = [certificate for service in services for certificate in service.certificates]
    host_files = host.files(spec, role)
    found = {"cloud-ca.pem": spec.site.ca_bundle, "proxy": host.proxy_variables(spec)}
    found |= registries.logins(spec)
    for service in services:
        found |= archive.under(f"exports/{service.name}", exports.render(service, ca_certificate))
    if role is roles.MASTER:
        certificates.append(ADMIN_CERTIFICATE)
        host_files[f"{ADMIN}/ca.crt"] = ca_certificate
        host_files[f"{ADMIN}/kubeconfig"] = s.kubeconfig(ADMIN, s.API_PROXY, ADMIN_CERTIFICATE.path)
        found["manifests.json"] = assets.to_json(manifests.render(spec))
    settings = {
        **basic_settings(spec, role),
        "wait_handle": WAIT_HANDLE,
        "kube_tag": spec.labels.kube_tag,
        "local_api": s.local_api(spec),
        "dns_address": spec.dns_address,
        "node_range": spec.node_range,
        "master_names": spec.master_names,
        "etcd_upgrade_floors": releases.ETCD_UPGRADE_FLOORS,
        "snapshot_hours": spec.labels.etcd_snapshot_hours,
        "snapshot_count": spec.labels.etcd_snapshot_count,
        "services": {
            service.name: {
                "image": references[service.image],
                "tier": service.tier,
                **({"health_port": service.health_port} if service.health_port else {}),
            }
            for service in services
        },
        "selinux_mode": spec.labels.selinux_mode or "",
        "cni_image": references[images.CNI_PLUGINS],
        "kubectl_image": references[images.KUBECTL],
        "cni_fallback": images.cni_plugins_fallback(spec.labels),
        "pod_images": [references[name] for name in role.pod_images],
        "add_on_images": {
            references[image.name]: add_on.name
            for add_on in addons.enabled(spec.labels)
            for image in add_on.images
            if role is roles.MASTER or image.on_workers
        },
        "certificates": [dataclasses.asdict(certificate) for certificate in certificates],
        **(_upkeep_settings(spec) if role is roles.MASTER else {}),
    }
    return found | archive.under("host", host_files) | {"settings.json": assets.to_json(settings)}


def _upkeep_settings(spec: ClusterSpec) -> dict[str, object]:
    backup = backups.destination(spec)
    healing = {
        "delay": spec.labels.auto_healing_delay,
        "cluster_url": f"{spec.site.magnum_url}/clusters/{spec.uuid}",
    }
    return {
        "spreads_dns": spec.labels.production_defaults_enabled,
        "backup": dataclasses.asdict(backup) if backup else None,
        "healing": healing if spec.labels.auto_healing_enabled else None,
    }


def basic_settings(spec: ClusterSpec, role: roles.Role) -> dict[str, object]:
    return {
        "format_version": FORMAT_VERSION,
        "role": role.name,
        "keystone_url": spec.site.keystone_url,
        "heat_url": spec.site.heat_url,
        "verify_ca": spec.site.verify_ca,
        "api_proxy": s.API_PROXY,
        "pod_network_step": pod_networks.of(spec).step,
        "drain_seconds": spec.labels.node_drain_timeout,
    }


def for_bootstrap(
    spec: ClusterSpec, role: roles.Role, ca_certificate: str, steps: Sequence[str] = ()
) -> dict[str, str]:
    # Without add-ons the step is not needed, because every node already waits for CoreDNS.
    left_out = None if addons.enabled(spec.labels) else roles.ADD_ON_STEP
    chosen = [step for step in steps or role.bootstrap if step != left_out]
    if spec.labels.node_sysctls or spec.labels.nvidia_gpu_enabled:
        chosen.insert(chosen.index("start-containerd"), "check-host-labels")
    found = files(spec, role, ca_certificate) | scripts(chosen, role)
    return found | {"steps": "".join(f"{step}\n" for step in chosen)}


def scripts(steps: Sequence[str], role: roles.Role | None = None) -> dict[str, str]:
    """Return these steps, run-steps, wc_notify and every fragment that they need.

    With a role, add the bootstrap steps and every fragment that stays on a node of that role.
    """
    roots = fragments.of_steps(steps)
    if role:
        roots += fragments.of_steps(role.bootstrap) + fragments.run_by_units(role.host_files)
        roots += fragments.of_steps(each.step for each in pod_networks.ALL.values() if each.step)
    return fragments.gather(roots, for_worker=role is roles.WORKER)


def for_job(steps: Sequence[str], role: roles.Role | None = None) -> dict[str, str]:
    """Return what `scripts` does, and the command that starts a job."""
    return fragments.gather(["bin/start-job"], ["lib"]) | scripts(steps, role)


def shortened(files: Mapping[str, str]) -> dict[str, str]:
    """Drop comments and indents, to save room in user data."""
    found = dict(files)
    for name, text in files.items():
        if name.startswith("host/"):
            found[name] = fragments.without_comments(text)
        if name.startswith("fragments/"):
            found[name] = fragments.shortened(text)
    return found


def split(whole: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """Split a master's bundle into the part for user data and the part that it fetches from Heat.

    Workers can read the fetched part, so it has no flags and nothing secret that is not encrypted.
    """
    # The steps before the fetch run no command of the bundle, although configure-host links some.
    needed = fragments.gather(fragments.of_steps((*roles.FIRST_STEPS, roles.FETCH_STEP)), ["lib"])
    fetched = {
        name: text
        for name, text in whole.items()
        if name.startswith(("fragments/", "manifests", later_secrets.SEALED)) and name not in needed
    }
    return {name: text for name, text in whole.items() if name not in fetched}, fetched
