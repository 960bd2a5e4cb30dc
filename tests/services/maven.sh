#!/usr/bin/env bash
# Usage: maven.sh NAME GOAL
# Puts the jars of tests/NAME/pom.xml and that directory's classes in build/NAME, unless they are
# current. What is in its META-INF goes beside the classes.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/$1"
mkdir -p "../../../build/$1"
target=$(realpath "../../../build/$1")

exec 9>"$target/lock"
flock 9

if ! cmp -s pom.xml "$target/pom.xml"; then
    rm -rf "$target/jars" "$target/sources"
    mvn --batch-mode --quiet "dependency:$2" -DoutputDirectory="$target/jars" >&2
    cp pom.xml "$target/pom.xml"
fi
if ! cat ./*.java | cmp -s - "$target/sources"; then
    # Without this, a compilation that is cut short could leave classes that pass for current.
    rm -f "$target/sources"
    javac -proc:none -cp "$target/jars/*" -d "$target/classes" ./*.java
    [[ ! -d META-INF ]] || cp -r META-INF "$target/classes"
    cat ./*.java >"$target/sources"
fi
