#!/usr/bin/env bash
# Builds fake-gcs-server into build/gcs, unless that is up to date. Needs Go 1.19 or later.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

readonly directory=../../../build/gcs
mkdir -p "$directory"

# Tests that run in parallel all come here.
exec {lock}>"$directory/lock"
flock "$lock"

sources=$(cat go.mod go.sum | sha256sum)
[[ -x $directory/fake-gcs-server && $sources == "$(cat "$directory/sources" 2>/dev/null)" ]] && exit 0

# From 1.21 on, Go fetches this toolchain by itself. Debian 12's is older.
export GOTOOLCHAIN=go1.26.8
go=go
if [[ $(cd / && go env GOVERSION) =~ ^go1\.(19|20) ]]; then
    toolchain=$(cd / && echo "golang.org/toolchain@v0.0.1-$GOTOOLCHAIN.linux-$(go env GOARCH)")
    (cd / && go mod download "$toolchain")
    root=$(cd / && go env GOMODCACHE)/$toolchain
    chmod +x "$root"/bin/* "$root"/pkg/tool/*/*
    go=$root/bin/go
fi
CGO_ENABLED=0 "$go" build -mod=readonly -buildvcs=false -o "$directory/" github.com/fsouza/fake-gcs-server
echo "$sources" >"$directory/sources"
