#!/bin/bash
# Unpacks the secrets from the node's user data. A master then issues its own certificates.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

if [[ -f $STATE/seed/credentials.tar.gz ]]; then
    tar --extract --touch --directory=/ --file="$STATE/seed/credentials.tar.gz"
fi
if is_master; then
    issue-certificates
fi
