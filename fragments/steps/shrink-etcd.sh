#!/bin/bash
# Removes every etcd member that is not a staying master, one at a time.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"

has_stopped() { ! timeout 2 bash -c ": </dev/tcp/$1/$(setting api_port)"; }

# Prints "ID ADDRESS" for each member that must leave. Those that are down come first,
# because their removal can only make the quorum safer.
leavers() {
    local members id address
    members=$(etcdctl_at 127.0.0.1 member list) || return
    awk -F ', ' '{gsub(/^https:..|:2380$/, "", $4); print $1, $4}' <<<"$members" | while read -r id address; do
        # shellcheck disable=SC2016
        if [[ $(settings --arg address "$address" 'any(.staying[]; . == $address)') == false ]]; then
            echo "$(has_quorum "$address" &>/dev/null && echo up || echo down) $id $address"
        fi
    done | sort | cut --delimiter=' ' --fields=2-
}

staying_are_healthy() {
    local address
    for address in $(settings '.staying[]'); do
        has_quorum "$address" >/dev/null || { echo "etcd is not healthy on $address" && return 1; }
    done
}

remove_leavers() {
    local found id address
    while true; do
        found=$(leavers) || return
        [[ $found ]] || return 0
        read -r id address <<<"$found"
        staying_are_healthy && etcdctl_at 127.0.0.1 member remove "$id" || return
    done
}

lock_etcd
# An API server whose etcd member is gone would hold its clients' requests. One that hangs never stops.
for address in $(settings '.stopping[]'); do
    (wait_until 45 "the API server at $address to stop" has_stopped "$address") || true
done
wait_until 120 "etcd to remove the other members" remove_leavers
