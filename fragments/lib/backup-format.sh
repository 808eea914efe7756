# shellcheck shell=bash
# Encrypts and decrypts backups. A backup has three parts: the line "k8s-containerized-backup 1 KEY_ID",
# the output of `openssl enc`, and the HMAC of the backup's time and the first two parts.
# shellcheck source=fragments/lib/hmac.sh
source "$BUNDLE/fragments/lib/hmac.sh"

ENCRYPTION_CONFIG=/etc/kubernetes/kube-apiserver/encryption.json
MAGIC=k8s-containerized-backup
TAG_LENGTH=64

# Sets $secrets to the API server's keys, the current one first.
read_secrets() {
    # An error of jq may quote the file.
    mapfile -t secrets < <(jq --raw-output '.resources[].providers[].secretbox.keys[]?.secret' \
        "$ENCRYPTION_CONFIG" 2>/dev/null)
    ((${#secrets[@]})) || fail "$ENCRYPTION_CONFIG has no secretbox key"
}

# derive_keys SECRET: sets $first_line, $password and $tag_key.
derive_keys() {
    local key id
    key=$(printf %s "$1" | base64 --decode | to_hex)
    id=$(printf %s "$MAGIC 1 id" | hmac "$key")
    password=$(printf %s "$MAGIC 1 encrypt" | hmac "$key")
    tag_key=$(printf %s "$MAGIC 1 authenticate" | hmac "$key")
    first_line="$MAGIC 1 ${id:0:16}"
}

# cipher -e|-d. The password is a random key, so more iterations would add nothing.
cipher() { openssl enc "$1" -aes-256-ctr -pbkdf2 -iter 1 -md sha256 -pass fd:3 3< <(echo "$password"); }

# tag TIME. The tag covers the time, so that an old backup cannot be renamed to pass as a new one.
tag() { { echo "$1" && cat; } | hmac "$tag_key"; }

# encrypt_backup TIME SNAPSHOT BACKUP
encrypt_backup() {
    local secrets trailer
    read_secrets
    derive_keys "${secrets[0]}"
    echo "$first_line" >"$3"
    cipher -e <"$2" >>"$3" 2>/dev/null || fail "could not write the encrypted backup to $3: $(space_left "$3")"
    trailer=$(tag "$1" <"$3")
    printf %s "$trailer" >>"$3"
}

space_left() { echo "$(df --output=avail --block-size=1 "$1" | tail --lines=1 | tr --delete ' ') bytes are free"; }

# decrypt_backup TIME BACKUP SNAPSHOT: decrypts nothing until the whole backup is verified.
decrypt_backup() {
    local secrets secret first expected
    read_secrets
    first=$(head --bytes=80 "$2" | tr '\0' ' ' | sed --quiet 1p)
    [[ $first =~ ^$MAGIC\ ([0-9]+)\  ]] || fail "the backup of $1 is damaged: its first line is wrong"
    [[ ${BASH_REMATCH[1]} == 1 ]] || fail "the backup of $1 has format ${BASH_REMATCH[1]}, and this node reads only format 1"
    for secret in "${secrets[@]}"; do
        derive_keys "$secret"
        [[ $first == "$first_line" ]] || continue
        expected=$(head --bytes=-$TAG_LENGTH "$2" | tag "$1")
        [[ $(tail --bytes=$TAG_LENGTH "$2" | tr '\0' ' ') == "$expected" ]] ||
            fail "the backup of $1 is damaged: it was changed, cut short or renamed"
        head --bytes=-$TAG_LENGTH "$2" | tail --lines=+2 | cipher -d >"$3" 2>/dev/null ||
            fail "could not write the decrypted backup to $3: $(space_left "$3")"
        return
    done
    fail "the backup of $1 was made with a key that is not in $ENCRYPTION_CONFIG"
}
