#!/bin/sh
# In a user namespace containerd can neither lower OOM scores nor load AppArmor profiles.
# An imported file would replace the whole CRI section, so the settings go into a copy.
set -eu
sed '/^ *\[plugins."io.containerd.grpc.v1.cri"\]$/a restrict_oom_score_adj = true\ndisable_apparmor = true' \
    /etc/containerd/config.toml >/run/lab-containerd.toml
exec /usr/bin/containerd --config /run/lab-containerd.toml
