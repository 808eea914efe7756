#!/bin/bash
# Makes the host trust the cloud's CAs. This step comes first, because a report may need them.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/cloud-cas.sh
source "$BUNDLE/fragments/lib/cloud-cas.sh"

# An upgrade's checks keep the CAs that are in use. The step upgrade-node removes them.
bundles=("$BUNDLE")
cmp --quiet {"$BUNDLE","$STATE/current"}/cloud-ca.pem || bundles+=("$STATE/current")
trust_cas "${bundles[@]}"
