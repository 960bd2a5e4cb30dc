#!/usr/bin/env bash
# Puts Helm, Kustomize, Compose and a Kubernetes API server in build/kubernetes. Does nothing if
# they are current. Debian lacks most of them, so they come from conda-forge.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."

readonly directory=$PWD/build/kubernetes
readonly packages=(
    docker-compose=5.5.1 etcd=3.4.16 kubernetes-client=1.34.3 kubernetes-helm=4.2.0
    kubernetes-server=1.34.3 kustomize=5.8.1
)

[[ ${packages[*]} != "$(cat "$directory/packages" 2>/dev/null)" ]] || exit 0
if ! command -v micromamba >/dev/null; then
    echo "Install micromamba, then try again. It is needed for: ${packages[*]}" >&2
    exit 1
fi
rm -rf "$directory"
micromamba create --yes --quiet --prefix "$directory" --override-channels --channel conda-forge \
    "${packages[@]}"
echo "${packages[*]}" >"$directory/packages"
