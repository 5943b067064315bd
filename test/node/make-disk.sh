#!/bin/sh
# Writes the guest's kernel, initrd and disk into DIR, which holds the cluster's kubeconfig.
set -eu

dir=$1
root=$dir/root
busybox=$GUEST/guest/bin/busybox

cp -a "$GUEST/guest" "$root"
cp -R test/node/guest/. "$root"
cp "$KUBE_BIN/kubelet" "$KUBE_BIN/kube-proxy" "$root/usr/bin"
cp "$dir/kubeconfig" "$root/etc/kubeconfig"
cp "$root"/boot/vmlinuz-* "$dir/kernel"
mkdir -p "$root/images" "$root/proc" "$root/sys" "$root/dev" "$root/run" "$root/tmp"

# The guest can pull no image, so it gets them as archives.
mkdir -p "$dir/busybox/bin" "$dir/argoexec/bin"
mkdir -m 1777 "$dir/argoexec/tmp"
for name in busybox sh cat; do
	cp "$busybox" "$dir/busybox/bin/$name"
done
cp "$ARGO_EXECUTOR/argoexec" "$dir/argoexec/bin"
bin/release image "$root/images/busybox.tar" "$dir/busybox" busybox:sandbox amd64 /bin/sh
bin/release image "$root/images/pause.tar" "$dir/busybox" pause:sandbox amd64 /bin/sh -c 'trap exit TERM; sleep 1d & wait'
bin/release image "$root/images/argoexec.tar" "$dir/argoexec" argoexec:sandbox amd64 /bin/argoexec
cp bin/image-amd64.tar "$root/images"

mkdir -p "$dir/early/bin" "$dir/early/dev" "$dir/early/disk"
cp "$busybox" "$dir/early/bin"
cp test/node/early-init "$dir/early/init"
find "$root/lib/modules" -name 'virtio*.ko' -exec cp {} "$dir/early" ';'
(cd "$dir/early" && find . | "$busybox" cpio -o -H newc) >"$dir/initrd"

test/node/unpacked.sh sbin/mke2fs -q -t ext4 -O ^has_journal -d "$root" "$dir/disk" 8G
rm -r "$root" "$dir/early" "$dir/busybox" "$dir/argoexec"
