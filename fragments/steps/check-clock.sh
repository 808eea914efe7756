#!/bin/bash
# Waits until the clock is late enough for the cluster's certificates to be valid.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

TOLERANCE_SECONDS=300

clock_is_right() {
    local issued_at
    issued_at=$(node_value ISSUED_AT)
    ((EPOCHSECONDS > issued_at - TOLERANCE_SECONDS)) && return
    echo "it is $(date --utc) here, but the request was made at $(date --utc --date="@$issued_at")"
    return 1
}

# A wrong clock cannot measure the deadline, so use a fixed wait that allows for a slow boot.
seconds=$(($(node_value REPORT_BY) - $(node_value ISSUED_AT) - TOLERANCE_SECONDS))
wait_until $((seconds > 60 ? seconds : 60)) "the clock to be set" clock_is_right
