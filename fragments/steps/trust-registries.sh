#!/bin/bash
# Adds the registries that this bundle's images may need. The step upgrade-node removes the others.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/host-files.sh
source "$BUNDLE/fragments/lib/host-files.sh"

record_host_files
cd "$BUNDLE/host"
find . -type f -path './etc/containerd/certs.d/*' -exec install -D --compare --mode=644 {} "$HOST"/{} \;
