# shellcheck shell=bash
# Adds the cloud's CAs to the host's trust store.

CA_FILE=/usr/local/share/ca-certificates/openstack.crt UPDATE_CAS=update-ca-certificates
if command -v update-ca-trust >/dev/null; then
    CA_FILE=/etc/pki/ca-trust/source/anchors/openstack.crt UPDATE_CAS=update-ca-trust
fi

# trust_cas BUNDLE...: installs the CAs of these bundles, if they have any, in place of the earlier ones.
trust_cas() {
    local cas
    cas=$(grep --no-filename --no-messages . "${@/%//cloud-ca.pem}") || true
    [[ $cas ]] || return 0
    install -D --mode=644 /dev/stdin "$HOST$CA_FILE" <<<"$cas"
    "$UPDATE_CAS"
}
