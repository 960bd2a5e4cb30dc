#!/usr/bin/env bash
# Usage: java.sh CLASS ARGUMENT...   Runs one of this directory's classes in a small JVM.
set -euo pipefail
here=$(dirname "${BASH_SOURCE[0]}")
built=$here/../../../build/kafka
if [[ ! -f $built/sources ]]; then
    echo "Kafka's jars are missing: run tests/services/kafka/fetch.sh" >&2
    exit 1
fi
"$here/fetch.sh" # The classes may be those of another commit.
exec java -Xmx"${KAFKA_HEAP:-512m}" -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
    -Djava.net.preferIPv4Stack=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
    -cp "$built/classes:$built/jars/*" "$@"
