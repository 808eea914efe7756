#!/bin/bash
# Tells Heat which new workers have reported success. Kubernetes lets a worker write only its own Node.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/heat.sh
source "$BUNDLE/fragments/lib/heat.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

LOGIN=$BUNDLE/handle.json
PROGRESS_SECONDS=10

# Any node that knows a handle's name can signal it, so this name comes encrypted for the masters.
handle=$(settings .sealed_handle | base64 --decode |
    openssl pkeyutl -decrypt -inkey "$HOST/etc/kubernetes/ca/kubernetes.key" \
        -pkeyopt rsa_padding_mode:oaep -pkeyopt rsa_oaep_md:sha256) ||
    fail "the master's CA key is not the one that Magnum has"
stack=$(plain_field "$LOGIN" alarm_url | sed 's#.*/stacks/##; s#/resources/.*##')

# Prints each awaited worker's report, or null, by its index.
read_reports() {
    kube GET '/api/v1/nodes?resourceVersion=0' \
        --header 'Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' |
        jq --slurpfile job "$BUNDLE/settings.json" '$job[0] as {$stem, $awaited}
            | ([.items[].metadata | {(.name): .annotations["k8s-containerized/report"]}] | add) as $found
            | [$awaited[] | {(tostring): $found["\($stem)\(.)"][:1000]}] | add'
}

# tell ID JSON
tell() {
    local token
    token=$(keystone_token "$LOGIN") && jq --arg id "$1" '{$id, status: "SUCCESS", data: .}' <<<"$2" |
        heat_call "$LOGIN" "$token" "$stack/resources/$handle/signal" --data-binary @-
}

told='' next=0
while true; do
    if reports=$(read_reports); then
        waiting=$(jq --compact-output '[to_entries[] | select(.value == null).key | tonumber]' <<<"$reports")
        [[ $waiting != "[]" ]] || break
        if [[ $waiting != "$told" ]] && ((SECONDS >= next)); then
            next=$((SECONDS + PROGRESS_SECONDS))
            if tell waiting "$waiting"; then told=$waiting; fi
        fi
    fi
    sleep 2
done
wait_until deadline "Heat to take the workers' reports" tell waiting "[]"
wait_until deadline "Heat to take the workers' reports" tell reports "$reports"
