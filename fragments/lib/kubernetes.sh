# shellcheck shell=bash
# Calls the Kubernetes API: as the cluster's admin on a master, and as the kubelet on a worker.

KUBELET_IDENTITY=/var/lib/kubelet/pki/kubelet-client-current.pem
# shellcheck disable=SC2034
KUBELET_SERVING=/var/lib/kubelet/pki/kubelet-server-current.pem
JOIN_CERTIFICATE=/etc/kubernetes/kubelet/join.pem
API=$(setting api_proxy)

identity() {
    local file
    for file in /etc/kubernetes/admin/client.pem "$KUBELET_IDENTITY" "$JOIN_CERTIFICATE"; do
        [[ ! -s $file ]] || break
    done
    echo "$file"
}

# kube METHOD PATH [CURL_OPTION...]: prints the answer, or says why there is none.
# Returns 4 if the object does not exist.
kube() {
    local answer status
    answer=$(kube_curl --max-time 20 --write-out '\n%{http_code}' --request "$1" "${@:3}" "$API$2") ||
        return 1
    status=${answer##*$'\n'}
    answer=${answer%$'\n'*}
    if [[ $status == 2* ]]; then
        echo "$answer"
        return
    fi
    echo "$1 $2 gave $status: $(jq --raw-output .message <<<"$answer" 2>/dev/null ||
        grep --invert-match '^\[+\]' <<<"$answer" | paste --serial --delimiters=' ')" >&2
    return $((status == 404 ? 4 : 1))
}

kube_curl() {
    curl --silent --show-error --noproxy '*' --connect-timeout 5 \
        --cacert /etc/kubernetes/kubelet/ca.crt --cert "$(identity)" "$@"
}

# merge_patch PATH JSON
merge_patch() { kube PATCH "$1" --header 'Content-Type: application/merge-patch+json' --data-raw "$2" >/dev/null; }

# patch_node NAME JSON
patch_node() { merge_patch "/api/v1/nodes/$1" "$2"; }

is_ready_node() {
    kube GET "/api/v1/nodes/$1" | jq --exit-status '.status.conditions[] | select(.type == "Ready")
        | .status == "True" or (.message | halt_error(1))'
}

# Succeeds until the tenant's CNI plugin has made some node Ready.
awaits_pod_network() {
    ! is_pod_network_ours && kube GET /api/v1/nodes |
        jq --exit-status 'all(.items[].status.conditions[]?; .type != "Ready" or .status != "True")' >/dev/null
}

proxy_is_healthy() { curl --silent --show-error --fail --noproxy '*' --max-time 5 http://127.0.0.1:10256/livez; }

if is_master; then
    local_api_is_ready() {
        must_not_crash kube-apiserver
        API=$(setting local_api) kube GET /readyz
    }
fi

# Prints the likely cause of a wait's timeout. Every service depends on the API, so it is checked first.
root_cause() {
    local unit said masters
    unit=$(exited_units etcd kube-apiserver api-proxy | head --lines=1)
    API=$(settings 'if .role == "master" then .local_api // .api_proxy else .api_proxy end')
    if [[ -z $unit ]] && ! said=$(kube GET /readyz --max-time 5 2>&1); then
        masters=$(settings '.master_names // ["the masters"] | join(", ")')
        ! is_master || masters=$(node_name)
        echo "the API server on $masters is not ready (${said:0:300}), so the node "
        return
    fi
    unit=${unit:-$(exited_units containerd kube-controller-manager kube-scheduler kubelet | head --lines=1)}
    [[ -z $unit ]] || echo "$unit keeps exiting ($(last_error "$unit")), so the node "
}
