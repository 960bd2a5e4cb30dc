"""What Google's emulator spells in ways of its own: keys that are absent, early years, protos."""

import pytest
from google.protobuf import descriptor_pb2
from selected import assert_changes, assert_folds_to_tables
from spanner_emulator import SpannerEmulator, delete, insert, update
from typed import TypedSink

pytestmark = pytest.mark.emulator

ZERO_TIME = "0001-01-01T00:00:00Z"


@pytest.fixture
def googlesql(site):
    spanner = site.enter_context(SpannerEmulator(site.directory, "googlesql"))
    site.env |= spanner.env
    return spanner


def test_gos_zero_time_is_a_key_and_a_value(site, spanner):
    spanner.ddl(
        "CREATE TABLE `T` (`K` TIMESTAMP NOT NULL, `At` TIMESTAMP, `N` INT64) PRIMARY KEY (`K`)"
    )
    spanner.create_stream(None)
    spanner.commit(insert("T", K=ZERO_TIME, At="0999-01-01T00:00:00Z", N=1))
    spanner.commit(update("T", K=ZERO_TIME, N=2))
    spanner.commit(delete("T", ZERO_TIME))
    sink = TypedSink(site.directory, rows="lookup")
    site.drain(spanner, sink)
    assert_changes(sink.records(), spanner, ["T"])


def test_a_table_without_a_key_is_streamed_looked_up_and_copied(site, googlesql):
    googlesql.ddl("CREATE TABLE One (A INT64, B INT64) PRIMARY KEY ()")
    googlesql.create_stream(None)
    googlesql.commit(insert("One", A=1, B=1))
    googlesql.commit(update("One", A=2))
    sink = TypedSink(site.directory, rows="lookup")
    site.drain(googlesql, sink)
    assert_changes(sink.records(), googlesql, ["One"])

    copy = TypedSink(site.directory, "copy", rows="lookup")
    worker = site.start(googlesql, copy, name="copy", start="snapshot")
    worker.wait_for_log("every table is read")
    worker.stop()
    assert_folds_to_tables(copy.records(), googlesql, ["One"])


def test_protos_and_enums_have_their_types_in_look_ups_and_snapshots(site, googlesql):
    files = descriptor_pb2.FileDescriptorSet()
    file = files.file.add(name="shop.proto", package="shop", syntax="proto3")
    file.message_type.add(name="Item").field.add(name="n", number=1, type=3, label=1)
    kinds = file.enum_type.add(name="Kind")
    kinds.value.add(name="PLAIN", number=0)
    kinds.value.add(name="FANCY", number=1)
    googlesql.ddl_as_written(
        "CREATE PROTO BUNDLE (shop.Item, shop.Kind)",
        "CREATE TABLE P (Id INT64, K shop.Kind, I shop.Item, L ARRAY<shop.Item>, N INT64) "
        "PRIMARY KEY (Id)",
        proto_descriptors=files.SerializeToString(),
    )
    googlesql.create_stream(None)
    item = b"\x08\x07"
    googlesql.commit(insert("P", Id=1, K=1, I=item, L=[item], N=1))
    googlesql.commit(update("P", Id=1, N=2))
    sink, copy = (TypedSink(site.directory, name, rows="lookup") for name in ("lake", "copy"))
    assert not site.drain(googlesql, sink).messages("warn")
    worker = site.start(googlesql, copy, name="copy", start="snapshot")
    worker.wait_for_log("every table is read")
    worker.stop()
    row = {"Id": 1, "K": 1, "I": item, "L": [item], "N": 2}
    assert sink.records()[-1]["after"] == copy.records()[0]["after"] == row
    assert sink.schemas("P") == copy.schemas("P")
