# shellcheck shell=bash disable=SC2154
# Part of system-container: tracks which of $name's two checkouts is live, and switches between them.

UNITS=/etc/systemd/system
TMPFILES=/etc/tmpfiles.d
# An update has worked if the container is still running after this long.
SETTLE_SECONDS=3

lock() {
    [[ $name =~ ^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$ ]] ||
        die "'$name' cannot be a container's name: use up to 64 letters, digits, - and _"
    mkdir --parents /run/system-container "$CHECKOUTS"
    exec 9>"/run/system-container/$name.lock"
    flock --timeout 600 9 || die "another system-container is still working on $name"
}

lock_installed() {
    lock
    [[ -L $CHECKOUTS/$name ]] || die "$name is not installed"
}

live_slot() {
    local target
    target=$(readlink "$CHECKOUTS/$name") || target=0
    echo "${target##*.}"
}

is_staged_live() {
    diff --recursive --brief --no-dereference --exclude=rootfs "$STAGE" "$CHECKOUTS/$name/" >/dev/null
}

# Succeeds if the container is running, or systemd is restarting it after a crash.
is_wanted() { [[ $(systemctl is-active "$name") == activ* ]]; }

# Puts $STAGE in that slot and makes it live. If it does not stay up, the previous checkout is restored.
replace_slot() {
    local slot=$CHECKOUTS/$name.$1 kept=$CHECKOUTS/.$name.kept said
    rm -rf "$kept"
    [[ ! -d $slot ]] || mv "$slot" "$kept"
    mv "$STAGE" "$slot"
    if ! is_wanted; then
        activate "$1"
    elif ! restart_in "$1" || ! stays_up; then
        said=$(last_error "$name" --since="@$restarted_at")
        restart_in $((1 - $1))
        discard "$slot"
        [[ ! -d $kept ]] || mv "$kept" "$slot"
        die "$name did not stay up on $image, and is back as it was: $said"
    fi
    discard "$kept"
}

restart_in() {
    systemctl stop "$name" || true
    restarted_at=$EPOCHREALTIME
    activate "$1" || return
    systemctl reset-failed "$name" 2>/dev/null || true
    [[ ! -f $UNITS/$name.service ]] || systemctl start "$name"
}

stays_up() {
    sleep "$SETTLE_SECONDS"
    [[ -f $UNITS/$name.service ]] || return 0
    systemctl is-active --quiet "$name" && (($(systemctl show --value --property=NRestarts "$name") == 0))
}

activate() {
    local slot=$CHECKOUTS/$name.$1 path said
    [[ $(readlink "$CHECKOUTS/$name") == "$name.$1" ]] || remove_host_files
    ln --symbolic --force --no-dereference "$name.$1" "$CHECKOUTS/$name"
    while IFS= read -r -d '' path; do
        if [[ ! -e $path && ! -L $path ]]; then
            mkdir --parents "${path%/*}/"
            cp --no-dereference --preserve=mode "$slot/hostfs$path" "$path"
        elif ! diff --brief --no-dereference "$slot/hostfs$path" "$path" >/dev/null; then
            echo "Kept $path, which differs from the image's"
        fi
    done < <(host_files)
    if [[ -f $slot/$name.service ]]; then
        mkdir --parents "$TMPFILES"
        cp "$slot/$name.service" "$UNITS/"
        cp "$slot/tmpfiles-$name.conf" "$TMPFILES/$name.conf"
        said=$(systemd-tmpfiles --create "$TMPFILES/$name.conf" 2>&1) ||
            ! echo "error: cannot make what $name mounts: ${said##*$'\n'}" >&2 || return
        # This reloads systemd too.
        systemctl enable --quiet "$name" || return
    else
        rm -f "$UNITS/$name.service" "$TMPFILES/$name.conf"
    fi
    sync --file-system "$slot" "$UNITS"
}

host_files() { find "$CHECKOUTS/$name/hostfs" ! -type d -printf '/%P\0' 2>/dev/null; }

# Removes the host files of the live checkout, unless someone has edited them.
remove_host_files() {
    local path
    while IFS= read -r -d '' path; do
        ! diff --brief --no-dereference "$CHECKOUTS/$name/hostfs$path" "$path" &>/dev/null || rm "$path"
    done < <(host_files)
}

# Removes checkouts, and from containerd each image that no checkout uses any more.
discard() {
    local directory used
    for directory; do
        [[ -d $directory ]] || continue
        used=$(jq --raw-output .image "$directory/info")
        rm -rf "$directory"
        grep --quiet --no-messages --fixed-strings "\"$used\"" /dev/null "$CHECKOUTS"/*.[01]/info ||
            images remove "$used" &>/dev/null || true
    done
}
