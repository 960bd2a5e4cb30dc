#!/usr/bin/env bash
# Puts Spark 3 and 4, each with its Avro reader, in build/spark. Does nothing if they are there.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../../.."

fetch() {
    local version=$1 scala=$2 py4j=$3
    local target=$PWD/build/spark/${version%%.*}
    [[ -e $target/jars/spark-avro_$scala-$version.jar ]] && return

    /usr/bin/python3 -m venv "$target"
    "$target/bin/pip" install --quiet --disable-pip-version-check "pyspark==$version" "py4j==$py4j"
    mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:2.8:copy \
        -Dartifact="org.apache.spark:spark-avro_$scala:$version" -DoutputDirectory="$target/jars" >&2
}

fetch 3.5.6 2.12 0.10.9.7
fetch 4.0.1 2.13 0.10.9.9
