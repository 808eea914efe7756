# shellcheck shell=bash
# Moves a node to this bundle, and records what the step roll-back must undo.
# shellcheck source=fragments/lib/host-files.sh
source "$BUNDLE/fragments/lib/host-files.sh"

CHECKOUTS=/var/lib/containers/atomic
# This file has a line "NAME SLOT" for each service that this job began to change, in order.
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
    if ! grep --quiet --no-messages "^$1 " "$CHANGED"; then
        echo "$1 $(readlink "$CHECKOUTS/$1")" >>"$CHANGED"
        sync "$CHANGED"
    fi
    service_container update "$1" --rebase "$(image_of "$1")" "$1"
    systemctl start "$1"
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
