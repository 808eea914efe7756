#!/bin/bash
# Adds the registries that this bundle's images may need. It takes none away.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

cd "$BUNDLE/host"
find . -type f -path './etc/containerd/certs.d/*' -exec install -D --compare --mode=644 {} /{} \;
