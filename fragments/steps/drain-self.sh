#!/bin/bash
# Drains the node before its kubelet moves to another minor version.
# A pod with no controller stays, since nothing would bring it back.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"

[[ $(minor_of "$(installed_version kubelet)") != "$(minor_of "$(target_version)")" ]] || exit 0

wait_until deadline "the API" kube GET /readyz
nodes=$(kube GET /api/v1/nodes | jq --arg own "$(node_name)" '[.items[] | {own: (.metadata.name == $own), spec}]')
# Do not drain a master if no other node can run its CoreDNS pods.
if is_master && jq --exit-status 'all(.[]; .own or any(.spec.taints[]?;
    .effect != "PreferNoSchedule" and .key != "node-role.kubernetes.io/control-plane"))' <<<"$nodes" >/dev/null; then
    exit
fi
# A node that the user has cordoned stays cordoned after the upgrade.
jq --exit-status 'any(.[]; .own and .spec.unschedulable)' <<<"$nodes" >/dev/null || touch "$STATE/cordoned"

limit=$(setting drain_seconds)
said=$(timeout "$limit" drain-nodes replaceable "$(node_name)" 2>&1) ||
    fail "not drained after $limit s (the label node_drain_timeout); waiting for $(tail --lines=1 <<<"$said")"
