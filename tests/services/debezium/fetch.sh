#!/usr/bin/env bash
# Puts Debezium, Kafka Connect and the Java classes here in build/debezium, unless they are current.
exec "$(dirname "${BASH_SOURCE[0]}")/../maven.sh" debezium copy-dependencies
