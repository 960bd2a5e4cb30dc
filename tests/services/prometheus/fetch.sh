#!/usr/bin/env bash
# Puts Debian's prometheus and promtool in build/prometheus. Does nothing if they are there.
# The package is unpacked, because installing it starts a server on every interface.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
mkdir -p ../../../build/prometheus
cd ../../../build/prometheus

exec 9>lock
flock 9
[[ -x bin/promtool ]] && exit 0

rm -rf ./*.deb package
if ! apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus; then
    echo "Debian's prometheus could not be downloaded. Run apt-get update, then try again." >&2
    exit 1
fi
dpkg-deb --extract ./*.deb package
mv package/usr/bin bin
rm -rf ./*.deb package
