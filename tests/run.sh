#!/usr/bin/env bash
# Installs what is missing and runs the tests. docs/internals/testing.md describes each stage.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

usage() {
    cat <<'END'
Usage: tests/run.sh [--quick | --full | STAGE...]

  (nothing)  lint release emulator asan tsan
  --quick    dev
  --full     lint-all release emulator asan-all tsan-all fuzz breakages heavy soak bench
  unit       only the unit tests, which need nothing but a C toolchain
  format     reformats the sources as `lint` wants them

Without Google's emulators the stage emulator is left out, unless it is named or
REQUIRE_EMULATORS is set.
END
}

readonly venv=$PWD/build/venv
# Each version formats and warns differently. Debian 12 and 13 both have this one.
readonly clang_format=clang-format-19 clang_tidy=clang-tidy-19
readonly sanitized="not heavy and not emulator and not unsanitized"
# Between them, these start every kind of thread.
readonly threaded=(tests/e2e/test_{reading,sinks,snapshot,backfill_engine,kafka,pubsub,bucket,parquet_sink,credentials,api_lifecycle,metrics,cluster,cluster_faults}.py)

# install_python PIP_ARGUMENTS...: a change to the pinned versions, or to the system's Python,
# starts the environment anew.
install_python() {
    deploy/install-packages.sh python3 python3-venv
    if ! cmp -s tests/requirements.txt "$venv/requirements.txt" ||
        ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
        rm -rf "$venv"
        /usr/bin/python3 -m venv "$venv"
        cp tests/requirements.txt "$venv/requirements.txt"
    fi
    "$venv/bin/pip" install --quiet --disable-pip-version-check -c tests/requirements.txt "$@"
}

# What every test through the real programs may start.
install_services() {
    deploy/install-packages.sh avro-bin openssl tmux golang-go default-jdk-headless maven
    install_python -r tests/requirements.txt
    tests/services/kafka/fetch.sh
    tests/services/pubsub/build.sh
    tests/services/gcs/build.sh
    tests/services/prometheus/fetch.sh
}

# For the tests that are marked unsanitized.
install_desktop() {
    deploy/install-packages.sh g++ man-db zsh fish chromium chromium-driver bubblewrap
}

install_for() {
    deploy/install-packages.sh libcmocka-dev
    case $1 in
    asan* | fuzz) deploy/install-packages.sh clang libclang-rt-dev ;;&
    lint* | format)
        deploy/install-packages.sh "$clang_format" "$clang_tidy" shellcheck golang-go
        install_python ruff
        ;;
    asan* | tsan* | breakages | soak | bench) install_services ;;
    emulator)
        deploy/install-packages.sh curl default-jdk-headless
        install_python -r tests/requirements.txt
        ;;
    dev | release | heavy)
        install_services
        install_desktop
        ;;
    esac
}

build() {
    cmake --preset "$1" --log-level=WARNING >/dev/null
    cmake --build --preset "$@"
}

# files SUFFIX: the project's files, whether or not this is a git checkout.
# What a release stored is never reformatted.
files() { find core sinks sources tests deploy -name "*.$1" -not -path 'tests/compatibility/[0-9]*' | sort; }

format() {
    { files c && files h; } | xargs "$clang_format" -i
    gofmt -w tests/services/pubsub tests/bench/go
    "$venv/bin/ruff" format tests
}

# lint PATH_STEPS: how far clang-tidy's analyzer follows each function.
lint() {
    { files c && files h; } | xargs "$clang_format" --dry-run --Werror
    gofmt -d tests/services/pubsub tests/bench/go | diff /dev/null -
    "$venv/bin/ruff" check tests
    "$venv/bin/ruff" format --check tests
    { files sh && echo .ci/run deploy/package/debian/p*; } | xargs shellcheck
    cmake --preset dev --log-level=WARNING >/dev/null
    cmake --build --preset dev --target sl_proto
    files c | xargs -P "$(nproc)" -n 8 "$clang_tidy" -p build/dev --quiet \
        --extra-arg={-Xclang,-analyzer-config,-Xclang,"max-nodes=$1"} 2>&1 |
        { grep -vE '^[0-9]+ warnings? generated' || true; }
}

# end_to_end PRESET PYTEST_ARGUMENTS...
end_to_end() {
    SPANLINE_BUILD=$PWD/build/$1 "$venv/bin/pytest" -q -n "$(($(nproc) + 2))" --dist worksteal "${@:2}"
}

# test_preset PRESET MARKER_EXPRESSION PYTEST_ARGUMENTS...
test_preset() {
    build "$1"
    ctest --preset "$1" -j "$(nproc)"
    end_to_end "$1" -m "${@:2}"
}

unit() {
    build dev --target unit_tests
    ctest --preset dev -j "$(nproc)"
}

# Linking the unit tests with link-time optimisation takes minutes, so that is left to `heavy`.
release() {
    build release
    end_to_end release -m "not heavy and not emulator" tests/e2e
}

emulator() {
    build release
    end_to_end release -m emulator tests/e2e
}

# What a run finds stays in build/fuzz/corpus for the next, and a failing input in build/fuzz.
fuzz() {
    local seeds name
    build fuzz
    for seeds in tests/fuzz/seeds/*; do
        name=${seeds##*/}
        mkdir -p "build/fuzz/corpus/$name"
        "build/fuzz/tests/fuzz/fuzz_$name" -max_total_time="${FUZZ_SECONDS:-60}" -timeout=60 \
            -rss_limit_mb=4096 -verbosity=0 -print_final_stats=1 \
            -artifact_prefix="build/fuzz/$name-" "build/fuzz/corpus/$name" "$seeds"
    done
}

heavy() {
    local fresh_debian=tests/e2e/test_fresh_debian.py
    deploy/install-packages.sh debootstrap
    tests/services/judges/fetch.sh
    tests/services/debezium/fetch.sh
    tests/services/kubernetes/fetch.sh
    tests/services/spark/fetch.sh
    build release --target all unit_tests
    ctest --preset release -j "$(nproc)"
    end_to_end release -m heavy tests/e2e --ignore "$fresh_debian"
    # One at a time, since each uses every core.
    "$venv/bin/pytest" -q "$fresh_debian"
}

breakages() { "$venv/bin/python" tests/breakages/run.py; }

soak() {
    build release
    SOAK_SECONDS=${SOAK_SECONDS:-1800} KAFKA_HEAP=1g SPANLINE_BUILD=$PWD/build/release \
        "$venv/bin/pytest" -q tests/e2e/test_soak.py
}

bench() {
    tests/services/debezium/fetch.sh
    tests/bench/go/build.sh || echo "The benchmark goes on without the Go readers." >&2
    build release
    SPANLINE_BUILD=$PWD/build/release "$venv/bin/python" tests/bench/run.py --chart build/backlog.svg
}

run_stage() {
    printf '\n== %s, at %d s\n' "$1" "$SECONDS"
    case $1 in
    lint) lint 15000 ;;
    lint-all) lint 225000 ;;
    format | unit | release | emulator | fuzz | breakages | heavy | soak | bench) "$1" ;;
    dev) test_preset dev "not heavy and not emulator and not slow" tests/e2e ;;
    asan) test_preset asan "$sanitized" --first-cases tests/e2e ;;
    tsan) test_preset tsan "$sanitized" --first-cases "${threaded[@]}" ;;
    asan-all | tsan-all) test_preset "${1%-all}" "$sanitized" tests/e2e ;;
    esac
}

case ${1:-} in
"") stages=(lint release emulator asan tsan) ;;
--quick) stages=(dev) ;;
--full) stages=(lint-all release emulator asan-all tsan-all fuzz breakages heavy soak bench) ;;
-h | --help) usage && exit 0 ;;
*) stages=("$@") ;;
esac
for stage in "${stages[@]}"; do
    [[ $stage =~ ^(format|lint(-all)?|unit|dev|release|emulator|asan(-all)?|tsan(-all)?|fuzz|breakages|heavy|soak|bench)$ ]] || { usage >&2 && exit 2; }
done

# Google's emulators are not in Debian's archive, so this script does not install them.
left_out=
if [[ ${stages[*]} == *emulator* ]] && ! advice=$(tests/services/emulators/locate.sh 2>&1 >/dev/null); then
    [[ $* != *emulator* && -z ${REQUIRE_EMULATORS:-} ]] || { echo "$advice" >&2 && exit 1; }
    left_out="The stage emulator was left out. $advice"
    read -ra stages <<<"${stages[*]/emulator/}"
fi

# gRPC is not instrumented, so ThreadSanitizer cannot see the locks inside it.
export TSAN_OPTIONS=ignore_noninstrumented_modules=1:halt_on_error=1
export UBSAN_OPTIONS=print_stacktrace=1

for stage in "${stages[@]}"; do
    install_for "$stage"
done
# Tests spend much of their time waiting, and the linters can use that.
if [[ ${stages[0]} == lint && ${#stages[@]} -gt 1 ]]; then
    set -m
    nice -n 19 tests/run.sh lint >build/lint.log 2>&1 &
    linters=$!
    set +m
    trap 'kill -- "-$linters" 2>/dev/null || true' EXIT
fi
for stage in "${stages[@]}"; do
    [[ $stage == lint && -v linters ]] || run_stage "$stage"
done
if [[ -v linters ]] && ! wait "$linters"; then
    cat build/lint.log
    exit 1
fi
printf '\nAll passed in %d s: %s\n' "$SECONDS" "${stages[*]}"
[[ -z $left_out ]] || echo "$left_out" >&2
