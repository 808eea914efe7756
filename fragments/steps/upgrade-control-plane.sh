#!/bin/bash
# Upgrades etcd, the API server and the controllers. Each must be healthy before the next is changed.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"

is_serving() {
    must_not_crash "$1"
    # The service's certificate is self-signed, and the answer holds no secret.
    curl --silent --show-error --fail --insecure --noproxy '*' --max-time 5 "https://127.0.0.1:$2/healthz"
}

renewed_at() {
    kube GET "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/$1" | jq --raw-output .spec.renewTime
}

is_renewed_since() {
    local time
    time=$(renewed_at "$1") && [[ $time != "$2" ]]
}

# A restarted controller is healthy long before it is the leader. A drain in that gap would stop pods while
# no controller removes them from their Services. Without leader election there is no gap.
wait_for_leader() {
    (wait_until 60 "$1 to have a leader" is_renewed_since "$1" "$(renewed_at "$1")") 2>/dev/null || true
}

lock_etcd
issue-certificates
# A master may have failed since the upgrade's first checks.
wait_until 60 "the other etcd members" can_restart_etcd
update_service etcd
wait_until deadline "etcd to be healthy" etcd_is_healthy
# Never roll etcd back from here on: it may have written data that the older version cannot read.
sed --in-place '/^etcd /d' "$CHANGED"

update_service kube-apiserver
wait_until deadline "the API server to be ready" local_api_is_ready
mapfile -t controllers < <(service_names controllers)
for name in "${controllers[@]}"; do
    update_service "$name"
    wait_until deadline "$name to be healthy" is_serving "$name" "$(settings ".services[\"$name\"].health_port")"
done
in_parallel wait_for_leader "${controllers[@]}"
# Give the leader time to fill its caches.
sleep 10
API=$(setting local_api) kube GET /version | jq --raw-output .gitVersion >"$BUNDLE/facts/kube_version"
