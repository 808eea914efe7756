#!/bin/bash
# Refuses to upgrade a node past the version that the masters have reported.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"

reported=$(jq --raw-output '.[] | fromjson[] | .kube_version' "$BUNDLE/masters-reports.json")
[[ $reported ]] || fail "no master has reported its version"
for version in $reported; do
    [[ $(version_in "$version") ]] || fail "a master has reported the version '${version:0:40}'"
    ! is_newer "$(target_version)" "$(version_in "$version")" ||
        fail "a master runs $version, so this node may not go to $(setting kube_tag)"
done
