# shellcheck shell=bash disable=SC2034
# Applies objects of this bundle's manifests.json, through the master's own API server.

API=$(setting local_api)
DEFINITIONS=/customresourcedefinitions/

# Applies one object. Given several, the API server would apply only the first and report success.
# A CustomResourceDefinition that exists is left as it is.
apply() {
    [[ $1 != *"$DEFINITIONS"* ]] || ! kube GET "$1" || return 0
    kube PATCH "$1?fieldManager=k8s-containerized&force=true" --data-binary @- \
        --header 'Content-Type: application/apply-patch+yaml' <<<"$2"
}

# apply_matching REGEX: applies the objects whose API path matches.
apply_matching() {
    local path object
    while read -r path object; do
        wait_until deadline "the API server to take $path" apply "$path" "$object"
    done < <(jq --raw-output --arg regex "$1" '.[] | select(.path | test($regex)) | "\(.path) \(.object | tojson)"' \
        "$BUNDLE/manifests.json")
}
