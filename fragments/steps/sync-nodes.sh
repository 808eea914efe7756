#!/bin/bash
# Deletes the Nodes of a group's removed servers, and gives the rest its labels and taints.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/group.sh
source "$BUNDLE/fragments/lib/group.sh"

delete_removed_nodes() {
    local names name
    names=$(removed_node_names && orphaned_node_names) || return
    for name in $names; do
        kube DELETE "/api/v1/nodes/$name" >/dev/null || (($? == 4)) || return
    done
}

# Patches each remaining Node.
# The resourceVersion keeps the patch from dropping a taint that someone else just set.
apply_labels_and_taints() {
    local patches name patch
    patches=$(group_nodes staying | jq --raw-output --argjson group "$(settings .group)" '
        ($group.taints + $group.former_taints | map([.key, .effect])) as $ours
        | [.spec.taints[]? | select([.key, .effect] | IN($ours[]) | not)] as $others
        | {metadata: {resourceVersion: .metadata.resourceVersion,
                      labels: (($group.former_labels | map({(.): null}) | add) + $group.labels)},
           spec: {taints: ($others + $group.taints)}} as $patch
        | select((.metadata.labels | with_entries(select(.key | in($patch.metadata.labels)))) != $group.labels
            or (.spec.taints // [] | sort) != ($patch.spec.taints | sort))
        | "\(.metadata.name) \($patch | tojson)"') || return
    while read -r name patch; do
        [[ -z $name ]] || patch_node "$name" "$patch" || return
    done <<<"$patches"
}

wait_until deadline "the API to delete the removed Nodes" delete_removed_nodes
wait_until deadline "the API to take the group's labels and taints" apply_labels_and_taints
