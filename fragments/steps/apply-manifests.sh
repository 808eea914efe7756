#!/bin/bash
# Applies the cluster's RBAC and add-ons. Every master applies the same objects.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

API=$(setting local_api)

# Applies one object. Given several, the API server would apply only the first and report success.
apply() {
    kube PATCH "$1?fieldManager=k8s-containerized&force=true" --data-binary @- \
        --header 'Content-Type: application/apply-patch+yaml' <<<"$2"
}

while read -r path object; do
    wait_until deadline "the API server to take $path" apply "$path" "$object"
done < <(jq --raw-output '.[] | "\(.path) \(.object | tojson)"' "$BUNDLE/manifests.json")

remove() { kube DELETE "$1" || (($? == 4)); }

# Remove the objects of add-ons that an upgrade has turned off, if this master applied them.
APPLIED=$STATE/applied
wanted=$(jq --raw-output '.[].path' "$BUNDLE/manifests.json")
touch "$APPLIED"
for path in $(tac "$APPLIED" | grep --invert-match --line-regexp --fixed-strings "$wanted"); do
    wait_until deadline "the API server to remove $path" remove "$path"
done
echo "$wanted" >"$APPLIED"
