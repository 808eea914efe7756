"""haproxy on every node, so that each reaches some healthy master at 127.0.0.1."""

from __future__ import annotations

from k8s_containerized_driver.rendering.node.services import service as s
from k8s_containerized_driver.spec.cluster import API_PROXY_PORT, ClusterSpec

HOME = s.directory("api-proxy")
HAPROXY_USER = 99

# The long timeouts are for watches.
CONFIG = f"""\
global
    maxconn 500
    nbthread 1

defaults
    mode tcp
    option redispatch
    timeout connect 2s
    timeout client 1h
    timeout server 1h

listen kubernetes
    bind 127.0.0.1:{API_PROXY_PORT}
"""
# Closing a dead master's connections makes a kubelet reconnect within seconds, instead of almost
# a minute. A master that connects but answers slowly has ten seconds.
CHECKS = f"""\
    option allbackups
    option httpchk GET /readyz
    http-check expect status 200,401
    timeout check 10s
    default-server check-ssl verify required verifyhost kubernetes ca-file {HOME}/ca.crt
    default-server inter 2s downinter 500ms fall 3 rise 2
"""
CHECKED = "check on-marked-down shutdown-sessions on-marked-up shutdown-backup-sessions"


def _servers(spec: ClusterSpec) -> str:
    """Return haproxy's server lines. A new connection gets a master even if none is healthy.

    A single master is not checked. With several, one that fails its checks loses its connections.
    """
    masters = [
        f"{name} {address}:{spec.api_port}"
        for name, address in zip(spec.master_names, s.master_addresses(spec))
    ]
    if len(masters) == 1:
        return f"    server {masters[0]}\n"
    return CHECKS + "".join(
        f"    server {master} {CHECKED}\n    server unchecked-{master} backup\n"
        for master in masters
    )


def config(spec: ClusterSpec) -> str:
    return CONFIG + _servers(spec)


def describe(spec: ClusterSpec) -> s.Service:
    return s.Service(
        name="api-proxy",
        image="haproxy",
        tier="node",
        # -W is needed because a single haproxy process with PID 1 ignores SIGTERM.
        command=("haproxy", "-W", "-db", "-f", f"{HOME}/haproxy.cfg"),
        files={"haproxy.cfg": config(spec)},
        user=HAPROXY_USER,
    )
