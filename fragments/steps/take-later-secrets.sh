#!/bin/bash
# Gives a new master the logins and keys that have replaced those of its user data.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

SECRETS=$BUNDLE/later-secrets
KEYS=$SECRETS/keys
# shellcheck source=fragments/lib/keys.sh
source "$BUNDLE/fragments/lib/keys.sh"

mkdir --parents "$SECRETS"
trap 'rm -rf "$SECRETS"' EXIT
openssl enc -d -a -aes-256-cbc -pbkdf2 -pass "file:$SECRETS.passphrase" -in "$SECRETS.sealed" |
    tar --extract --gzip --touch --directory="$SECRETS"
[[ ! -d $SECRETS/credential ]] || cp --recursive "$SECRETS/credential/." "$HOST/"
if [[ -d $KEYS ]]; then
    use_new_keys
    drop_old_keys
fi
