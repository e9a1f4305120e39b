#!/usr/bin/env bash
# Makes the tarball and the Debian package of a build: package.sh BUILD_FOLDER OUTPUT_FOLDER
set -euo pipefail
umask 022

here=$(dirname "${BASH_SOURCE[0]}")
build=$1
output=$2
version=$("$build/bin/tailrace" --version | cut -d ' ' -f 2)
name=tailrace-$version-linux-$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$output"

cmake --install "$build" --prefix "$work/$name" >/dev/null
tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -czf "$output/$name.tar.gz" "$name"
echo "$output/$name.tar.gz"

if ! command -v dpkg-deb >/dev/null; then
  echo "dpkg-deb is not installed, so there is no Debian package" >&2
  exit
fi

root=$work/root
mkdir -p "$root"/{DEBIAN,etc/tailrace,opt/tailrace,usr/bin}
tar -C "$root/opt/tailrace" --strip-components=1 -xzf "$output/$name.tar.gz"
ln -s /opt/tailrace/bin/tailrace "$root/usr/bin/tailrace"

# Copies a file of the installation's share folder to where Debian looks for it.
place() { install -D -m 644 "$root/opt/tailrace/share/$1" "$root/$2/$(basename "$1")"; }
place tailrace/systemd/tailrace@.service lib/systemd/system
place bash-completion/completions/tailrace usr/share/bash-completion/completions
place zsh/site-functions/_tailrace usr/share/zsh/vendor-completions
place fish/vendor_completions.d/tailrace.fish usr/share/fish/vendor_completions.d

install -m 755 "$here"/debian/{postinst,postrm,prerm} "$root/DEBIAN"
sed -e "s/@VERSION@/$version/" -e "s/@SIZE@/$(du -sk "$root" | cut -f 1)/" "$here/debian/control" \
  >"$root/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$output/tailrace_${version}_amd64.deb" >/dev/null
echo "$output/tailrace_${version}_amd64.deb"
