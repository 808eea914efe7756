#!/bin/bash
# Restarts containerd with the cluster's settings.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

# Another network's config, such as podman's, would make the node Ready with no pod network.
for config in /etc/cni/net.d/*.{conf,conflist,json}; do
    [[ ! -f $config || $config == *flannel* ]] || mv "$config" "$config.disabled"
done

systemctl enable --quiet --no-reload containerd
systemctl restart containerd || fail "containerd did not start: $(last_words containerd)"
wait_until 60 "containerd to answer" ctr version
