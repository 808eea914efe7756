#!/bin/bash
# Puts the plugins that connect a pod where containerd looks: the host's own, or an image's.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

TARGET=/opt/cni/bin
# bridge comes last, since with it the directory counts as complete.
PLUGINS=(host-local loopback portmap bridge)

mkdir --parents "$TARGET"
if directory=$(cni_directory); then
    place() { [[ -e $TARGET/$1 ]] || ln --symbolic --force "$directory/$1" "$TARGET/"; }
else
    image=$(setting cni_image) mounted=/run/k8s-containerized-cni
    directory=$mounted$TARGET
    pull "$image"
    mkdir --parents "$mounted"
    trap 'ctr --namespace system images unmount --rm "$mounted"' EXIT
    ctr --namespace system images mount "$image" "$mounted"
    place() { install "$directory/$1" "$TARGET/.new" && sync "$TARGET/.new" && mv "$TARGET/.new" "$TARGET/$1"; }
fi
for plugin in "${PLUGINS[@]}"; do
    [[ -x $directory/$plugin ]] || fail "the CNI plugin $plugin is not in ${image:-$directory}"
    place "$plugin"
done
