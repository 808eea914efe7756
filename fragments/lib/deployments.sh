# shellcheck shell=bash
# Reads the deployments to any ID. Only masters use this library.

# deployments_to LOGIN_FILE TOKEN ID: Heat shows only those in the login's own root stack.
deployments_to() { heat_call "$1" "$2" "../software_deployments/metadata/$3"; }
