#!/bin/bash
# Installs the CNI plugins for containerd, from the host's packages or from an image.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/image.sh
source "$BUNDLE/fragments/lib/image.sh"

TARGET=/opt/cni/bin
# bridge comes last, since with it the directory counts as complete.
PLUGINS=(host-local loopback portmap bridge)

place() { install "$1" "$TARGET/.new" && sync "$TARGET/.new" && mv "$TARGET/.new" "$TARGET/$2"; }

mkdir --parents "$TARGET"
if directory=$(cni_directory); then
    find_plugin() { echo "$directory/$1"; }
    # A tenant's plugin may write its own files here from a pod, where such a link would lead nowhere.
    ! is_pod_network_ours || place() { [[ -e $TARGET/$2 ]] || ln --symbolic --force "$1" "$TARGET/"; }
else
    image=$(setting cni_image) mounted=/run/k8s-containerized-cni
    if ! (pull "$image"); then
        image=$(setting cni_fallback)
        [[ $image ]] || exit "$FATAL"
        pull "$image"
    fi
    trap 'unmount_image "$mounted"' EXIT
    mount_image "$image" "$mounted"
    find_plugin() { in_root "$mounted" "$TARGET/$1"; }
fi
for plugin in "${PLUGINS[@]}"; do
    file=$(find_plugin "$plugin")
    [[ -x $file ]] || fail "the CNI plugin $plugin is not in ${image:-$directory}"
    place "$file" "$plugin"
done
