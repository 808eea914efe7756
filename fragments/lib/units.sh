# shellcheck shell=bash
# Finds out why systemd units exit, and whether waiting can help.

SCRIPT_STARTED_AT=$EPOCHSECONDS
RESTART_MESSAGE_ID=5eb03494b6584870a536b337290809b3
# The errors for a bad flag or setting.
# They are checked first, because they may quote a word of the next list.
PERMANENT_ERRORS='invalid (argument|value|boolean value) .* for |(Invalid|Unsupported) value: |feature gate'
# The errors for a dependency that is slow, down or not started yet.
TRANSIENT_ERRORS='timeout|timed out|deadline exceeded|context canceled|connection (refused|reset)|broken pipe|\bEOF\b'
TRANSIENT_ERRORS+='|no route to host|network is unreachable|connection lost|unavailable|too many requests|etcdserver:'
TRANSIENT_ERRORS+='|unable to handle the request|leaderelection( lost|\.go)|PostStartHook|is forbidden|unauthorized'
TRANSIENT_ERRORS+='|pod cidr not assigned|nodes? \S+ not found|containerd\.sock|dbus'

# exit_reasons UNIT [OPTION OF journalctl...]: prints one line for each recent run, the oldest first.
exit_reasons() {
    journalctl --quiet --all --output=json --output-fields=MESSAGE,_STREAM_ID --lines=2000 \
        "_SYSTEMD_UNIT=$1.service" "${@:2}" |
        jq --slurp --raw-output --from-file "$(dirname "${BASH_SOURCE[0]}")/exit-reasons.jq"
}

last_error() { exit_reasons "$@" | tail --lines=1; }

# Prints those of the units that have exited and wait for their restart, unless they were killed.
exited_units() {
    systemctl show --property=Id,SubState,ExecMainStatus "$@" | awk -v RS= '
        /SubState=auto-restart/ && !/ExecMainStatus=(9|137)(\n|$)/ && match($0, /Id=[^.]*/) {
            print substr($0, RSTART + 3, RLENGTH - 3)
        }'
}

# Ends a wait early if a unit has kept exiting since this script began, with an error that is not transient.
must_not_crash() {
    local unit restarts reasons since=--since=@$SCRIPT_STARTED_AT
    for unit in $(exited_units "$@"); do
        restarts=$(journalctl --quiet --output=cat "$since" "UNIT=$unit.service" "MESSAGE_ID=$RESTART_MESSAGE_ID" | wc --lines)
        ((restarts >= 3)) || continue
        reasons=$(exit_reasons "$unit" "$since" | tail --lines=3)
        is_transient "$reasons" || fail "$unit keeps exiting: $(tail --lines=1 <<<"${reasons:-it logged nothing}")"
    done
}

# Succeeds if an error is transient. Flag names are ignored, because one may contain a word such as timeout.
is_transient() {
    sed -E "/$PERMANENT_ERRORS/d"';s/(^|[ "])--?[[:alpha:]][[:alnum:]_-]*/\1/g' <<<"$1" |
        grep -E --ignore-case "$TRANSIENT_ERRORS" >/dev/null
}

# start_unit UNIT WHAT: starts a oneshot unit. If the unit fails, run-steps retries the step.
start_unit() {
    systemctl start "$1" && return
    echo "error: could not $2: $(last_error "$1")" >&2
    exit 1
}
