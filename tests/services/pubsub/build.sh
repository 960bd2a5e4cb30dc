#!/usr/bin/env bash
# Builds the Pub/Sub fake into build/pubsub, unless that is up to date. Needs Go 1.19 or later.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

readonly directory=../../../build/pubsub
mkdir -p "$directory"

# Tests that run in parallel all come here.
exec {lock}>"$directory/lock"
flock "$lock"

sources=$(cat ./*.go go.mod go.sum | sha256sum)
if [[ ! -x $directory/pubsub-fake || $sources != "$(cat "$directory/sources" 2>/dev/null)" ]]; then
    CGO_ENABLED=0 go build -mod=readonly -buildvcs=false -o "$directory/pubsub-fake" .
    echo "$sources" >"$directory/sources"
fi
