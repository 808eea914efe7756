#!/bin/bash
# Uncordons the node, if an upgrade cordoned it.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

[[ -e $STATE/cordoned ]] || exit 0
wait_until deadline "the API to uncordon the node" patch_node "$(node_name)" '{"spec": {"unschedulable": null}}'
rm "$STATE/cordoned"
