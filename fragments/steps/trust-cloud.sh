#!/bin/bash
# Makes the host trust the cloud's CAs. It comes first, since a report may need them.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

[[ -s $BUNDLE/cloud-ca.pem ]] || exit 0
if command -v update-ca-trust >/dev/null; then
    install -D --mode=644 "$BUNDLE/cloud-ca.pem" /etc/pki/ca-trust/source/anchors/openstack.crt
    update-ca-trust
else
    install -D --mode=644 "$BUNDLE/cloud-ca.pem" /usr/local/share/ca-certificates/openstack.crt
    update-ca-certificates
fi
