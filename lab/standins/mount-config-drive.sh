#!/bin/sh
# A stand-in for mounting a config drive, which a user namespace may not do. The device is a file that
# holds the drive's meta_data.json. Usage: mount -t iso9660 -o ro DEVICE DIRECTORY
set -eu
[ "$*" = "-t iso9660 -o ro ${5:-} ${6:-}" ] || exit 32
mkdir -p "$6/openstack/latest"
cp "$5" "$6/openstack/latest/meta_data.json"
