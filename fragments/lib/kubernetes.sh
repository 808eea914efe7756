# shellcheck shell=bash
# Calling the Kubernetes API: as the cluster's admin on a master, as the kubelet on a worker.

KUBELET_IDENTITY=/var/lib/kubelet/pki/kubelet-client-current.pem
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

# patch_node NAME JSON
patch_node() {
    kube PATCH "/api/v1/nodes/$1" --header 'Content-Type: application/merge-patch+json' \
        --data-raw "$2" >/dev/null
}

etcd_is_healthy() {
    must_not_crash etcd
    curl --silent --show-error --noproxy '*' --max-time 10 --cacert /etc/kubernetes/etcd/etcd-ca.crt \
        --cert /etc/kubernetes/etcd/member.pem https://127.0.0.1:2379/health |
        jq --exit-status 'if .health == "true" then true else .reason | halt_error(1) end'
}

local_api_is_ready() {
    must_not_crash kube-apiserver
    API=$(setting local_api) kube GET /readyz
}
