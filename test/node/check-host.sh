#!/bin/sh
# Says all that this machine lacks for "make test-node", before anything is built.

status=0
lacks() {
	echo "make test-node needs $1." >&2
	status=1
}

[ "$(uname -sm)" = 'Linux x86_64' ] || lacks 'Linux on amd64'
grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release || lacks 'Debian 12, whose packages make up the guest'
[ "$(id -u)" = 0 ] || lacks 'root, to make a network namespace and a tap device'
[ -c /dev/net/tun ] || lacks '/dev/net/tun'
command -v micromamba >/dev/null || [ -x "$KUBE_BIN/kubelet" ] || lacks 'micromamba, or a KUBE_BIN that has kubelet, kube-proxy and kube-scheduler'
if [ $status = 0 ]; then
	unshare --net true || lacks 'the right to make a network namespace'
fi
exit $status
