#!/bin/bash
# Starts the API proxy and waits for the API.
# A kubelet that started earlier would retry only every 30 seconds.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

api_answers() {
    must_not_crash api-proxy
    # kubelet would say no more than "Unauthorized".
    openssl x509 -noout -checkend 0 -in "$(identity)" >/dev/null ||
        fail "its certificate has expired ($(openssl x509 -noout -enddate -in "$(identity)")); it is $(date --utc) here"
    kube GET /readyz
}

systemctl start api-proxy
masters=$(master_addresses | paste --serial --delimiters=" ")
wait_until deadline "the API on a master ($masters)" api_answers
