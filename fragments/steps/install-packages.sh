#!/bin/bash
# Installs the packages that the image lacks. If it lacks none, nothing is downloaded.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/proxy.sh
source "$BUNDLE/fragments/lib/proxy.sh"

install_missing() {
    local said apt=(timeout "$(seconds_left)" apt-get --quiet --yes -o DPkg::Lock::Timeout=60)
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    use_proxy
    # A failed update is ignored, because the install may not need the source that is down.
    "${apt[@]}" update 2>&1 | grep -E '^(W: Failed|E: )' | head --lines=1 >"$BUNDLE/apt.log" || true
    dpkg --force-confold --configure --pending
    said=$("${apt[@]}" -o Dpkg::Options::=--force-confold --no-install-recommends install "${missing[@]}" 2>&1) && return
    # Every source has answered, so the next try would end the same way.
    [[ -s $BUNDLE/apt.log || ! $said =~ Unable\ to\ locate|no\ installation\ candidate|unmet\ dependencies|free\ space ]] ||
        fail "apt-get cannot install ${missing[*]}: $(grep --max-count=1 '^E: ' <<<"$said")"
    [[ $(<"$BUNDLE/apt.log") != *"407 "* ]] || fail "the template's proxy refused: $(<"$BUNDLE/apt.log")"
    echo "$said"
    cat "$BUNDLE/apt.log"
    return 1
}

missing=()
for command in containerd runc jq curl openssl iptables; do
    command -v "$command" >/dev/null || missing+=("$command")
done
# Without apt-get, the CNI plugins come from an image.
cni_directory >/dev/null || ! command -v apt-get >/dev/null || missing+=(containernetworking-plugins)

if ((${#missing[@]})); then
    command -v apt-get >/dev/null || fail "the image lacks ${missing[*]}, and has no apt-get to install that"
    echo "Installing ${missing[*]}"
    wait_until deadline "apt-get to install ${missing[*]}" install_missing
fi
