"""What a sink's author gets: the example, `spanline plugin-test`, and the loader's messages."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import ledger
import pytest
from kafka_sink import KafkaSink
from pubsub_fake import PubSubFake
from sinks import JournalSink, Sink, json_lines
from truth import assert_exactly_once
from worker import BUILD, CLOSED_PORT, TEST_PLUGINS, config_text, tool

from simulator import REPOSITORY

BUNDLED = BUILD / "lib/spanline"
BROKEN = TEST_PLUGINS / "broken.so"
SQLITE = BUILD / "example/sqlite.so"
JOURNAL = TEST_PLUGINS / "journal.so"
RUN_SECONDS = 240  # Every check against a real broker takes about a minute.


class Report:
    """The lines of one run of plugin-test, as each verdict's checks with their remarks."""

    def __init__(self, site, *arguments, status=0, seed=1):
        scratch = site.directory / "tmp"
        scratch.mkdir(exist_ok=True)
        site.env["TMPDIR"] = scratch
        command = site.spanline("plugin-test", "--seed", str(seed), *arguments)
        command.process.wait(RUN_SECONDS)
        self.text = command.wait(status).output
        print(self.text)
        self.left_behind = list(scratch.iterdir())
        lines = re.findall(r"^(ok|FAIL|skip) +(\S+) *(.*)", self.text, re.MULTILINE)
        self.passed, self.failed, self.skipped = (
            {check: remark for verdict, check, remark in lines if verdict == wanted}
            for wanted in ("ok", "FAIL", "skip")
        )


def build_with_pkg_config(prefix, source):
    env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    flags = tool("pkg-config", "--cflags", "spanline", env=env).split()
    tool("cc", "-shared", "-fPIC", *flags, "example.c", "-o", "example.so", cwd=source)
    plugins = tool("pkg-config", "--variable=plugindir", "spanline", env=env).strip()
    shutil.copy(source / "example.so", plugins)


def build_with_cmake(prefix, source):
    tool("cmake", "-S", source, "-B", source / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    tool("cmake", "--build", source / "build")
    tool("cmake", "--install", source / "build", "--prefix", prefix)


@pytest.mark.unsanitized
@pytest.mark.parametrize("build", [build_with_pkg_config, build_with_cmake])
def test_the_installed_example_builds_outside_the_tree_and_runs_in_a_worker(site, tmp_path, build):
    prefix = tmp_path / "prefix"
    tool("cmake", "--install", BUILD, "--prefix", prefix)
    build(prefix, shutil.copytree(prefix / "share/spanline/example", tmp_path / "mine"))
    site.program = prefix / "bin/spanline"
    sink = Sink(tmp_path, type="example", encoding="json")
    simulator = site.simulate(backlog=50)
    site.drain(simulator, sink, worker={"plugin_path": None})

    interval = "--from", simulator.first_commit, "--to", simulator.last_commit
    site.spanline("replay", site.config, *interval, "--name=again").wait()
    for path in sink.path.with_suffix(".again"), sink.path:
        lines = json_lines(path.read_bytes())
        assert_exactly_once([line["value"] for line in lines], simulator.truth())
    for line in lines:
        mod = line.pop("value")
        time = datetime.fromisoformat(mod["commitTimestamp"]) - datetime.fromtimestamp(0, UTC)
        assert line == {
            "table": mod["tableName"],
            "id": mod["id"],
            "operation": mod["modType"],
            "commit_micros": time // timedelta(microseconds=1),
            "key": json_lines(mod["keysJson"] + "\n")[0],
            "schema": "spanline.Mod",
        }


@pytest.mark.unsanitized
def test_the_example_passes_with_no_settings(site):
    report = Report(site, BUILD / "example/example.so")
    assert set(report.skipped) == {"avro", "check", "lost-state", "atomic-commit"}
    assert "at least once and in order, through 14 kills" in report.passed["guarantee"]


@pytest.mark.unsanitized
def test_the_file_sink_passes_every_check_that_applies_with_no_settings(site):
    report = Report(site, BUNDLED / "file.so")
    assert set(report.skipped) == {"atomic-commit"}
    assert "exactly once and in order, through 14 kills" in report.passed["guarantee"]
    assert not report.left_behind


def test_only_the_chosen_checks_run(site):
    report = Report(site, "--only=parallel,guarantee", "--crashes=2", BUNDLED / "file.so")
    assert list(report.passed) == ["abi", "options", "settings", "parallel", "guarantee"]
    assert "through 2 kills" in report.passed["guarantee"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("codec", ["null", "deflate", "zstandard"])
def test_the_file_sink_passes_with_each_codec_and_small_files(site, codec):
    settings = ["path={dir}/lake", f"codec={codec}", "roll_size=1KiB", "roll_interval=1ms"]
    report = Report(site, "--only=guarantee", "--keep", BUNDLED / "file.so", *settings)
    assert "guarantee" in report.passed
    [kept] = report.left_behind
    assert str(kept) in report.text
    assert codec.encode() in next(kept.glob("*/lake/Orders/*.avro")).read_bytes()


def kafka_settings(broker, **settings):
    chosen = KafkaSink(broker, **settings).settings
    own = chosen.keys() - {"name", "type", "commit_interval"}
    return [f"{name}={chosen[name]}" for name in own]


@pytest.mark.slow
@pytest.mark.unsanitized
def test_the_kafka_sink_keeps_its_guarantee(site, broker):
    flags = ["--only=guarantee", "--crashes=3"]
    report = Report(site, *flags, BUNDLED / "kafka.so", *kafka_settings(broker))
    assert "exactly once and in order" in report.passed["guarantee"]


@pytest.mark.heavy
@pytest.mark.parametrize("delivery", ["exactly-once", "at-least-once"])
def test_the_kafka_sink_passes_every_check(site, broker, delivery):
    settings = kafka_settings(broker, delivery=delivery, topic="{connector}.{table}")
    report = Report(site, BUNDLED / "kafka.so", *settings)
    assert set(report.skipped) <= {"bad-path", "lost-state", "atomic-commit"}
    assert ("atomic-commit" in report.passed) == (delivery == "exactly-once")
    assert report.passed["refusals"].startswith("it refused")
    assert delivery.replace("-", " ") in report.passed["guarantee"]


@pytest.mark.unsanitized
def test_the_pubsub_sink_passes_and_its_guarantee_is_said_to_be_unchecked(site):
    fake = site.enter_context(PubSubFake())
    site.env |= fake.env
    report = Report(site, BUNDLED / "pubsub.so", f"topic={fake.create_topic()}")
    assert set(report.skipped) == {"bad-path", "lost-state", "guarantee", "atomic-commit"}
    assert report.skipped["guarantee"].startswith("NOT CHECKED")
    assert "neither what it delivered nor its guarantee was checked" in report.text
    assert report.passed["refusals"].startswith("it refused")
    assert fake.count() > 0
    assert not fake.counts()["violations"]


@pytest.mark.unsanitized
def test_the_pubsub_sink_is_given_events_and_watermarks(site):
    fake = site.enter_context(PubSubFake())
    site.env |= fake.env
    for route in "Accounts", "Orders":
        fake.create_topic(f"outbox.event.{route}")
    settings = "format=outbox", "project=demo", f"watermark_topic={fake.create_topic('marks')}"
    report = Report(site, "--crashes=2", BUNDLED / "pubsub.so", *settings)
    assert report.passed["table-names"] == "it refused 72 of 72 records"
    assert report.passed["refusals"].startswith("it refused")
    assert not fake.counts()["violations"]
    first = fake.pull("outbox.event.Orders")[0]
    assert first.attributes["id"] == first.ordering_key
    assert first.attributes["transaction_count"] == "4"
    assert fake.pull("marks")


@pytest.mark.unsanitized
def test_with_commit_order_a_flush_comes_only_between_transactions(site):
    settings = "order=commit", "format=mutation", "encoding=json", "path={dir}/journal"
    report = Report(site, "--only=guarantee,atomic-commit", "--keep", JOURNAL, *settings)
    assert "exactly once" in report.passed["guarantee"] and "atomic-commit" in report.passed
    [kept] = report.left_behind
    for trial in kept.glob("[0-9]*"):
        commits = JournalSink(trial, "journal").commits()
        assert len(commits) > 2
        for records in commits:
            places = [(r["transaction_index"], r["transaction_count"]) for r in records]
            assert places == [(index, 4) for index in range(4)] * (len(records) // 4)
        ids = [record["id"] for records in commits for record in records]
        assert ids == sorted(set(ids))


@pytest.mark.unsanitized
def test_a_plugin_built_against_the_first_header_runs_with_commit_order(site, tmp_path):
    source, plugin = REPOSITORY / "tests/compatibility/1/plugin", tmp_path / "example.so"
    tool("cc", "-shared", "-fPIC", "-I", source, source / "example.c", "-o", plugin)
    assert "guarantee" in Report(site, "--only=guarantee", plugin, "order=commit").passed

    sink = Sink(tmp_path, type="example", encoding="json", order="commit")
    simulator = site.simulate(workload="ledger", backlog=300, partitions=4)
    site.drain(simulator, sink, worker={"plugin_path": [tmp_path]})
    mods = [line["value"] for line in json_lines(sink.path.read_bytes())]
    assert_exactly_once(mods, simulator.truth())
    assert [mod["id"] for mod in mods] == sorted(mod["id"] for mod in mods)
    assert ledger.is_balanced(mods)


@pytest.mark.unsanitized
@pytest.mark.parametrize("arguments", [[BROKEN], [BROKEN, "ids=true"], [JOURNAL]])
def test_the_sinks_that_get_flaws_pass_without_them(site, arguments):
    assert "exactly once" in Report(site, *arguments).passed["guarantee"]


# Each flaw, with the check that must find it and what that must say.
FLAWS = [
    ("loses-on-flush staged=false", "guarantee", r"\d+ lost"),
    ("repeats", "early-close", r"\d+ repeated"),
    ("repeats", "guarantee", r"killed .* records, \d+ (repeated|visible before)"),
    ("publishes-early", "guarantee", r"killed after flush: .* visible before their commit"),
    ("publishes-early ids=true", "guarantee", "visible before their commit"),
    ("ignores-lost-state", "lost-state", "has output and no note"),
    ("discards-on-close", "early-close", r"\d+ lost"),
    ("reorders", "json", "out of their row's order"),
    ("damages", "table-names", r"\d+ damaged"),
    ("exits", "tombstones", "it ended the process in write"),
    ("hangs --timeout=2s", "interruption", "it hung in write"),
    ("fails-silently", "bad-path", "open failed and gave no reason"),
    ("gives-up", "interruption", "not SL_FATAL"),
    ("refuses-part", "refusals", "did not pass refuse the whole record"),
    ("ignores-refusal", "refusals", "went on after refuse had failed"),
    ("check-writes", "check", "must write nothing"),
    ("shows-secret", "bad-settings", "shows the value of password"),
    ("drops-deletes takes=both-rows", "reopen", "48 lost"),
    ("drops-deletes takes=new-rows ids=true", "reopen", "48 lost"),
    ("repeats takes=new-rows", "early-close", r"\d+ repeated"),
    ("reorders takes=both-rows", "reopen", "out of their row's order"),
    ("damages takes=both-rows", "table-names", r"\d+ damaged"),
    ("refuses-part takes=new-rows", "refusals", "did not pass refuse the whole record"),
]


@pytest.mark.unsanitized
@pytest.mark.parametrize(("flaw", "check", "words"), FLAWS)
def test_a_flaw_fails_its_check(site, flaw, check, words):
    report = Report(site, f"--only=empty,{check}", BROKEN, *f"flaw={flaw}".split(), status=1)
    assert list(report.failed) == [check]
    assert re.search(words, report.failed[check])


@pytest.mark.unsanitized
def test_a_crash_fails_one_check_and_the_rest_still_run(site):
    report = Report(site, BROKEN, "flaw=crashes", status=1)
    assert report.failed == {"tombstones": "it crashed in write: Aborted"}
    assert "guarantee" in report.passed


BETWEEN = ["", "sync=true", "pause=5ms", "sync=true pause=5ms", "thread=true"]


@pytest.mark.unsanitized
@pytest.mark.parametrize("between", [*BETWEEN, "thread=true busy=true"])
@pytest.mark.parametrize(("order", "harm"), [("records", "repeated"), ("entries", "lost")])
def test_separate_commits_are_caught_with_every_seed(site, order, harm, between):
    settings = [f"split={order}-first", *between.split()]
    for seed in range(1, 11):
        report = Report(site, "--only=atomic-commit", JOURNAL, *settings, status=1, seed=seed)
        assert re.search(rf"in one transaction.* \d+ {harm}", report.failed["atomic-commit"])


@pytest.mark.unsanitized
def test_separate_commits_are_caught_with_default_flags(site):
    report = site.spanline("plugin-test", JOURNAL, "split=records-first").wait(1)
    assert "FAIL  atomic-commit" in report.output


@pytest.mark.unsanitized
@pytest.mark.parametrize("between", BETWEEN)
def test_one_commit_passes_whatever_its_steps(site, between):
    for seed in range(1, 4):
        report = Report(site, "--only=atomic-commit", JOURNAL, *between.split(), seed=seed)
        assert re.search(r"flush, [1-9]\d* in all", report.passed["atomic-commit"])


def test_a_transactional_sink_must_restore_the_last_commit(site):
    report = Report(site, "--only=reopen", TEST_PLUGINS / "keeps-deleted/journal.so", status=1)
    assert "did not restore the entries" in report.failed["reopen"]


@pytest.mark.parametrize(
    ("variant", "check", "words"),
    [
        ("bad-default", "options", 'fallback that could not be set: ids: "perhaps"'),
        ("overlapping", "options", "forgotten_offset: its member overlaps that of path"),
        ("outside", "abi", '"beyond", lies outside config_size'),
    ],
)
def test_a_bad_option_table_ends_the_run(site, variant, check, words):
    report = Report(site, TEST_PLUGINS / variant / "broken.so", status=1)
    assert words in report.failed[check]
    assert "settings" not in report.passed


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ("next-major", "it speaks sink ABI 2, and this spanline speaks 1"),
        ("no-entry", "it does not export sl_sink_entry"),
        ("no-flush", "its table lacks flush"),
        ("no-symbol", "undefined symbol: absent_function; link it"),
        ("no-library", "libabsent.so: cannot open shared object file"),
    ],
)
def test_every_command_refuses_an_unusable_plugin_by_name(site, variant, words):
    directory = TEST_PLUGINS / variant
    expected = f"{directory}/minimal.so: {words}"
    assert expected in Report(site, directory / "minimal.so", status=1).failed["abi"]
    assert expected in site.spanline("plugins", "--plugin-path", directory).failure(1)

    source = {
        "type": "spanner-change-stream",
        "database": "projects/p/instances/i/databases/d",
        "stream": "S",
        "start": "now",
        "endpoint": CLOSED_PORT,
    }
    connector = {"name": "c", "source": source, "sinks": [{"name": "s", "type": "minimal"}]}
    worker = {"state_dir": site.state_dir, "plugin_path": [directory], "listen": ""}
    site.config.write_text(config_text({"worker": worker, "connectors": [connector]}))
    assert expected in site.run().failure(2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nothing.so"], "read nothing.so: No such file"),
        (["file"], "ends with .so"),
        ([BUNDLED / "kafka.so"], "bootstrap_servers: missing"),
        ([BUNDLED / "file.so", "codek=null"], "codek: unknown setting"),
        ([BUNDLED / "file.so", "hunter2"], "write setting number 1 as NAME=VALUE"),
        ([BUNDLED / "file.so", "path=a", "path=b"], "path: given twice"),
        ([BUNDLED / "file.so", "encoding=json", "codec=snappy"], "applies only to Avro"),
        ([BUNDLED / "file.so", "format=outbox"], "SL_SINK_ROUTES_EVENTS"),
        ([BUNDLED / "pubsub.so", "format=outbox", "project=p", "encoding=json"], "as they are"),
        ([BROKEN, "encoding=parquet", "format=mutation"], "SL_SINK_WRITES_PARQUET"),
        ([SQLITE, "format=mod"], "format: a sqlite sink takes typed rows"),
        ([SQLITE, "encoding=avro"], "encoding: a sqlite sink takes typed rows"),
        ([BUNDLED / "file.so", "--only=garantee"], "guarantee"),
    ],
)
def test_bad_usage_is_not_a_failed_check(site, arguments, words):
    command = site.spanline("plugin-test", *arguments)
    assert words in command.failure(2)
    assert "FAIL" not in command.output


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("name", "traits"),
    [
        ("mod", "SL_SETUP_FIXED_SCHEMA"),
        ("record", "(SL_SETUP_FIXED_SCHEMA | SL_SETUP_TABLE_KEYS)"),
        ("chronon", "SL_SETUP_REFUSES_TOMBSTONES"),
        ("debezium", "SL_SETUP_EXPECTS_TOMBSTONES"),
    ],
)
def test_a_plugin_is_told_the_traits_of_its_format(site, tmp_path, name, traits):
    """The minimal sink is changed to crash in open unless it gets just those flags."""
    source = (REPOSITORY / "tests/plugins/minimal.c").read_text()
    picky = source.replace("(void)setup;", f"if (setup->flags != {traits}) abort();", 1)
    assert picky != source
    (tmp_path / "minimal.c").write_text(picky)
    include = f"-I{REPOSITORY}/core/include"
    tool("cc", "-shared", "-fPIC", include, "minimal.c", "-o", "minimal.so", cwd=tmp_path)
    assert "empty" in Report(site, "--only=empty", tmp_path / "minimal.so", f"format={name}").passed


def build_changed(source, directory, changes):
    """Builds a plugin from its source, with each key of `changes` replaced by its value."""
    text = (REPOSITORY / source).read_text()
    for sound, changed in changes.items():
        assert text.count(sound) == 1, sound
        text = text.replace(sound, changed)
    copy = directory / Path(source).name
    copy.write_text(text)
    plugin = copy.with_suffix(".so")
    include = f"-I{REPOSITORY}/core/include"
    tool("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", include, copy, "-lsqlite3", "-o", plugin)
    return plugin


@pytest.mark.unsanitized
def test_a_plugin_that_writes_parquet_is_given_avro_of_the_formats_that_suit_it(site, tmp_path):
    is_told = "setup->flags & SL_SETUP_PARQUET && setup->encoding == SL_ENCODING_AVRO"
    changes = {
        "const sl_sink_plugin *sl_sink_entry": "static sl_sink_traits traits(const sl_setup *setup)"
        f"{{ return {is_told} ? SL_SINK_WRITES_PARQUET : 0; }} const sl_sink_plugin *sl_sink_entry",
        ".open = ": ".traits = traits, .open = ",
    }
    plugin = build_changed("tests/plugins/broken.c", tmp_path, changes)
    report = Report(site, "--only=avro,json,format-keys", plugin, "encoding=parquet")
    assert "avro" in report.passed and set(report.skipped) == {"json", "format-keys"}
    refusal = site.spanline("plugin-test", plugin, "encoding=parquet", "format=mod").failure(2)
    assert '"mutation" or "chronon"' in refusal


NOT_FOR_TYPED_ROWS = {"avro", "json", "tombstones", "format-keys"}


@pytest.mark.unsanitized
@pytest.mark.parametrize("settings", ["both-rows", "new-rows", "new-rows ids=true order=commit"])
def test_a_typed_sink_that_keeps_every_change_passes(site, settings):
    checks = ",".join(["check", "schema-changes", "guarantee", *NOT_FOR_TYPED_ROWS])
    report = Report(site, f"--only={checks}", "--crashes=4", BROKEN, *f"takes={settings}".split())
    assert report.passed["settings"].endswith("typed rows, and keeps every change")
    assert set(report.skipped) == NOT_FOR_TYPED_ROWS
    assert all("typed rows" in report.skipped[check] for check in NOT_FOR_TYPED_ROWS)


@pytest.mark.unsanitized
def test_a_typed_sink_that_keeps_each_tables_first_schema_fails(site, tmp_path):
    keeps = """static const sl_table_schema *first[8];
               if (first[record->table_index] == NULL)
                   first[record->table_index] = record->schema->table;
               const sl_table_schema *table = first[record->table_index];"""
    changes = {"const sl_table_schema *table = record->schema->table;": keeps}
    plugin = build_changed("tests/plugins/broken.c", tmp_path, changes)
    report = Report(site, "--only=reopen,schema-changes", plugin, "takes=both-rows", status=1)
    assert list(report.failed) == ["schema-changes"] and " lost" in report.failed["schema-changes"]


def test_a_request_for_unknown_rows_ends_the_run(site):
    report = Report(site, BROKEN, "takes=unknown", status=1)
    assert report.failed == {"settings": "wants_rows returned 3, which is not an sl_row_request"}


@pytest.mark.unsanitized
def test_the_sqlite_example_passes_as_a_mirror(site):
    report = Report(site, "--crashes=4", SQLITE, "order=commit")
    assert report.passed["settings"].endswith("typed rows, and keeps the latest of each")
    assert set(report.skipped) == NOT_FOR_TYPED_ROWS
    assert report.passed["table-names"] == ""


APPLY = "TRY(apply(sink, &record, err));"
HAS_ENTRIES = "if (commit->entry_count == 0)"
IS_NULL = "return sqlite3_bind_null(statement, place);"


@pytest.mark.unsanitized
def test_a_mirror_may_deliver_at_least_once(site, tmp_path):
    changes = {"return SL_TRANSACTIONAL": "return SL_AT_LEAST_ONCE", HAS_ENTRIES: "if (0)"}
    plugin = build_changed("sinks/example-sqlite/sqlite.c", tmp_path, changes)
    report = Report(site, "--only=early-close,guarantee", plugin)
    assert "at least once" in report.passed["guarantee"]


# Changes to the SQLite example, each with the check that must find it and what that must say.
MIRROR_FLAWS = {
    "drops-inserts": ({APPLY: f"if (record.operation != SL_INSERT) {APPLY}"}, "reopen", "48 lost"),
    "drops-updates": (
        {APPLY: f"if (record.operation != SL_UPDATE) {APPLY}"},
        "reopen",
        "24 kept in place of their row's later change",
    ),
    "drops-deletes": (
        {APPLY: f"if (record.operation != SL_DELETE) {APPLY}"},
        "reopen",
        "16 kept after their row's DELETE",
    ),
    "adds-rows": (
        {
            "insert, table->columns[i], &row[i]": "insert, table->columns[i], "
            "i ? &row[i] : &(sl_cell){SL_CELL_NULL}"
        },
        "parallel",
        r"\d+ repeated",
    ),
    "cuts-text": ({"text.size,": "text.size % 65536,"}, "large-records", r"\d+ damaged"),
    "stops-at-nul": ({"text.size,": "strnlen(text.data, text.size),"}, "large-records", "damaged"),
    "keeps-a-schema": ({"schema != table": "schema == NULL"}, "schema-changes", "out of range"),
    "fails-on-null": ({IS_NULL: "abort();"}, "reopen", "crashed in write"),
    "fails-on-arrays": (
        {IS_NULL: IS_NULL + "if (column->is_array) abort();"},
        "reopen",
        "crashed in write",
    ),
    "loses-uncommitted-rows": (
        {HAS_ENTRIES: f'if (!commit->last) query(sink, err, "ROLLBACK"); {HAS_ENTRIES}'},
        "guarantee",
        r"\d+ lost",
    ),
    "commits-rows-first": (
        {HAS_ENTRIES: f'query(sink, err, "COMMIT"); {HAS_ENTRIES}'},
        "atomic-commit",
        "visible before their commit",
    ),
    "accepts-an-older-host": ({"host->size >= sizeof *host": "1"}, "abi", "accepts an older host"),
}


@pytest.mark.unsanitized
@pytest.mark.parametrize("flaw", MIRROR_FLAWS)
def test_a_flaw_of_a_mirror_fails_its_check(site, tmp_path, flaw):
    changes, check, words = MIRROR_FLAWS[flaw]
    plugin = build_changed("sinks/example-sqlite/sqlite.c", tmp_path, changes)
    report = Report(site, f"--only=empty,{check}", plugin, status=1)
    assert list(report.failed) == [check]
    assert re.search(words, report.failed[check])
