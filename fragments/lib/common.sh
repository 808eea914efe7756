# shellcheck shell=bash
# What every step uses. Nothing here needs jq, so that a host without it can still report.
set -euo pipefail
export LC_ALL=C.UTF-8

BUNDLE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
STATE=${BUNDLE%/*}
BIN=$BUNDLE/fragments/bin
PATH=$BIN:$PATH
# The exit status of `fail`. A wait that sees it does not try again.
FATAL=70

set -o errtrace
trap 'unexpected $?' ERR
unexpected() {
    # The command as written, so no value shows. After `fail` there is nothing to add.
    (($1 == FATAL || BASH_SUBSHELL)) || echo "\`${BASH_COMMAND%%$'\n'*}\` exited with $1" >&2
}

fail() {
    echo "error: ${*//$'\n'/ }" >&2
    exit "$FATAL"
}

# plain_field FILE KEY: the first string or number with that key, escaped as it stands there.
plain_field() {
    local pattern="\"$2\": *(\"((\\\\.|[^\"\\\\])*)\"|([a-z0-9]+))"
    [[ $(<"$1") =~ $pattern ]] || fail "$1 has no $2"
    echo "${BASH_REMATCH[2]}${BASH_REMATCH[4]}"
}

setting() { plain_field "$BUNDLE/settings.json" "$1"; }
settings() { jq --raw-output "$@" "$BUNDLE/settings.json"; }
node_name() { plain_field "$STATE/node.json" NODE_NAME; }
node_ip() { plain_field "$STATE/node.json" NODE_IP; }
master_addresses() { jq --raw-output 'to_entries[] | select(.key | startswith("MASTER_")).value' "$STATE/node.json"; }
is_master() { [[ $(setting role) == master ]]; }

cni_directory() {
    local directory
    for directory in /opt/cni/bin /usr/lib/cni /usr/libexec/cni; do
        [[ -x $directory/bridge ]] && echo "$directory" && return
    done
    return 1
}

# Until the node must report. Never less than half a minute, so that a step can be run by hand.
seconds_left() {
    local left=$((${REPORT_BY:-$(setting report_by)} - EPOCHSECONDS))
    echo $((left > 30 ? left : 30))
}

# For work that is no part of the operation that brought this bundle.
allow_seconds() { export REPORT_BY=$((EPOCHSECONDS + $1)); }

# wait_until SECONDS WHAT COMMAND...: fails with what the command last said.
# SECONDS may be `deadline`, to wait for as long as the operation's timeout allows.
wait_until() {
    local limit said status start=$SECONDS
    limit=$(seconds_left)
    [[ $1 == deadline ]] || limit=$(($1 < limit ? $1 : limit))
    while true; do
        said=$("${@:3}" 2>&1) && return || status=$?
        if ((status == FATAL)); then
            echo "$said" >&2
            exit "$FATAL"
        fi
        ((SECONDS - start < limit)) ||
            fail "waited $((SECONDS - start)) s for $2: $(tail --lines=2 <<<"${said:-no answer}")"
        sleep "$((SECONDS - start < 20 ? 0 : 1)).3"
    done
}

# in_parallel FUNCTION ITEM...: fails if any call does, once all have ended.
in_parallel() {
    local item pid pids=() status=0
    for item in "${@:2}"; do
        "$1" "$item" &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        wait "$pid" || status=$?
    done
    return "$status"
}

# Ends a wait early when a unit keeps exiting, with its last words.
must_not_crash() {
    local unit
    for unit; do
        (($(systemctl show --value --property=NRestarts "$unit") < 4)) ||
            fail "$unit keeps exiting: $(last_words "$unit")"
    done
}

last_words() {
    local lines errors
    lines=$(journalctl --quiet --output=cat --lines=400 "_SYSTEMD_UNIT=$1.service")
    # A program that refuses a flag may print pages of usage after saying so.
    errors=$(grep -E '^([Ee]rror|[EF][0-9]{4} |panic|\[ALERT)|"fatal"|level=(error|fatal)' <<<"$lines") || true
    tail --lines=1 <<<"${errors:-$lines}" | cut --characters=-400
}
