#!/bin/bash
# Joins the etcd of a running cluster, and starts the control plane.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"

some_master_has_quorum() {
    local address
    for address in $(other_masters); do
        has_quorum "$address" && return
    done
    return 1
}

wait_until deadline "etcd on another master" some_master_has_quorum
# A failure is worth another try: another new master may have been joining at the same moment.
etcd-rejoin || exit 1
# The add-ons exist already. An upgrade on this master must still know which ones to remove.
jq --raw-output '.[].path' "$BUNDLE/manifests.json" >"$STATE/applied"
