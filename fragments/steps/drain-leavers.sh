#!/bin/bash
# Drains the nodes that a resize removes. At the deadline they are removed undrained, unless they must drain.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/group.sh
source "$BUNDLE/fragments/lib/group.sh"

give_up() {
    [[ $(setting must_drain) == false ]] || fail "$1"
    echo "The nodes are removed with their remaining pods: $1"
    exit
}

limit=$(setting drain_seconds)
end=$((SECONDS + (limit < $(seconds_left) ? limit : $(seconds_left))))
# The resize continues when the first master reports, so a master that cannot reach the API must wait.
until listed=$(removed_node_names); do
    ((SECONDS < end)) || give_up "the API does not answer"
    sleep 3
done
# Cordon the dead nodes. Kubernetes may not know yet that they are dead, and would move pods to them.
for name in $(settings '.group.dead[]'); do
    patch_node "$name" '{"spec": {"unschedulable": true}}' || true
done
mapfile -t names < <(grep --invert-match --line-regexp --fixed-strings --file=<(settings '.group.dead[]') <<<"$listed" | grep .)
said=$(timeout $((end > SECONDS ? end - SECONDS : 1)) drain-nodes all "${names[@]}" 2>&1) ||
    give_up "not drained after $limit s (the label node_drain_timeout); waiting for $(tail --lines=1 <<<"$said")"
