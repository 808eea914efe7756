#!/bin/bash
# Stores the keys of a rotation, whose jobs are in another stack.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

keys=$STATE/keys-$(setting issued_at)
[[ ! -d $keys ]] || exit 0
rm -rf "$STATE"/keys-*
cp --recursive "$BUNDLE/keys" "$keys.new"
sync --file-system "$keys.new"
mv "$keys.new" "$keys"
