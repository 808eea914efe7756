#!/bin/bash
# Gets from Heat the rest of a master's bundle, which user data has no room for.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/heat.sh
source "$BUNDLE/fragments/lib/heat.sh"
# shellcheck source=fragments/lib/deployments.sh
source "$BUNDLE/fragments/lib/deployments.sh"

fetch() {
    local token
    token=$(keystone_token "$SERVER_LOGIN") && deployments_to "$SERVER_LOGIN" "$token" "$(node_value FRAGMENTS)" |
        jq --raw-output 'first(.metadata[].inputs[] | select(.name == "bundle").value)
            // ("Heat does not list them yet\n" | halt_error(1))' >"$BUNDLE/fetched"
}

wait_until deadline "the rest of the fragments" fetch
base64 --decode "$BUNDLE/fetched" | tar --extract --gzip --touch --directory="$BUNDLE"
