# shellcheck shell=bash
# Functions for every step. Those that report a failure need no jq, because the host may lack it.
set -euo pipefail
export LC_ALL=C.UTF-8

BUNDLE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
STATE=${BUNDLE%/*}
# The host's root directory: empty on a node, and a scratch directory in the tests.
# shellcheck disable=SC2034
HOST=${STATE%/var/lib/k8s-containerized}
BIN=$BUNDLE/fragments/bin
PATH=$BIN:$PATH
# The exit status of `fail`. Neither a wait nor a step that ends with it is tried again.
FATAL=70

# shellcheck source=fragments/lib/units.sh
source "$BUNDLE/fragments/lib/units.sh"

set -o errtrace
trap 'unexpected $?' ERR
unexpected() {
    # Print the command unexpanded, so that no secret shows. `fail` has already printed its own message.
    (($1 == FATAL || BASH_SUBSHELL)) || echo "\`${BASH_COMMAND%%$'\n'*}\` exited with $1" >&2
}

fail() {
    echo "error: ${*//$'\n'/ }" >&2
    exit "$FATAL"
}

# plain_field FILE KEY [BEFORE]: prints the first string or number with that key, without unescaping it.
# Without BEFORE, use it only on Heat's files, in which no user chooses a key.
plain_field() {
    local pattern="${3:-}\"$2\": *(\"((\\\\.|[^\"\\\\])*)\"|([a-z0-9]+))"
    [[ $(<"$1") =~ $pattern ]] || fail "$1 has no $2"
    echo "${BASH_REMATCH[2]}${BASH_REMATCH[4]}"
}

# Prints a top-level setting. It matches the indent, because a nested key may be a user's node label.
setting() {
    local first
    { read -r && IFS= read -r first; } <"$BUNDLE/settings.json"
    plain_field "$BUNDLE/settings.json" "$1" $'\n'"${first%%\"*}"
}

settings() { jq --raw-output "$@" "$BUNDLE/settings.json"; }
node_value() { plain_field "$STATE/node.json" "$1"; }
node_name() { node_value NODE_NAME; }
node_ip() { node_value NODE_IP; }
master_addresses() { jq --raw-output 'to_entries[] | select(.key | startswith("MASTER_")).value' "$STATE/node.json"; }
is_master() { [[ $(setting role) == master ]]; }
# Fails if the tenant brings a CNI plugin.
is_pod_network_ours() { [[ $(setting pod_network_step) ]]; }

# service_names all|TIER...: prints the services of these tiers, in the order of their upgrade.
service_names() {
    # shellcheck disable=SC2016
    settings --arg tiers "$*" '.services | to_entries[] | select($tiers == "all" or (.value.tier | IN(($tiers / " ")[]))).key'
}

cni_directory() {
    local directory
    for directory in /opt/cni/bin /usr/lib/cni /usr/libexec/cni; do
        [[ -x $directory/bridge ]] && echo "$directory" && return
    done
    return 1
}

# Prints the seconds until the node must report: at least 30, so that a step can be run by hand.
# A job's deadline is in its settings, and the first boot's is in node.json.
seconds_left() {
    local left=$((${REPORT_BY:-$( (setting report_by) 2>/dev/null || node_value REPORT_BY)} - EPOCHSECONDS))
    echo $((left > 30 ? left : 30))
}

# Sets a new deadline, for work outside the operation that brought this bundle.
allow_seconds() { export REPORT_BY=$((EPOCHSECONDS + $1)); }

# wait_until SECONDS WHAT COMMAND...: retries the command until it succeeds, or fails with its last output.
# SECONDS may be `deadline`, to wait for as long as the operation's timeout allows.
wait_until() {
    local left limit said='' status pause took start=$SECONDS
    left=$(seconds_left)
    limit=${1/deadline/$left}
    while true; do
        note_wait "waiting for $2: ${said:-no answer}"
        took=$SECONDS
        said=$("${@:3}" 2>&1) && note_wait && return || status=$?
        took=$((SECONDS - took))
        if ((status == FATAL)); then
            echo "$said" >&2
            exit "$FATAL"
        fi
        [[ ! -s ${ANOTHER_FAILED:-} ]] || exit "$FATAL"
        # Give up early if another probe as slow as this one would leave no time to find the root cause.
        ((SECONDS - start < limit && SECONDS - start + (took < 30 ? took : 30) < left)) ||
            fail "$(root_cause)waited $((SECONDS - start)) s for $2: $(tail --lines=2 <<<"${said:-no answer}")"
        # Back off, to spare a registry or a master that is overloaded.
        pause=$(((SECONDS - start) / 20))
        sleep "$((pause < 10 ? pause : 10)).3"
    done
}

# note_wait [TEXT]: saves the text that run-steps reports if it has to kill the step.
note_wait() { printf %s "${1:-}" >"${WAIT_NOTE:-/dev/null}" || true; }

# Prints the likely cause of a wait's timeout. lib/kubernetes.sh overrides this.
root_cause() { :; }

# in_parallel FUNCTION ITEM...: calls the function for all items at once.
# One failure ends the others' waits.
in_parallel() {
    local item pid pids=() status=0 ANOTHER_FAILED
    ANOTHER_FAILED=$(mktemp)
    for item in "${@:2}"; do
        (
            trap '(($? == 0)) || echo >"$ANOTHER_FAILED"' EXIT
            "$1" "$item"
        ) &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || status=$?
    done
    rm "$ANOTHER_FAILED"
    return "$status"
}
