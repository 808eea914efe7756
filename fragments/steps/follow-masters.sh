#!/bin/bash
# Gives this node a new list of masters, and points its API proxy at them.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

STAMP=$STATE/masters-issued
CHECKOUT=/var/lib/containers/atomic/api-proxy

# edit FILE JQ_FILTER: the filter gets the list of masters.
edit() {
    jq --argjson masters "$(settings .masters)" "$2" "$1" >"$1.new"
    sync "$1.new"
    mv "$1.new" "$1"
}

exec 8>"$STAMP.lock"
flock 8
# A node that was off may get two lists at once. The newer one wins.
[[ ! -s $STAMP ]] || (($(<"$STAMP") <= $(setting issued_at))) || exit 0
setting issued_at >"$STAMP"

# shellcheck disable=SC2016
edit "$STATE/node.json" 'with_entries(select(.key | startswith("MASTER_") | not))
    + ($masters | with_entries({key: "MASTER_\(.key)", value: .value.address}))'
# shellcheck disable=SC2016
edit "$STATE/current/settings.json" '.master_names = ($masters | map(.name))'

# Only the proxy's configuration changes. Its image and its unit stay until the next upgrade.
exports=$BUNDLE/exports/api-proxy
rm -rf "$exports"
mkdir --parents "${exports%/*}"
cp --archive "$CHECKOUT/given-exports" "$exports"
settings --join-output .proxy_config >"$exports/hostfs/etc/kubernetes/api-proxy/haproxy.cfg"
service_container update api-proxy api-proxy

# The unit that follows restores exits when there is one master, so start it again.
if systemctl is-enabled --quiet k8s-containerized-etcd-follower 2>/dev/null; then
    systemctl start k8s-containerized-etcd-follower
fi
