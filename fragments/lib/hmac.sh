# shellcheck shell=bash
# Computes HMAC-SHA256. The openssl command takes a MAC's key only on its command line, which every
# process can read, so bash pads the key and openssl only hashes.

to_hex() { od --address-radix=n --output-duplicates --format=x1 | tr --delete ' \n'; }
sha256() { openssl dgst -sha256 -r | cut --characters=-64; }

# masked_bytes HEX MASK: prints each byte, combined with the mask by XOR.
masked_bytes() {
    local index byte escapes=
    for ((index = 0; index < ${#1}; index += 2)); do
        printf -v byte '\\x%02x' $((16#${1:index:2} ^ $2))
        escapes+=$byte
    done
    printf %b "$escapes"
}

# hmac HEX_KEY: prints the HMAC of the standard input, in hex.
hmac() {
    local key=$1
    ((${#key} <= 128)) || key=$(masked_bytes "$key" 0 | sha256)
    while ((${#key} < 128)); do key+='00'; done
    {
        masked_bytes "$key" 0x5c
        { masked_bytes "$key" 0x36 && cat; } | openssl dgst -sha256 -binary
    } | sha256
}
