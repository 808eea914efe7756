#!/bin/bash
# Upgrades the host's files and the services that every node has. Running pods are not touched.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"
# shellcheck source=fragments/lib/heat.sh
source "$BUNDLE/fragments/lib/heat.sh"

# A node that cannot verify Keystone or Heat could never get another job, so it must roll back.
check_cloud_is_trusted() {
    local token said
    said=$({ token=$(keystone_token "$SERVER_LOGIN") && server_metadata "$token"; } 2>&1 >/dev/null) ||
        [[ $said != *"curl: (60)"* ]] ||
        fail "the new CAs do not verify the cloud; check [k8s_containerized] node_ca_file: $(tail --lines=1 <<<"$said")"
}

[[ -s $BUNDLE/previous ]] || realpath "$STATE/current" >"$BUNDLE/previous"
previous=$(<"$BUNDLE/previous")
switch_bundle "$previous" "$BUNDLE"
cmp --quiet {"$previous","$BUNDLE"}/cloud-ca.pem || check_cloud_is_trusted
for name in $(service_names node pod-network); do
    update_service "$name"
done
for name in $(jq --raw-output --slurp '(.[0].services | keys) - (.[1].services | keys) | .[]' {"$previous","$BUNDLE"}/settings.json); do
    echo "$name.service" >>"$DISABLED"
    retire_service "$name"
done
