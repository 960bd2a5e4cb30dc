#!/usr/bin/env bash
# Builds spanline, reads a simulated bank's change stream into Avro files, kills the worker on the
# way, and shows that every change arrived once. With the argument `kafka`, the same connector also
# feeds a real Kafka broker and Google's fake of Pub/Sub. Everything stays on this machine, under build/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

case $* in
"") config=deploy/demo.conf with_kafka=false ;;
kafka) config=deploy/demo-kafka.conf with_kafka=true ;;
*) echo "Usage: deploy/demo.sh [kafka]" >&2 && exit 2 ;;
esac

readonly backlog=20000 live=6000
build=${SPANLINE_BUILD:-$PWD/build/demo}
export DEMO_DIR=${DEMO_DIR:-$PWD/build/demo-run}
spanline=$build/bin/spanline

step() { printf '\n== %s\n' "$*"; }

# wait_for WHAT COMMAND...
wait_for() {
    local deadline=$((SECONDS + 60))
    until "${@:2}"; do
        if ((SECONDS > deadline)); then
            echo "Gave up waiting for $1." >&2
            exit 1
        fi
        sleep 0.1
    done
}

# member NAME: its value in the line of JSON on standard input.
member() { sed -E 's/.*"'"$1"'": ?"?([^",}]+).*/\1/'; }

records() {
    local files=("$DEMO_DIR"/lake/*/*.avro)
    [[ ! -e ${files[0]} ]] || "$spanline" cat "${files[@]}"
}

has_records() { (($(records | wc -l) >= $1)); }

# Each also leaves its count in a variable.
kafka_has() {
    tests/services/kafka/consume.sh "$DEMO_KAFKA" 'bank[.].*' >"$DEMO_DIR/kafka.jsonl"
    in_kafka=$(wc -l <"$DEMO_DIR/kafka.jsonl")
    ((in_kafka >= $1))
}

pubsub_has() {
    echo null >&"${pubsub[1]}"
    read -r counts <&"${pubsub[0]}"
    in_pubsub=$(member messages <<<"$counts")
    ((in_pubsub >= $1))
}

stop_background_jobs() {
    local job
    for job in $(jobs -p); do kill "$job" 2>/dev/null || true; done
    wait
}
trap stop_background_jobs EXIT

if [[ -z ${SPANLINE_BUILD:-} ]]; then
    step "Building (a minute or two, the first time)"
    deploy/install-packages.sh
    cmake -S . -B "$build" -G Ninja --log-level=WARNING >/dev/null
    cmake --build "$build"
fi

rm -rf "${DEMO_DIR:?}"/{state,lake,kafka,ready.json}
mkdir -p "$DEMO_DIR"

if $with_kafka; then
    step "Starting Apache Kafka and Google's fake of Pub/Sub (fetched the first time)"
    [[ -n ${SPANLINE_BUILD:-} ]] || deploy/install-packages.sh default-jdk-headless maven golang-go
    tests/services/kafka/fetch.sh
    tests/services/pubsub/build.sh
    export DEMO_KAFKA=127.0.0.1:${DEMO_KAFKA_PORT:-19092}
    tests/services/kafka/broker.sh "$DEMO_DIR/kafka" "${DEMO_KAFKA#*:}" >"$DEMO_DIR/kafka.log" 2>&1 &
    wait_for "Kafka (see $DEMO_DIR/kafka.log)" grep -qx ready "$DEMO_DIR/kafka.log"
    coproc pubsub { exec build/pubsub/pubsub-fake -topic projects/demo/topics/bank; }
    read -r addresses <&"${pubsub[0]}"
    PUBSUB_EMULATOR_HOST=$(member gate <<<"$addresses")
    export PUBSUB_EMULATOR_HOST
fi

step "Starting a simulated Spanner: $backlog past changes, then 1,000 a second, with splits and merges"
"$build/bin/spanline-sim" --listen 127.0.0.1:0 --partitions 8 --repartition-every 500 \
    --backlog "$backlog" --rate 1000 --live-changes "$live" >"$DEMO_DIR/ready.json" &
wait_for "the simulator" test -s "$DEMO_DIR/ready.json"
SPANNER_EMULATOR_HOST=$(member address <"$DEMO_DIR/ready.json")
export SPANNER_EMULATOR_HOST

step "spanline check $config"
"$spanline" check "$config"

step "spanline run $config"
"$spanline" run "$config" &
worker=$!
wait_for "the first files" has_records 1

step "kill -9, and the same command again"
{ kill -9 "$worker" && wait "$worker"; } 2>/dev/null || true
"$spanline" run "$config" &
worker=$!
wait_for "every change" has_records $((backlog + live))
if $with_kafka; then
    wait_for "every change in Kafka" kafka_has $((backlog + live))
    wait_for "every change in Pub/Sub" pubsub_has $((backlog + live))
fi
kill "$worker"
wait "$worker"

step "spanline tail: the first changes to Accounts"
"$spanline" tail projects/demo/instances/demo/databases/bank Everything --start earliest \
    --tables Accounts --operations update --output text --log-level warn | head -n 5

step "spanline cat: one record of the Avro files"
records | sed -n 1p

total=$(records | wc -l)
distinct=$(records | grep -o ',"id":"[^"]*"' | sort -u | wc -l)
step "The simulator made $((backlog + live)) changes. The files hold $total, with $distinct distinct ids."
echo "The Avro files are in $DEMO_DIR/lake:"
(cd "$DEMO_DIR/lake" && du -sh -- *)
echo "Read them with: $spanline cat $DEMO_DIR/lake/Accounts/*.avro"
((total == backlog + live && distinct == total))

if $with_kafka; then
    kafka_has "$total"
    step "Kafka's Java consumer, with read_committed, gets $in_kafka. One of them:"
    head -n 1 "$DEMO_DIR/kafka.jsonl"
    pubsub_has "$total"
    step "Pub/Sub got $in_pubsub. It is at least once, so the kill may have repeated some."
    ((in_kafka == total))
fi
