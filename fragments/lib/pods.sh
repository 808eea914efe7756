# shellcheck shell=bash
# Finds out why the pods of CoreDNS or of an add-on do not run.
# Only masters have this library.

# The errors that waiting cannot fix. Others may be transient, such as an outage of a cloud API.
PERMANENT_POD_ERRORS='unknown (shorthand )?flag|flag provided but not defined|exec format error|exec: "|Error during parsing'
PERMANENT_POD_ERRORS+='|invalid (argument|value) .* for .*flag|plugin/loop: Loop|plugin/forward: no nameservers found'

# pod_problems APP [,SELECTOR]: prints why the pods are not ready, with their termination messages. A
# permanent error ends the wait.
pod_problems() {
    local causes
    causes=$(kube GET "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3D$1${2:-}" |
        jq --raw-output --arg permanent "$PERMANENT_POD_ERRORS" '[.items[]
            | select(.metadata.deletionTimestamp | not).status
            | (.containerStatuses[]? | select(.ready | not)
                | (.lastState.terminated.message | values | rtrimstr("\n") | split("\n")
                    | (map(select(test($permanent)))[0] // .[-1])[-300:])
                // .state.waiting.reason // "not ready"),
              (.conditions[]? | select(.type == "PodScheduled").message)
            | values] | unique | join("; ")') || return
    [[ ! $causes =~ $PERMANENT_POD_ERRORS ]] || fail "the pods of $1 cannot start: $causes"
    echo "the pods of $1 are not all new and available. $causes"
}
