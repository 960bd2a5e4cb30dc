#!/usr/bin/env bash
# Puts the peers' jars and the judges' classes in build/judges. Does nothing if they are current.
exec "$(dirname "${BASH_SOURCE[0]}")/../maven.sh" judges copy
