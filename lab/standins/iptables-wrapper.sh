#!/bin/sh
# A stand-in for the shell script that is /usr/sbin/iptables in upstream's kube-proxy image.
# Like that script, it links the commands to the real program on first use. On a read-only root it
# passes on its own path, which the real program refuses as an unknown subcommand.
real=/usr/sbin/xtables-nft-multi
for command in iptables ip6tables; do
    for suffix in '' -save -restore; do
        ln -sf "$real" "/usr/sbin/$command$suffix" 2>/dev/null || exec "$real" "$0" "$@"
    done
done
exec "$0" "$@"
