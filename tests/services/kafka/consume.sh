#!/usr/bin/env bash
# Prints the committed records of the matching topics as JSON lines, and exits at their end.
set -euo pipefail
if (($# != 2)); then
    echo "Usage: consume.sh BOOTSTRAP TOPIC_REGEX" >&2
    exit 2
fi
exec "$(dirname "${BASH_SOURCE[0]}")/java.sh" Judge "$1" read "$2" committed
