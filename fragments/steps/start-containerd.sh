#!/bin/bash
# Restarts containerd with the cluster's settings.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

# Another network's config, such as podman's, would make the node Ready with no pod network.
# After the first boot, a config may be that of the tenant's CNI plugin.
for config in /etc/cni/net.d/*.{conf,conflist,json}; do
    [[ ! -f $config || $config == *flannel* || -e $STATE/bootstrapped ]] || mv "$config" "$config.disabled"
done

answers() {
    must_not_crash containerd
    ctr version
}

systemctl enable --quiet --no-reload containerd
# If this start fails or takes too long, systemd tries again.
systemctl restart containerd || true
wait_until deadline "containerd to answer" answers
