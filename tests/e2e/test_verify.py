"""`spanline verify` on files: a true copy passes, damage is found, and the rest is refused."""

import re

import pytest
from sinks import FaultySink, FileSink
from test_query import query
from test_snapshot import rows_at
from typed import WHOLE
from verifying import await_position, damage_mods, differences, rewrite, total, verify

TIMED = {"unwrap": True, "unwrap_fields": ["__ts=source.ts_ns"]}
FORMATS = {
    "mod": {},
    "mutation": {"format": "mutation"},
    "chronon": {"format": "chronon"},
    "flat": {"format": "chronon", "chronon_layout": "flat"},
    "record": {"format": "record"},
    "debezium": {"format": "debezium"},
    "unwrapped": {"format": "debezium", **TIMED},
}


def every_format(directory, **common):
    return [
        FileSink(directory, f"{name}-{encoding}", encoding=encoding, **settings, **common)
        for name, settings in FORMATS.items()
        for encoding in ("avro", "json")
    ]


def drain(site, simulator, *sinks, **source):
    """Runs a worker past the backlog's last change."""
    site.drain(simulator, *sinks, end=simulator.started_at, **source)


def uniform_copy(site, sink, rows=50):
    simulator = site.simulate(workload="uniform", backlog=rows)
    drain(site, simulator, sink)
    return simulator


def test_a_true_copy_passes_under_live_writes_in_every_format(site, tmp_path, dialect):
    simulator = site.simulate(
        dialect=dialect, capture=WHOLE, backlog=1500, rate=100, repartition_every=200
    )
    sinks = every_format(tmp_path, roll_interval="700ms", commit_interval="200ms")
    worker = site.start(simulator, *sinks, start="snapshot")
    await_position(site, worker, simulator.wait_for_truth(1700)[-1]["commit_timestamp"])
    results = verify(site)
    assert len(results) == len(sinks)
    truth = simulator.truth()
    for result in results.values():
        assert total(result, "rows") == len(rows_at(truth, result["time"][:26] + "Z")) > 0
        assert not result["notes"]


@pytest.mark.parametrize("capture", ["OLD_AND_NEW_VALUES", "NEW_VALUES", "NEW_ROW"])
def test_partial_updates_fold_to_whole_rows(site, tmp_path, capture):
    simulator = site.simulate(capture=capture, backlog=2000, mixed_updates=True)
    sinks = [
        FileSink(tmp_path, "mod", codec="zstandard", partition_by="hour"),
        FileSink(tmp_path, "record", format="record", codec="null"),
        FileSink(tmp_path, "captured", format="mutation", rows="captured"),
        FileSink(tmp_path, "looked-up", format="debezium", rows="lookup"),
    ]
    drain(site, simulator, *sinks)
    assert all(total(result, "rows") > 100 for result in verify(site).values())


@pytest.mark.parametrize("encoding", ["avro", "json"])
def test_a_changed_cell_a_missing_row_and_an_extra_row_are_found(site, tmp_path, encoding):
    lake = FileSink(tmp_path, encoding=encoding, roll_interval="1h")
    uniform_copy(site, lake)
    assert total(verify(site)["lake"], "rows") == 50
    made = damage_mods(lake.files()[0], "Email")
    assert differences(verify(site, status=1)["lake"]) == made

    output = site.spanline("verify", site.config).wait(1).output
    assert re.match(r'connector "bank", sink "lake": different as of 20\S+Z\n', output)
    assert re.search(r"TABLE +ROWS +MISSING +EXTRA +UNEQUAL\n +\w+ +50 +1 +1 +1\n", output)
    assert "  unequal  {1} {2} in {3}\n".format(*made[2]) in output


@pytest.mark.heavy
@pytest.mark.unsanitized
def test_the_three_faults_are_found_among_a_million_rows(site, tmp_path):
    lake = FileSink(tmp_path, roll_size="4MiB", roll_interval="1h", commit_interval="1s")
    simulator = site.simulate(workload="uniform", backlog=1_000_000, truth=False, query_log=False)
    worker = site.start_bounded(simulator, lake, end=simulator.started_at)
    assert worker.process.wait(250) == 0
    made = damage_mods(lake.files()[len(lake.files()) // 2], "Email")
    result = verify(site, status=1)["lake"]
    assert differences(result) == made
    assert total(result, "rows") == 1_000_000


def test_damage_is_found_in_every_format(site, tmp_path):
    """Each sink gets the files of a database with another history."""
    sinks = every_format(tmp_path, tables=["Accounts"])
    simulator = site.simulate(capture=WHOLE, backlog=600, rows=20)
    drain(site, simulator, *sinks)
    simulator.restart(seed=2)
    results = verify(site, status=1)
    counts = {
        tuple(total(result, kind) for kind in ("missing", "extra", "unequal"))
        for result in results.values()
    }
    assert len(counts) == 1 and all(counts.pop())
    assert len({tuple(differences(result)) for result in results.values()}) == 1


def test_a_timestamps_last_digits_count(site, tmp_path):
    lake = FileSink(tmp_path, format="mutation", tables=["Samples"], roll_interval="1h")
    drain(site, site.simulate(capture=WHOLE, backlog=1500), lake)
    verify(site)
    rewrite(lake.files()[0], lambda records: [r | {"nanos_after": {}} for r in records])
    assert total(verify(site, status=1)["lake"], "unequal") > 0


def test_files_in_progress_count_as_far_as_they_are_committed(site, tmp_path, gcs, bucket):
    simulator = site.simulate(backlog=500, rate=100)
    disk = FileSink(tmp_path, "disk", roll_interval="1h")
    bucket.settings |= {"roll_interval": "1h", "commit_interval": "500ms", "tables": ["Accounts"]}
    worker = site.start(simulator, disk, bucket)
    await_position(site, worker, simulator.started_at)
    assert all(total(result, "rows") for result in verify(site).values())
    worker.kill()
    assert not disk.files() and not bucket.files()
    with disk.files_in_progress()[0].open("ab") as file:
        file.write(b"not committed")
    verify(site)

    await_position(site, site.run(), simulator.truth()[-1]["commit_timestamp"])
    assert disk.files() and bucket.files()
    verify(site)


def test_a_lost_file_in_progress_is_a_failure(site, tmp_path):
    simulator, lake = site.simulate(backlog=100), FileSink(tmp_path, roll_interval="1h")
    worker = site.start(simulator, lake)
    await_position(site, worker, simulator.started_at)
    worker.kill()
    lake.files_in_progress()[0].unlink()
    assert "held committed records, and is gone" in verify(site, status=1)["lake"]["error"]


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: data[:-5], "not a whole Avro file"),
        (lambda data: data[:-40] + bytes([data[-40] ^ 1]) + data[-39:], "a block is damaged"),
        (lambda data: b"text" + data, "not an Avro file"),
        (
            lambda data: data.replace(b'"keysJson"', b'"keysText"'),
            'not in the sink\'s format "mod"',
        ),
    ],
)
def test_a_damaged_file_is_named(site, lake, damage, complaint):
    uniform_copy(site, lake)
    path = lake.files()[0]
    path.write_bytes(damage(path.read_bytes()))
    message = site.spanline("verify", site.config).failure()
    assert str(path) in message and complaint in message


def test_filters_and_masks_apply_and_hidden_values_stay_hidden(site, tmp_path):
    simulator = site.simulate(capture=WHOLE, backlog=800)
    hiding = {
        "tables": ["Accounts", "Transfers"],
        "exclude_columns": ["Accounts.Note"],
        "mask_columns": ["AccountId=hash", "Email=null", "Accounts.Owner=constant:nobody"],
        "mask_key": "marker-mask-key-of-some-length",
    }
    sinks = every_format(tmp_path, roll_interval="1h", **hiding)
    drain(site, simulator, *sinks)
    for result in verify(site).values():
        assert [table["table"] for table in result["tables"]] == hiding["tables"]

    for sink in sinks:
        next(sink.path.glob("Accounts/*")).unlink()
    for result in verify(site, "--tables", "acc*", status=1).values():
        assert all(re.fullmatch(r'{"AccountId":"\w{64}"}', d[2]) for d in differences(result))
        assert total(result, "missing") == total(result, "rows") > 5 == len(differences(result))


def test_a_key_from_before_its_mask_is_not_shown(site, tmp_path):
    sinks = every_format(tmp_path)
    simulator = site.simulate(workload="uniform", backlog=3, capture=WHOLE)
    drain(site, simulator, *sinks)
    masks = {"mask_columns": ["OrderId=hash"], "mask_key": "marker-mask-key-of-some-length"}
    site.configure(simulator, *every_format(tmp_path, **masks))
    for result in verify(site, status=1).values():
        assert [d[2] for d in differences(result) if d[0] == "extra"] == ["(hidden)"] * 3


def test_an_extra_key_that_is_a_hash_is_shown(site, tmp_path):
    lake = FileSink(tmp_path, mask_columns=["OrderId=hash"], mask_key="marker-mask-key-the-first")
    simulator = uniform_copy(site, lake, rows=3)
    lake.settings["mask_key"] = "marker-mask-key-the-second"
    site.configure(simulator, lake)
    shown = [d[2] for d in differences(verify(site, status=1)["lake"]) if d[0] == "extra"]
    assert shown == sorted(record["keysJson"] for record in lake.records())


def test_a_value_that_should_be_masked_is_a_difference(site, tmp_path):
    simulator, lake = site.simulate(backlog=300), FileSink(tmp_path, tables=["Accounts"])
    drain(site, simulator, lake)
    lake.settings["mask_columns"] = ["Accounts.Owner=constant:nobody"]
    site.configure(simulator, lake)
    assert {d[3:] for d in differences(verify(site, status=1)["lake"])} == {("Owner",)}


def test_added_and_dropped_columns_make_no_difference(site, tmp_path):
    simulator = site.simulate(capture=WHOLE, backlog=1900, rows=300, schema_changes_every=500)
    sinks = every_format(tmp_path)
    sinks.append(FileSink(tmp_path, "masked", mask_columns=["Accounts.Nickname=constant:x"]))
    drain(site, simulator, *sinks)
    accounts = [c["after"] for c in simulator.truth() if c["table"] == "Accounts" and c["after"]]
    assert set(accounts[0]) ^ set(accounts[-1]) == {"Note", "Nickname"}
    verify(site)


@pytest.mark.parametrize(
    ("exclusion", "settings", "cause"),
    [
        ("exclude_delete", {}, "exclude_delete"),
        ("exclude_ttl_deletes", {}, "exclude_ttl_deletes"),
        ("exclude_update", {}, "exclude_update"),
        ("exclude_insert", {}, "exclude_insert"),
        (None, {"operations": ["INSERT", "UPDATE"]}, "operations"),
        (None, {"exclude_system_deletes": True}, "exclude_system_deletes"),
        (None, {"update_columns": ["Accounts.Balance"]}, "update_columns"),
    ],
)
def test_what_is_left_out_by_design_is_no_difference(site, tmp_path, exclusion, settings, cause):
    lake = FileSink(tmp_path, **settings)
    drain(site, site.simulate(backlog=3000, exclusion=exclusion), lake)
    result = verify(site)["lake"]
    assert total(result, "by_design") > 0 and f"because of {cause}," in result["notes"][0]

    if exclusion != "exclude_insert":
        for path in lake.path.glob("Accounts/*"):
            path.unlink()
        assert total(verify(site, status=1)["lake"], "missing") > 0


def test_only_watched_columns_are_compared(site, lake):
    drain(site, site.simulate(backlog=1000, watch="Accounts(Balance),Transfers()"), lake)
    assert [table["table"] for table in verify(site)["lake"]["tables"]] == ["Accounts", "Transfers"]


def test_excluded_transactions_never_pass_for_equal(site, tmp_path):
    drain(site, site.simulate(backlog=1000), FileSink(tmp_path, exclude_tags=["*"]))
    assert "Because of exclude_tags" in verify(site, status=1)["lake"]["notes"][0]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"format": "debezium", "rows": "debezium"}, 'Set rows = "lookup"'),
        ({"format": "debezium", "rows": "lookup", "unwrap": True}, TIMED["unwrap_fields"][0]),
        ({"operations": ["UPDATE"]}, "any of its rows may differ by design"),
        (None, "a sink of type faulty cannot read back"),
    ],
)
def test_what_cannot_be_judged_is_refused_by_name(site, tmp_path, lake, settings, reason):
    other = FileSink(tmp_path, "other", **settings) if settings else FaultySink(tmp_path, "other")
    drain(site, site.simulate(backlog=100), lake, other)
    done = site.spanline("verify", site.config)
    message = done.failure(2)
    assert 'sink "other" cannot be verified' in message and reason in message
    assert 'sink "lake": equal' in done.output
    assert list(verify(site, "--sinks", "lake")) == ["lake"]


def test_a_query_is_refused(site, lake):
    site.configure(site.simulate(workload="tickets"), lake, **query())
    assert "spanner-query has no tables" in verify(site, status=2)["lake"]["error"]


def test_a_copy_that_is_not_ready_gets_a_clear_answer(site, lake):
    simulator = site.simulate(workload="uniform", backlog=5000, throttle_rows=200)
    site.configure(simulator, lake, start="snapshot")
    assert "Run the worker first" in verify(site, status=1)["lake"]["error"]
    assert not site.state_dir.exists() and not lake.path.exists()

    worker = site.run()
    worker.wait_for_log("snapshot at")
    worker.wait_until(lambda: "under way" in verify(site, status=1)["lake"]["error"], "an answer")


def test_a_sink_that_lags_past_version_retention_gets_a_clear_answer(site, lake):
    simulator = site.simulate(backlog=5000, version_retention="2s")
    site.drain(simulator, lake, end=simulator.first_commit)
    assert "past its version retention" in verify(site, status=1)["lake"]["error"]


def test_a_table_that_the_role_cannot_read_is_not_passed(site, lake):
    simulator = site.simulate(backlog=200, watch="Accounts,Transfers", grant="Accounts")
    drain(site, simulator, lake, role="reader")
    assert "table Transfers cannot be read" in verify(site, status=1)["lake"]["error"]
    verify(site, "--tables", "Accounts")


@pytest.mark.parametrize("watch", ["Accounts", "Accounts(Balance,Note)", None])
def test_a_column_that_the_role_cannot_read_is_not_passed(site, lake, watch):
    simulator = site.simulate(backlog=200, watch=watch, grant="Accounts(AccountId,Balance)")
    drain(site, simulator, lake, role="reader")
    assert "all that the stream sends of table Accounts" in verify(site, status=1)["lake"]["error"]
    simulator.restart(grant="Accounts")
    verify(site)


def test_a_table_that_is_newer_than_the_position_is_named_and_left_out(site, lake):
    simulator = site.simulate(backlog=1900, schema_changes_every=500)
    site.drain(simulator, lake, end=simulator.truth()[100]["commit_timestamp"])
    assert verify(site)["lake"]["notes"][0].startswith("Cards: not compared")
    assert "none of its tables" in verify(site, "--tables", "Cards", status=1)["lake"]["error"]


def test_a_broken_read_goes_on_where_it_was(site, lake):
    simulator = uniform_copy(site, lake, rows=3000)
    simulator.restart(
        faults=[f"kind={k},table=*,after=400,times=2" for k in ("unavailable", "ok", "reset")]
    )
    assert total(verify(site)["lake"], "rows") == 3000
    assert len(simulator.calls("StreamingRead")) > 6


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--sinks", "lakes"], 'there is no "lakes"; did you mean "lake"?'),
        (["--tables", "Acounts"], 'did you mean "Accounts"?'),
        (["--connector", "other"], 'there is no "other"'),
    ],
)
def test_an_unknown_name_is_bad_usage(site, lake, flags, complaint):
    site.configure(site.simulate(), lake)
    assert complaint in site.spanline("verify", site.config, *flags).failure(2)


def test_temporary_files_go_to_tmpdir_and_leave_nothing(site, lake, tmp_path):
    uniform_copy(site, lake)
    site.env["TMPDIR"] = tmp_path / "room"
    assert "set TMPDIR" in verify(site, status=1)["lake"]["error"]
    site.env["TMPDIR"].mkdir()
    done = site.spanline("verify", site.config, terminal=["stderr"]).wait()
    assert 'verifying sink "lake": 1 rows of' in done.log
    assert not list(site.env["TMPDIR"].iterdir())


def test_a_record_from_the_future_is_not_passed_over(site, tmp_path):
    lake = FileSink(tmp_path, encoding="json")
    uniform_copy(site, lake)
    rewrite(lake.files()[0], lambda mods: [*mods, mods[0] | {"id": "2100" + mods[0]["id"][4:]}])
    assert "in the future" in verify(site, status=1)["lake"]["error"]


def test_another_writers_files_in_the_folders_are_named(site, tmp_path):
    lake = FileSink(tmp_path)
    uniform_copy(site, lake)
    assert not site.spanline("verify", site.config).wait().messages("warn")
    lake.files()[0].with_name("other.lake.0.000000000000.1.avro").touch()
    assert "Orders/other.lake" in site.spanline("verify", site.config).wait().messages("warn")[0]
