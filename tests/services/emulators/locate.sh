#!/usr/bin/env bash
# Prints the path of each of Google's emulators that is named (spanner, pubsub), or of both.
# If one is missing, it says how to get it and exits with 1.
set -euo pipefail

# locate PACKAGE FILE_PATTERN VARIABLE: the variable, if set, takes the place of the package.
locate() {
    local path=${!3:-$(dpkg -L "$1" 2>/dev/null | grep -E "/$2\$")}
    if [[ ! -f $path ]]; then
        echo "An emulator is missing. Install $1 from Google's apt repository" \
            "(https://cloud.google.com/sdk/docs/install#deb), or set $3 to the path of its ${2/.\*/*}." >&2
        return 1
    fi
    echo "$path"
}

(($# > 0)) || set -- spanner pubsub
status=0
for name; do
    case $name in
    spanner) locate google-cloud-cli-spanner-emulator emulator_main SPANNER_EMULATOR_PROGRAM ;;
    pubsub) locate google-cloud-cli-pubsub-emulator 'cloud-pubsub-emulator-.*.jar' PUBSUB_EMULATOR_JAR ;;
    *) echo "Usage: $0 [spanner | pubsub]..." >&2 && exit 2 ;;
    esac || status=1
done
exit "$status"
