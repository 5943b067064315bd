#!/bin/sh
# Runs Debian's Alertmanager from where it was unpacked. It reads its templates only from
# /usr/share, so it gets a mount namespace in which that is the unpacked folder.
exec unshare --map-root-user --mount sh -c \
	'mount --bind "$0/usr/share" /usr/share && exec "$0/usr/bin/prometheus-alertmanager" "$@"' "$(dirname "$0")" "$@"
