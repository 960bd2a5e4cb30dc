#!/usr/bin/env bash
# Runs a one-node Kafka cluster on loopback, in the foreground, with its data in DIR. It prints
# "ready" once it serves. Lines in DIR/extra.properties override the settings below.
set -euo pipefail
if (($# < 2)); then
    echo "Usage: broker.sh DIR PORT [CONTROLLER_PORT, by default PORT + 1]" >&2
    exit 2
fi
mkdir -p "$1"
directory=$(realpath "$1") port=$2 controller_port=${3:-$(($2 + 1))}

touch "$directory/extra.properties"
cat - "$directory/extra.properties" >"$directory/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$controller_port
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:$port,CONTROLLER://127.0.0.1:$controller_port
log.dirs=$directory/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=250
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=250
broker.session.timeout.ms=4000
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=8388608
log.index.size.max.bytes=1048576
END
exec "$(dirname "${BASH_SOURCE[0]}")/java.sh" Broker "$directory/server.properties"
