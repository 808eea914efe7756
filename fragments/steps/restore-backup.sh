#!/bin/bash
# Starts etcd and the control plane from the newest backup, in a cluster that has lost all its masters.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

FETCHED=$BUNDLE/fetched-backup
OTHER_MASTERS="labelSelector=node-role.kubernetes.io/control-plane&fieldSelector=metadata.name%21%3D$(node_name)"

fetch() { etcd-backup fetch >"$FETCHED"; }

wait_until deadline "the newest backup" fetch
etcd-restore "$(<"$FETCHED")"
# Their pods, such as CoreDNS, would otherwise move only after five minutes.
wait_until deadline "the API to delete the old masters' Nodes" kube DELETE "/api/v1/nodes?$OTHER_MASTERS"
