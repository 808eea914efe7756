#!/bin/bash
# Drains the nodes that a resize removes. It never fails: at the deadline they go as they are.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/group.sh
source "$BUNDLE/fragments/lib/group.sh"

limit=$(setting drain_seconds)
end=$((SECONDS + (limit < $(seconds_left) ? limit : $(seconds_left))))
# The first master to report lets the resize go on, so one that cannot see the API must not hurry.
until listed=$(removed_node_names); do
    ((SECONDS < end)) || { echo "The API does not answer, so nothing is drained" && exit; }
    sleep 3
done
# Kubernetes may not know yet that they are dead, and would send the others' pods there.
for name in $(settings '.group.dead[]'); do
    patch_node "$name" '{"spec": {"unschedulable": true}}' || true
done
mapfile -t names < <(grep --invert-match --line-regexp --fixed-strings --file=<(settings '.group.dead[]') <<<"$listed" | grep .)
timeout $((end > SECONDS ? end - SECONDS : 1)) drain-nodes all "${names[@]}" ||
    echo "The time for draining has run out"
