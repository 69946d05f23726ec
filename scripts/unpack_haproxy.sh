#!/usr/bin/env bash
# Unpacks a later Debian's HAProxy with its libraries into FOLDER, and makes FOLDER/haproxy start it.
# Usage: unpack_haproxy.sh FOLDER SUITE
set -euo pipefail
folder=$(realpath -m "$1")
suite=$2

mode=chrootless
if [ "$(id -u)" = 0 ]; then
    mode=root
fi
# mmdebstrap ignores the machine's apt configuration, without which some machines reach no mirror.
mapfile -t proxies < <(apt-config dump Acquire::http::Proxy Acquire::https::Proxy)

rm -rf "$folder/tree"
mkdir -p "$folder"
mmdebstrap --quiet --variant=extract --mode="$mode" --format=directory --architectures=amd64 \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --include=haproxy \
    "${proxies[@]/#/--aptopt=}" "$suite" "$folder/tree"

# A process is named after the file that was started, and the driver knows HAProxy's by their name.
ln -s usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 "$folder/tree/haproxy"
# A master reloads by starting its argv[0] again, so that has to be this script.
cat >"$folder/haproxy" <<'END'
#!/bin/sh
tree=${0%/*}/tree
exec "$tree/haproxy" --inhibit-cache --library-path "$tree/usr/lib/x86_64-linux-gnu" --argv0 "$0" \
    "$tree/usr/sbin/haproxy" "$@"
END
chmod +x "$folder/haproxy"
