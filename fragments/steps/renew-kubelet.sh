#!/bin/bash
# Gets kubelet's certificates from the new CA, and makes the node's services trust only that CA.
# A new kubelet also gives every pod a token that the new key has signed.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/trust.sh
source "$BUNDLE/fragments/lib/trust.sh"

NEW_CA=$BUNDLE/new-ca.crt

is_renewed() { openssl verify -CAfile "$NEW_CA" "$1" &>/dev/null; }

# kubelet asks for its new certificate with the old one, as it did with the join certificate.
if ! is_master && [[ -s $KUBELET_IDENTITY ]]; then
    write_file "$JOIN_CERTIFICATE" 600 <"$KUBELET_IDENTITY"
fi
systemctl stop kubelet
is_renewed "$KUBELET_IDENTITY" || rm -f "$KUBELET_IDENTITY" /var/lib/kubelet/kubeconfig
is_renewed "$KUBELET_SERVING" || rm -f "$KUBELET_SERVING"
mapfile -t names < <(service_names node pod-network)
change_trust trust_only "$NEW_CA" "${names[@]}"
restart_node_services
for file in "$KUBELET_IDENTITY" "$KUBELET_SERVING"; do
    is_renewed "$file" || fail "a controller manager has signed $file with another CA than the new one"
done
is_master || rm -f "$JOIN_CERTIFICATE"
