#!/usr/bin/env bash
# Puts Kafka's jars and the tests' Java classes in build/kafka. Does nothing if they are current.
exec "$(dirname "${BASH_SOURCE[0]}")/../maven.sh" kafka copy-dependencies
