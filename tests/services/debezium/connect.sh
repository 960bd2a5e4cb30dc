#!/usr/bin/env bash
# Runs a Kafka Connect worker on loopback, in the foreground, with its files in DIR: a standalone one
# if it is given connectors, else a distributed one. CONNECT_JVM_OPTIONS and CONNECT_OFFSET_FLUSH_MS
# replace defaults that suit short tests.
set -euo pipefail
if (($# < 2)); then
    echo "Usage: connect.sh DIR BOOTSTRAP [CONNECTOR.properties...]" >&2
    exit 2
fi
built=$(dirname "${BASH_SOURCE[0]}")/../../../build/debezium
directory=$1 bootstrap=$2
shift 2

cat >"$directory/worker.properties" <<END
bootstrap.servers=$bootstrap
listeners=http://127.0.0.1:0
rest.advertised.host.name=127.0.0.1
plugin.discovery=service_load
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.flush.interval.ms=${CONNECT_OFFSET_FLUSH_MS:-200}
END

if (($# > 0)); then
    mode=Standalone
    echo "offset.storage.file.filename=$directory/offsets" >>"$directory/worker.properties"
else
    mode=Distributed
    cat >>"$directory/worker.properties" <<END
group.id=connect
config.storage.topic=connect-configs
config.storage.replication.factor=1
offset.storage.topic=connect-offsets
offset.storage.replication.factor=1
offset.storage.partitions=1
status.storage.topic=connect-status
status.storage.replication.factor=1
status.storage.partitions=1
END
fi

# Even with an emulator, Google's client looks for a metadata server and can export metrics.
export NO_GCE_CHECK=true GCE_METADATA_HOST=127.0.0.1:1 GOOGLE_CLOUD_PROJECT=none
export SPANNER_DISABLE_BUILTIN_METRICS=true SPANNER_DISABLE_DIRECT_ACCESS_GRPC_BUILTIN_METRICS=true
export GOOGLE_SPANNER_ENABLE_DIRECT_ACCESS=false CLOUDSDK_CONFIG=$directory
unset GOOGLE_APPLICATION_CREDENTIALS
# The JVM resolves these names and no others.
echo "127.0.0.1 localhost $HOSTNAME" >"$directory/hosts"

read -ra jvm_options <<<"${CONNECT_JVM_OPTIONS:--Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1}"
exec java "${jvm_options[@]}" -XX:-UsePerfData \
    -Djava.net.preferIPv4Stack=true -Djdk.net.hosts.file="$directory/hosts" \
    -Dorg.slf4j.simpleLogger.defaultLogLevel="${CONNECT_LOG_LEVEL:-warn}" \
    -Dorg.slf4j.simpleLogger.log.org.apache.kafka.connect.runtime.rest.RestServer=info \
    -cp "$built/classes:$built/jars/*" \
    "org.apache.kafka.connect.cli.Connect$mode" "$directory/worker.properties" "$@"
