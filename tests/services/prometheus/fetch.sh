#!/usr/bin/env bash
# Puts Debian's prometheus and promtool in build/prometheus. Does nothing if they are there.
# They are unpacked, because installing them starts a server on every interface.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
mkdir -p ../../../build/prometheus
cd ../../../build/prometheus

exec 9>lock
flock 9
[[ -x bin/promtool ]] && exit 0

# From Debian 13 on, promtool is a package of its own.
packages=(prometheus)
[[ $(apt-cache depends prometheus) != *promtool* ]] || packages+=(promtool)

rm -rf ./*.deb package bin
if ! apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${packages[@]}"; then
    echo "Debian's prometheus could not be downloaded. Run apt-get update, then try again." >&2
    exit 1
fi
for deb in ./*.deb; do dpkg-deb --extract "$deb" package; done
mv package/usr/bin bin
rm -rf ./*.deb package
