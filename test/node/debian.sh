#!/bin/sh
# Unpacks Debian's packages for the guest into DIR/guest, and those that boot it into DIR/host.
# apt gets a state of its own, so nothing is installed and nothing of the machine's changes.
set -eu

dir=$1
work=$dir.partial
rm -rf "$work"
mkdir -p "$work/apt/lists/partial"
: >"$work/apt/status"

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | head -n 1)
for suite in "$release" "$release-backports"; do
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >"$work/apt/sources.list"

private_apt() {
	apt-get -qq -o APT::Sandbox::User=root -o APT::Install-Recommends=false \
		-o Dir::Etc::SourceList="$work/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::State="$work/apt" -o Dir::State::Status="$work/apt/status" -o Dir::Cache="$work/apt" "$@"
}

# unpack TREE ARGUMENTS... takes the packages with all that they depend on.
unpack() {
	tree=$work/$1
	shift
	mkdir -p "$tree"
	private_apt install --yes --download-only "$@"
	for package in "$work"/apt/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$tree"
	done
	rm "$work"/apt/archives/*.deb
}

private_apt update
# tiny-initramfs stands in for the large one that the kernel would bring along.
unpack guest linux-image-cloud-amd64 tiny-initramfs busybox-static containerd crun containernetworking-plugins iptables kmod mount
# Bookworm's own QEMU, 7.2, is too slow.
unpack host --target-release "$release-backports" qemu-system-x86 e2fsprogs

rm -r "$work/apt"
mv "$work" "$dir"
