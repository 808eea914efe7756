#!/bin/bash
# Applies the cluster's RBAC and add-ons. Every master applies the same objects.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/manifests.sh
source "$BUNDLE/fragments/lib/manifests.sh"

apply_matching .

remove() { kube DELETE "$1" || (($? == 4)); }

# Remove the objects of add-ons that an upgrade has turned off, if this master applied them.
# A CustomResourceDefinition stays, because its users' objects would go with it.
APPLIED=$STATE/applied
wanted=$(jq --raw-output '.[].path' "$BUNDLE/manifests.json")
touch "$APPLIED"
for path in $(tac "$APPLIED" | grep --invert-match --line-regexp --fixed-strings "$wanted" | grep --invert-match "$DEFINITIONS"); do
    wait_until deadline "the API server to remove $path" remove "$path"
done
echo "$wanted" >"$APPLIED"
