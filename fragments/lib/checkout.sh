# shellcheck shell=bash disable=SC2154
# Part of system-container: stages a checkout from an image. It never changes a running container.
# It works on the caller's $name, $image, $exports, $given and $pull.

CHECKOUTS=/var/lib/containers/atomic
# shellcheck disable=SC2016
DEFAULT_UNIT='[Unit]
Description=$NAME
[Service]
WorkingDirectory=$DESTDIR
ExecStartPre=$EXEC_STARTPRE
ExecStart=$EXEC_START
ExecStopPost=$EXEC_STOPPOST
Restart=on-failure
[Install]
WantedBy=multi-user.target'

images() { containerd_ctl images "$@"; }

# Prints an image's full name. Unlike other tools, ctr does not complete a short name.
full_reference() {
    local reference=$1
    [[ $reference =~ ^[A-Za-z0-9][A-Za-z0-9_.:/@-]*$ ]] || die "'$reference' is not an image's name"
    [[ $reference == */* ]] || reference=library/$reference
    [[ ${reference%%/*} =~ [.:]|^localhost$ ]] || reference=docker.io/$reference
    [[ ${reference##*/} == *[:@]* ]] || reference+=:latest
    echo "$reference"
}

# registry_login REGISTRY: prints USER:PASSWORD, if the bundle of this command has a login.
registry_login() {
    local file=$LIB/../../registry-logins.json
    [[ ! -f $file ]] ||
        jq --raw-output --arg name "${1/#docker.io/index.docker.io}" '.auths[$name].auth // empty | @base64d' "$file"
}

pull_image() {
    local said help login option options=(--hosts-dir /etc/containerd/certs.d)
    help=$(images pull --help)
    # Without these options, containerd 2 pulls in its daemon, which ignores --hosts-dir, and asks for the
    # manifest of every platform.
    for option in --local --skip-metadata; do
        [[ $help != *"$option "* ]] || options+=("$option")
    done
    login=$(registry_login "${image%%/*}")
    said=$(use_proxy && images pull ${login:+"--user=$login"} "${options[@]}" "$image" 2>&1 >/dev/null) ||
        die "cannot pull $image: $(tail --lines=1 <<<"${said/ctr: /}")"
}

# stage SLOT: prepares a checkout for that slot in $STAGE, except for its rootfs.
stage() {
    [[ -z $pull ]] || pull_image
    digest=$(images list "name==\"$image\"" | awk 'NR == 2 {print $3}')
    [[ $digest ]] || die "containerd does not have $image"
    STAGE=$CHECKOUTS/.$name.stage
    MOUNTED=/run/system-container/$name.image
    trap clear_stage EXIT
    rm -rf "$STAGE"
    mkdir --parents "$STAGE"
    mount_image "$image" "$MOUNTED"
    if [[ $exports ]]; then
        [[ -d $exports ]] || die "--exports: $exports is not a directory"
        cp --recursive --preserve=mode "$exports/." "$STAGE/given-exports"
    fi
    fill_templates "$1"
}

clear_stage() {
    unmount_image "$MOUNTED"
    rm -rf "$STAGE"
}

check_out_rootfs() {
    cp --archive --reflink=auto "$MOUNTED" "$STAGE/rootfs"
    chmod 755 "$STAGE/rootfs"
    link_iptables "$STAGE/rootfs"
    # Sync before anything links to the checkout, so that a power cut cannot leave half of it live.
    sync --file-system "$STAGE"
}

fill_templates() {
    local manifest='{}' values file
    local -A from
    for file in manifest.json config.json config.json.template service.template tmpfiles.template hostfs; do
        from[$file]=$exports/$file
        [[ $exports ]] || from[$file]=$(in_root "$MOUNTED" "/exports/$file")
    done
    [[ ! -f ${from[manifest.json]} ]] || manifest=$(jq . "${from[manifest.json]}") ||
        die "/exports/manifest.json of $image is not JSON"
    values=$(template_values "$CHECKOUTS/$name.$1" "${from[service.template]}")

    if [[ -f ${from[config.json]} ]]; then
        cp "${from[config.json]}" "$STAGE/config.json"
    elif [[ -f ${from[config.json.template]} ]]; then
        fill json config.json.template <"${from[config.json.template]}" >"$STAGE/config.json"
    elif has_service; then
        die "$image has no /exports/config.json.template; give --exports DIR"
    fi
    if has_service; then
        jq --exit-status '.root | .path == "rootfs" and .readonly' "$STAGE/config.json" >/dev/null ||
            die "the config.json of $image must be JSON, with a read-only root at the path rootfs"
        { cat "${from[service.template]}" 2>/dev/null || echo "$DEFAULT_UNIT"; } |
            fill unit service.template >"$STAGE/$name.service"
        if [[ -f ${from[tmpfiles.template]} ]]; then
            fill unit tmpfiles.template <"${from[tmpfiles.template]}"
        else
            directories_for_mounts
        fi >"$STAGE/tmpfiles-$name.conf"
    fi
    stage_host_files
    jq --null-input --arg name "$name" --arg image "$image" --arg digest "$digest" \
        --argjson given "$given" --argjson values "$values" --sort-keys \
        '{format: 1, $name, $image, $digest, $given, $values}' >"$STAGE/info"
    # Values are often passwords.
    chmod 700 "$STAGE"
}

has_service() { [[ $(jq .noContainerService <<<"$manifest") != true ]]; }

# template_values DESTDIR UNIT_TEMPLATE: prints the templates' values.
# The image's defaults are read each time.
template_values() {
    local uuid start="runc --systemd-cgroup run"
    uuid=$(jq --raw-output .values.UUID "$CHECKOUTS/$name/info" 2>/dev/null ||
        cat /proc/sys/kernel/random/uuid)
    ! grep --quiet --no-messages '^PIDFile=' "$2" || start+=" --detach"
    jq --argjson given "$given" --arg name "$name" --arg destdir "$1" --arg uuid "$uuid" \
        --arg image "$image" --arg digest "$digest" --arg start "$start" --from-file \
        "$LIB/template-values.jq" <<<"$manifest"
}

# fill json|unit|text WHAT <TEMPLATE
fill() {
    local said
    { said=$(jq --raw-input --slurp --join-output --arg kind "$1" --argjson values "$values" \
        --from-file "$LIB/fill-template.jq" 2>&1 >&3); } 3>&1 || die "$2 of $image: ${said#*): }"
}

directories_for_mounts() {
    local source
    jq --raw-output '.mounts[]? | select(.type == "bind" or any(.options[]?; test("^r?bind$")))
        | .source | select(startswith("/"))' "$STAGE/config.json" | while read -r source; do
        if [[ ! -e $source ]]; then
            echo "d \"${source//%/%%}\" 0700"
        elif [[ -d $source && ! $source =~ ^/(proc|sys|dev) ]]; then
            # The directory may be gone after a reboot.
            # The line has no mode, so an existing one is not changed.
            echo "d \"${source//%/%%}\""
        fi
    done
}

stage_host_files() {
    local path templated target
    rm -rf "$STAGE/hostfs"
    mkdir "$STAGE/hostfs"
    [[ -d ${from[hostfs]} ]] || return 0
    while IFS= read -r -d '' path; do
        IFS=$'\t' read -r templated target < <(jq --raw-output --arg path "$path" \
            '[any(.installedFilesTemplate[]?; . == $path), .renameFiles[$path] // $path]
            | join("\t")' <<<"$manifest")
        [[ $target == "$path" ]] || target=$(printf %s "$target" | fill text renameFiles)
        [[ $target == /* && $target/ != */../* ]] || die "$image would put $path at '$target'"
        mkdir --parents "$STAGE/hostfs${target%/*}"
        cp --no-dereference --preserve=mode "${from[hostfs]}$path" "$STAGE/hostfs$target"
        if [[ $templated == true && ! -L ${from[hostfs]}$path ]]; then
            fill text "$path" <"${from[hostfs]}$path" >"$STAGE/hostfs$target"
        fi
    done < <(find "${from[hostfs]}" ! -type d -printf '/%P\0')
}
