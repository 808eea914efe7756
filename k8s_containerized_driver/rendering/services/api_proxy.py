"""haproxy on every node, so that each reaches some healthy master at 127.0.0.1."""

from __future__ import annotations

from k8s_containerized_driver.rendering.services import service as s
from k8s_containerized_driver.spec.cluster import API_PROXY_PORT, ClusterSpec

HOME = s.directory("api-proxy")
HAPROXY_USER = 99

# The long timeouts are for watches. Closing a dead master's sessions is what moves a
# kubelet on within seconds; by itself it would wait most of a minute.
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
    option httpchk GET /readyz
    http-check expect status 200,401
    default-server check check-ssl verify required verifyhost kubernetes ca-file {HOME}/ca.crt
    default-server inter 2s downinter 500ms fall 3 rise 2 on-marked-down shutdown-sessions
"""


def describe(spec: ClusterSpec) -> s.Service:
    masters = zip(spec.master_names, s.master_addresses(spec))
    servers = "".join(f"    server {name} {ip}:{spec.api_port}\n" for name, ip in masters)
    return s.Service(
        name="api-proxy",
        image="haproxy",
        # -W, because a lone haproxy that is process 1 ignores SIGTERM.
        command=("haproxy", "-W", "-db", "-f", f"{HOME}/haproxy.cfg"),
        files={"haproxy.cfg": CONFIG + servers},
        user=HAPROXY_USER,
    )
