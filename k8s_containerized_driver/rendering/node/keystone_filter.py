"""The haproxy between the API server and k8s-keystone-auth, which rewrites each of its answers.

k8s-keystone-auth accepts any token of the cloud, and passes on the names of the user's groups,
even system:masters. The filter accepts only the cluster's project, and makes the groups from the
token's roles.
"""

from __future__ import annotations

import json

from k8s_containerized_driver.spec.cluster import (
    KEYSTONE_AUTH_PORT,
    KEYSTONE_WEBHOOK_PORT,
    ClusterSpec,
)

EXTRA = r"$.status.user.extra.alpha\.kubernetes\.io/identity"


def config(spec: ClusterSpec) -> str:
    user = {
        "username": "%[var(res.name),json(utf8s)]",
        "uid": "%[var(res.uid),json(utf8s)]",
        "groups": [spec.project_id, "ROLES"],
    }
    accepted = _answer(authenticated=True, user=user).replace(', "ROLES"', "%[var(res.roles)]")
    refused = _answer(authenticated=False)
    # To replace an answer, haproxy denies it.
    reply = "http-response deny status 200 content-type application/json"
    return f"""\
global
    maxconn 100
    nbthread 1

listen keystone
    mode http
    timeout connect 2s
    timeout client 60s
    timeout server 30s
    bind 127.0.0.1:{KEYSTONE_AUTH_PORT} ssl crt /etc/secret/serving.pem
    server webhook 127.0.0.1:{KEYSTONE_WEBHOOK_PORT} ssl verify none
    http-response wait-for-body time 10s
    http-response set-var(res.name) 'res.body,json_query($.status.user.username)'
    http-response set-var(res.uid) 'res.body,json_query($.status.user.uid)'
    http-response set-var(res.project) 'res.body,json_query({EXTRA}/project/id[0])'
    http-response set-var(res.roles) 'res.body,json_query({EXTRA}/roles)'
    acl is_of_project var(res.project) -m str {spec.project_id}
    # Every name that Kubernetes or the driver gives rights to has a colon.
    # The converter json would drop a character of four bytes, and so give another user's name.
    acl has_plain_name var(res.name) -m reg '^[^:\\xf0-\\xff]+$'
    # The roles must be a JSON list with one on each line, and with no escapes.
    acl has_plain_roles var(res.roles) -m reg '^\\[(\\n *"[^"\\\\]*",?)+\\s*\\]$'
    {reply} string '{refused}' unless is_of_project has_plain_name has_plain_roles
    http-response set-var(res.roles) 'var(res.roles),regsub("\\s*\\]$",)'
    http-response set-var(res.roles) 'var(res.roles),regsub("^\\[",",")'
    http-response set-var(res.roles) 'var(res.roles),regsub("\\n\\s*.",\\"keystone:,g)'
    {reply} lf-string '{accepted}'
"""


def _answer(**status: object) -> str:
    review = {"apiVersion": "authentication.k8s.io/v1beta1", "kind": "TokenReview"}
    return json.dumps(review | {"status": status})
