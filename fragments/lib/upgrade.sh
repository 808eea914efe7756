# shellcheck shell=bash
# Moves a node to this bundle, and records what the step roll-back must undo.
# shellcheck source=fragments/lib/host-files.sh
source "$BUNDLE/fragments/lib/host-files.sh"

CHECKOUTS=/var/lib/containers/atomic
# This file has a line "NAME SLOT" for each service that this job began to change, in order. The slot of a
# service that it added is "none".
CHANGED=$BUNDLE/changed

# version_in TEXT: prints 1.34.3 for v1.34.3-site.1 or for an image with that tag, and nothing if there is
# no version.
version_in() {
    local tagged=${1%@*}
    [[ ! ${tagged##*:} =~ ^v?([0-9]+\.[0-9]+\.[0-9]+) ]] || echo "${BASH_REMATCH[1]}"
}
minor_of() { cut --delimiter=. --fields=2 <<<"$1"; }
is_newer() { ! printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet; }
installed_version() { version_in "$(jq --raw-output .image "$CHECKOUTS/$1/info")"; }
target_version() { version_in "$(setting kube_tag)"; }

update_service() {
    local slot=none
    ! systemctl is-enabled --quiet "$1" 2>/dev/null || slot=$(readlink "$CHECKOUTS/$1") || true
    if ! grep --quiet --no-messages "^$1 " "$CHANGED"; then
        echo "$1 $slot" >>"$CHANGED"
        sync "$CHANGED"
    fi
    if [[ -L $CHECKOUTS/$1 ]]; then
        service_container update "$1" --rebase "$(image_of "$1")" "$1"
    else
        service_container install "$1" --name "$1" "$(image_of "$1")"
    fi
    systemctl enable --quiet --now "$1"
}

# Turns off a service that the bundle in use does not have. Its checkout stays, for a roll-back.
retire_service() {
    systemctl disable --quiet --now "$1" || [[ ! -L $CHECKOUTS/$1 ]]
    [[ $1 == network-policy ]] || return 0
    # kube-router leaves its rules when it stops. They do nothing once the built-in chains do not jump to them.
    { echo '*filter' && iptables --wait --list-rules | sed --quiet -E 's/^-A ((INPUT|FORWARD|OUTPUT) .*-j KUBE-ROUTER-)/-D \1/p' &&
        echo COMMIT; } | iptables-restore --wait --noflush
}

# Prints the settings of a bundle that containerd reads only when it starts.
containerd_settings() {
    cat "$1"/{host/etc/{containerd/config.toml,systemd/system/containerd.service.d/*},cloud-ca.pem,proxy} 2>/dev/null |
        grep '^[^#]' || true
}

# switch_bundle FROM TO: gives the host the files, CAs and commands of the bundle TO, and no others.
switch_bundle() {
    local cas
    cas=$(cat "$HOST$CA_FILE" 2>/dev/null) || true
    remove_other_host_files "$2"
    trust_cas "$2"
    bash "$2/fragments/steps/configure-host.sh"
    enable_restored_units
    [[ $(containerd_settings "$1") == "$(containerd_settings "$2")" && $cas == "$(cat "$HOST$CA_FILE" 2>/dev/null)" ]] ||
        bash "$2/fragments/steps/start-containerd.sh"
    ! is_master || systemctl try-restart k8s-containerized-approver k8s-containerized-etcd-follower
}
