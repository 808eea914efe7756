#!/bin/bash
# Undoes this job's changes: first the services, in reverse order, and then the host's files.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"

status=0
while read -r name slot; do
    if [[ $slot == none ]]; then
        retire_service "$name" || status=$?
    elif [[ $(readlink "$CHECKOUTS/$name") != "$slot" ]]; then
        system-container rollback "$name" || status=$?
    fi
done < <(tac "$CHANGED" 2>/dev/null)
[[ ! -s $BUNDLE/previous ]] || switch_bundle "$BUNDLE" "$(<"$BUNDLE/previous")"
((status == 0)) || exit "$status"

! is_master || wait_until 120 "the API server to be ready" local_api_is_ready
wait_until 120 "the node to be Ready" is_ready_node "$(node_name)"
