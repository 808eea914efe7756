#!/bin/bash
# Drains the nodes that a resize removes. It never fails: at the deadline they are removed undrained.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/group.sh
source "$BUNDLE/fragments/lib/group.sh"

limit=$(setting drain_seconds)
end=$((SECONDS + (limit < $(seconds_left) ? limit : $(seconds_left))))
# The resize continues when the first master reports, so a master that cannot reach the API must wait.
until listed=$(removed_node_names); do
    ((SECONDS < end)) || { echo "The API does not answer, so nothing is drained" && exit; }
    sleep 3
done
# Cordon the dead nodes. Kubernetes may not know yet that they are dead, and would move pods to them.
for name in $(settings '.group.dead[]'); do
    patch_node "$name" '{"spec": {"unschedulable": true}}' || true
done
mapfile -t names < <(grep --invert-match --line-regexp --fixed-strings --file=<(settings '.group.dead[]') <<<"$listed" | grep .)
timeout $((end > SECONDS ? end - SECONDS : 1)) drain-nodes all "${names[@]}" ||
    echo "The drain timed out, so the nodes are removed with their remaining pods"
