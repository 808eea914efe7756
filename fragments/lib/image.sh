# shellcheck shell=bash
# Reads the files of an image that containerd has pulled.

containerd_ctl() { ctr --namespace "${CONTAINERD_NAMESPACE:-system}" "$@"; }

# mount_image IMAGE DIRECTORY. `ctr images mount` fails on containerd 2.2.0 and 2.2.1, so this mounts
# the snapshot of a container that is never started. The container has the directory's name.
mount_image() {
    local command words snapshots=/
    unmount_image "$2"
    mkdir --parents "$2"
    containerd_ctl containers create "$1" "${2##*/}" none
    command=$(containerd_ctl snapshots mounts "$2" "${2##*/}")
    # The kernel takes one page of options, so the layers' paths are made relative.
    [[ ! $command =~ upperdir=([^,]*/snapshots/) ]] || snapshots=${BASH_REMATCH[1]}
    [[ $snapshots == / ]] || command=${command//"$snapshots"/}
    read -ra words <<<"$command"
    (cd "$snapshots" && mount "${words[@]:1}")
}

unmount_image() {
    umount "$1" 2>/dev/null || true
    containerd_ctl containers delete "${1##*/}" &>/dev/null || true
}

# in_root ROOT PATH: prints the host's path for an image's path. Links are followed inside ROOT.
in_root() {
    local found='' rest=$2/ part target links=0
    while [[ $rest ]]; do
        part=${rest%%/*} rest=${rest#*/}
        if [[ $part == .. ]]; then
            found=${found%/*}
        elif [[ -z $part || $part == . ]]; then
            continue
        elif [[ -L $1$found/$part ]]; then
            ((++links < 40)) || { echo "error: the image's $2 is a loop of links" >&2 && exit 70; }
            target=$(readlink "$1$found/$part")
            [[ $target != /* ]] || found=
            rest=$target/$rest
        else
            found+=/$part
        fi
    done
    echo "$1$found"
}

# link_iptables ROOT: makes the image's iptables commands use the same back end as the host's.
# Upstream's images leave that to a wrapper, which cannot rewrite its links on a read-only root.
link_iptables() {
    local backend=nft directory command
    [[ $(iptables --version 2>/dev/null) != *legacy* ]] || backend=legacy
    for directory in /usr/sbin /sbin; do
        [[ -f $(in_root "$1" "$directory/xtables-$backend-multi") ]] || continue
        directory=$(in_root "$1" "$directory")
        for command in ip{,6}tables{,-save,-restore}; do
            ln --symbolic --force --no-target-directory "xtables-$backend-multi" "$directory/$command"
        done
    done
}
