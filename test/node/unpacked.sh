#!/bin/sh
# Runs one of the host's unpacked programs, with the libraries that were unpacked beside it.
set -eu

host=$GUEST/host
program=$host/$1
shift
export MKE2FS_CONFIG="$host/etc/mke2fs.conf" QEMU_MODULE_DIR="$host/usr/lib/x86_64-linux-gnu/qemu"
exec "$host/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" --library-path "$host/lib/x86_64-linux-gnu:$host/usr/lib/x86_64-linux-gnu" "$program" "$@"
