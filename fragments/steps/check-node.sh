#!/bin/bash
# Checks that this node can be upgraded, before any node is changed.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"

(($(<"$STATE/format") <= $(setting format_version))) ||
    fail "the node has format $(<"$STATE/format"), which needs a newer driver"
for name in $(service_names all); do
    [[ $name == kube* ]] || continue
    ! is_newer "$(installed_version "$name")" "$(target_version)" ||
        fail "$name is at $(installed_version "$name") already, and cannot go back to $(target_version)"
done
wait_until 60 "the node to be Ready" is_ready_node "$(node_name)"
