#!/usr/bin/env bash
# Unpacks a later Debian's package with its libraries into FOLDER/tree, and makes a script in FOLDER that
# starts one of its programs, under the program's name.
# Usage: unpack_program.sh FOLDER SUITE PACKAGE PATH
set -euo pipefail
folder=$(realpath -m "$1")
suite=$2
package=$3
path=$4
name=${path##*/}

mode=chrootless
if [ "$(id -u)" = 0 ]; then
    mode=root
fi
# mmdebstrap ignores the machine's apt configuration, without which some machines reach no mirror.
mapfile -t proxies < <(apt-config dump Acquire::http::Proxy Acquire::https::Proxy)

rm -rf "$folder/tree"
mkdir -p "$folder"
mmdebstrap --quiet --variant=extract --mode="$mode" --format=directory --architectures=amd64 \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg --include="$package" \
    "${proxies[@]/#/--aptopt=}" "$suite" "$folder/tree"

# A process is named after the file that was started, and the haproxy driver knows processes by their name.
ln -s usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 "$folder/tree/$name"
# HAProxy's master reloads by starting its argv[0] again, so that has to be this script.
cat >"$folder/$name" <<END
#!/bin/sh
tree=\${0%/*}/tree
exec "\$tree/$name" --inhibit-cache --library-path "\$tree/usr/lib/x86_64-linux-gnu" --argv0 "\$0" "\$tree$path" "\$@"
END
chmod +x "$folder/$name"
