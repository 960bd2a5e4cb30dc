"""A sink that cannot express a change refuses the configuration, and the dead letter."""

import pytest
from pubsub_fake import PROJECT
from sinks import FaultySink, FileSink, Sink, json_lines
from worker import BUILD

UNWRAPPED = {"format": "debezium", "encoding": "json", "json_schemas": False, "unwrap": True}
BARE_DELETES = pytest.mark.parametrize("deletes", ["tombstone", "null"])


@pytest.fixture
def simulator(site):
    return site.simulate(backlog=200, capture="NEW_ROW_AND_OLD_VALUES")


def delete_count(simulator):
    count = sum(change["mod_type"] == "DELETE" for change in simulator.truth())
    assert count > 0
    return count


@BARE_DELETES
@pytest.mark.parametrize("kind", ["file", "pubsub", "journal"])
def test_deletes_without_a_row_are_refused_where_no_key_is_sent(site, simulator, kind, deletes):
    sink = Sink(site.directory, type=kind, unwrap_deletes=deletes, **UNWRAPPED)
    if kind == "pubsub":
        sink.settings |= {"path": None, "topic": f"{PROJECT}/topics/bank"}
    site.configure(simulator, sink, end=simulator.last_commit)
    for command in site.check(), site.run():
        message = command.failure(2)
        assert f'unwrap_deletes: with "{deletes}"' in message and '"rewrite"' in message


@pytest.mark.parametrize("capture", ["NEW_ROW_AND_OLD_VALUES", "NEW_ROW"])
def test_rewritten_deletes_name_their_rows_in_files(site, capture):
    simulator = site.simulate(backlog=200, capture=capture)
    lake = FileSink(site.directory, unwrap_deletes="rewrite", rows="debezium", **UNWRAPPED)
    site.drain(simulator, lake)
    rows = [row for path in lake.files() for row in json_lines(path.read_bytes())]
    deleted = [row for row in rows if row["__deleted"] == "true"]
    assert len(deleted) == delete_count(simulator)
    for row in deleted:
        assert any(value is not None for name, value in row.items() if name != "__deleted")


def test_a_sink_that_takes_no_deletes_needs_no_keys(site, simulator):
    settings = {"unwrap_deletes": "tombstone", "operations": ["INSERT", "UPDATE"]}
    site.drain(simulator, FileSink(site.directory, **settings, **UNWRAPPED))


@BARE_DELETES
def test_the_example_gives_each_delete_its_key(site, simulator, deletes):
    sink = Sink(site.directory, type="example", unwrap_deletes=deletes, **UNWRAPPED)
    site.drain(simulator, sink, worker={"plugin_path": [BUILD / "example"]})
    lines = [line for line in json_lines(sink.path.read_bytes()) if line["value"] is None]
    assert len(lines) == delete_count(simulator)
    assert all(line["key"] and line["operation"] == "DELETE" for line in lines)


@pytest.mark.parametrize(
    ("deletes", "schemas"), [("tombstone", False), ("null", False), ("null", True)]
)
def test_a_dead_letter_without_a_row_is_kept_from_such_a_sink(site, simulator, deletes, schemas):
    style = UNWRAPPED | {"json_schemas": schemas, "operations": ["DELETE"], "tables": ["Accounts"]}
    refusal = {"on_error": "dead-letter", "refuse_table": "Accounts"}
    site.drain(simulator, FaultySink(site.directory, unwrap_deletes=deletes, **refusal, **style))
    listing = site.spanline("dead-letters", "list", site.config).wait().output
    assert "DELETE Accounts" in listing

    site.configure(simulator, FileSink(site.directory, path=site.directory / "files", **style))
    assert "only its key" in site.spanline("dead-letters", "replay", site.config).failure()
    assert site.spanline("dead-letters", "list", site.config).wait().output == listing

    keyed = Sink(site.directory, type="example", path=site.directory / "lines", **style)
    site.configure(simulator, keyed, worker={"plugin_path": [BUILD / "example"]})
    site.spanline("dead-letters", "replay", site.config).wait()
    assert len(json_lines((site.directory / "lines").read_bytes())) == listing.count("\n")
