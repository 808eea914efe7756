# shellcheck shell=bash
# Tracks the files that bundles have put on the host, and removes those that a bundle no longer has.
# shellcheck source=fragments/lib/cloud-cas.sh
source "$BUNDLE/fragments/lib/cloud-cas.sh"

# One path to a line. The first upgrade creates the list, so the first boot needs none of this code.
OWNED=$STATE/host-files
REGISTRIES=/etc/containerd/certs.d
# The units that this job has disabled, for a roll-back to enable again.
DISABLED=$BUNDLE/disabled-units

# files_of BUNDLE...: prints the host path of each file that these bundles install.
files_of() {
    local each
    for each; do
        [[ ! -d $each/host ]] || find "$each/host" -type f -printf '/%P\n'
        [[ ! -s $each/cloud-ca.pem ]] || echo "$CA_FILE"
    done
}

# Prints the registry files that format 1 wrote. Their bundle may be gone, so their text identifies them.
format_1_registries() {
    local file registry text on_443
    for file in "$HOST$REGISTRIES"/*/hosts.toml; do
        registry=$(basename "${file%/*}")
        printf -v text 'server = "http://%s"\nskip_verify = true\n\n[host]' "$registry"
        printf -v on_443 '\n[host."https://%s"]\nskip_verify = true' "$registry"
        [[ $registry == *:* ]] || text+=$on_443
        [[ ! -f $file || $(<"$file") != "$text" ]] || echo "${file#"$HOST"}"
    done
}

save_owned() {
    sort --unique >"$OWNED.new"
    sync "$OWNED.new"
    mv "$OWNED.new" "$OWNED"
}

# Adds this bundle's files to the list. Call it before they are installed.
record_host_files() {
    local known
    known=$(cat "$OWNED" 2>/dev/null) || known=$(files_of "$STATE"/{bootstrap,job-*} && format_1_registries)
    { echo "$known" && files_of "$STATE/current" "$BUNDLE"; } | save_owned
}

# remove_other_host_files BUNDLE: removes each listed file that this bundle does not have.
remove_other_host_files() {
    local path unit
    record_host_files
    while read -r path; do
        unit=${path#/etc/systemd/system/}
        if [[ $unit != */* ]] && systemctl is-enabled --quiet "$unit"; then
            echo "$unit" >>"$DISABLED"
            systemctl disable --quiet --now "$unit"
        fi
        rm -f "$HOST$path"
        [[ $path != "$CA_FILE" ]] || "$UPDATE_CAS"
        [[ $path != "$REGISTRIES"/* ]] || rmdir "$HOST${path%/*}" 2>/dev/null || true
        echo "Removed $path"
    done < <(grep --invert-match --line-regexp --fixed-strings --file=<(echo && files_of "$1") "$OWNED")
    files_of "$1" | save_owned
}

# Enables the units that this job disabled, if their files are back.
enable_restored_units() {
    local unit
    [[ -f $DISABLED ]] || return 0
    while read -r unit; do
        [[ ! -f $HOST/etc/systemd/system/$unit ]] || systemctl enable --quiet --now "$unit"
    done <"$DISABLED"
}
