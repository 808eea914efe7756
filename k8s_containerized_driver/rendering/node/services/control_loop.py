"""The settings that the controller manager and the scheduler share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec.cluster import ClusterSpec


def describe(
    name: str, port: int, spec: ClusterSpec, settings: Mapping[str, object], options: Iterable[str]
) -> s.Service:
    home = s.directory(name)
    identity = s.Certificate(f"{home}/client.pem", "kubernetes", f"/CN=system:{name}", "clientAuth")
    common = {
        "kubeconfig": f"{home}/kubeconfig",
        "authentication-kubeconfig": f"{home}/kubeconfig",
        "authorization-kubeconfig": f"{home}/kubeconfig",
        "bind-address": "127.0.0.1",
        "profiling": False,
    }
    return s.Service(
        name=name,
        image=name,
        tier="controllers",
        command=(f"/usr/local/bin/{name}", *s.flags({**common, **settings}, options)),
        # It uses its own master's API server, because it must never call an older version.
        files={"kubeconfig": s.kubeconfig(home, s.local_api(spec), identity.path)},
        certificates=(identity,),
        health_port=port,
    )
