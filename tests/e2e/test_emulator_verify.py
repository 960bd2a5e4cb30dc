"""`spanline verify` on Google's emulator, whose streams and reads spell values differently."""

import pytest
import samples
from bank_writer import BankWriter
from sinks import FileSink
from spanner_emulator import delete, insert, update
from test_verify import every_format
from verifying import await_position, damage_mods, differences, total, verify

pytestmark = pytest.mark.emulator


def test_a_true_copy_passes_under_live_writes(site, spanner, tmp_path):
    writer = BankWriter(spanner)
    spanner.create_stream()
    writer.write(10)
    sinks = [FileSink(tmp_path), FileSink(tmp_path, "typed", format="debezium")]
    with writer:
        worker = site.start(spanner, *sinks, start="snapshot")
        for _ in range(3):
            writer.wait_for(5)
            await_position(site, worker, spanner.now())
            for result in verify(site).values():
                assert total(result, "rows") > 0


def test_every_type_is_equal_whether_it_was_streamed_or_read(site, spanner, tmp_path):
    spanner.ddl(samples.TABLE)
    spanner.create_stream()
    start = spanner.commit(*samples.INSERTS)
    spanner.ddl("ALTER TABLE `Samples` ADD COLUMN `Later` INT64")
    site.drain(spanner, *every_format(tmp_path), start=start, end=spanner.now())
    assert all(total(result, "rows") == len(samples.IDS) for result in verify(site).values())


def test_the_three_faults_are_found(site, spanner, tmp_path):
    spanner.ddl("CREATE TABLE `T` (`Id` INT64 NOT NULL, `V` STRING(MAX)) PRIMARY KEY (`Id`)")
    spanner.create_stream()
    start = spanner.commit(*(insert("T", Id=n, V=f"v{n}") for n in range(9)))
    lake = FileSink(tmp_path, roll_interval="1h")
    site.drain(spanner, lake, start=start, end=spanner.now())
    verify(site)
    made = damage_mods(lake.files()[0], "V")
    assert differences(verify(site, status=1)["lake"]) == made


def test_a_default_that_the_stream_never_sent_is_a_difference(site, spanner, lake):
    spanner.ddl("CREATE TABLE `T` (`Id` INT64 NOT NULL, `V` INT64) PRIMARY KEY (`Id`)")
    spanner.create_stream()
    start = spanner.commit(insert("T", Id=1, V=1), insert("T", Id=2, V=2))
    spanner.ddl("ALTER TABLE `T` ADD COLUMN `Later` INT64 DEFAULT (7)")
    spanner.commit(update("T", Id=2, V=3))
    site.drain(spanner, lake, start=start, end=spanner.now())
    assert differences(verify(site, status=1)["lake"]) == [("unequal", "T", '{"Id":"1"}', "Later")]


def expire(spanner, table):
    spanner.ddl_as_written(
        f"ALTER TABLE {table} ADD ROW DELETION POLICY (OLDER_THAN(`At`, INTERVAL 1 DAY))"
        if spanner.dialect == "googlesql"
        else f'ALTER TABLE "{table}" ADD TTL INTERVAL \'1 days\' ON "At"'
    )


def verify_without_deletes(site, spanner, tmp_path, start, tables):
    """Row 1 of each table is deleted, and the sink loses that."""
    lake = FileSink(tmp_path, exclude_system_deletes=True)
    site.drain(spanner, lake, start=start, end=spanner.now())
    before = lake.files()
    spanner.commit(*(delete(table, 1) for table in reversed(tables)))
    site.drain(spanner, lake, start=start, end=spanner.now())
    for path in set(lake.files()) - set(before):
        path.unlink()
    return verify(site, status=1)["lake"]


def test_only_a_table_whose_rows_expire_may_keep_deleted_ones(site, spanner, tmp_path):
    table = "CREATE TABLE `{}` (`Id` INT64 NOT NULL, `At` TIMESTAMP) PRIMARY KEY (`Id`)"
    spanner.ddl(table.format("Lasting"), table.format("Expiring"))
    expire(spanner, "Expiring")
    spanner.create_stream()
    start = spanner.commit(insert("Lasting", Id=1), insert("Expiring", Id=1))
    result = verify_without_deletes(site, spanner, tmp_path, start, ["Lasting", "Expiring"])
    assert differences(result) == [("extra", "Lasting", '{"Id":"1"}')]
    assert total(result, "by_design") == 1


def test_rows_expire_only_with_a_parent_that_does(site, spanner, tmp_path):
    """By interleaving or by a foreign key that cascades."""
    is_google = spanner.dialect == "googlesql"
    children = []
    for parent in "Lasting", "Expiring":
        table = "CREATE TABLE `{}` (`Id` INT64 NOT NULL, `At` TIMESTAMP{}) PRIMARY KEY (`Id`)"
        reference = f", FOREIGN KEY (`Id`) REFERENCES `{parent}Child` (`Id`) ON DELETE CASCADE"
        spanner.ddl(table.format(parent, ""))
        if parent == "Expiring":
            expire(spanner, parent)
        spanner.ddl_as_written(
            f"CREATE TABLE {parent}Child (Id INT64 NOT NULL) PRIMARY KEY (Id), "
            f"INTERLEAVE IN PARENT {parent} ON DELETE CASCADE"
            if is_google
            else f'CREATE TABLE "{parent}Child" ("Id" bigint PRIMARY KEY) '
            f'INTERLEAVE IN PARENT "{parent}" ON DELETE CASCADE'
        )
        spanner.ddl(table.format(f"{parent}Ref", reference))
        children += [f"{parent}Child", f"{parent}Ref"]
    spanner.create_stream()
    start = spanner.commit(*(insert(t, Id=1) for t in ("Lasting", "Expiring", *children)))
    result = verify_without_deletes(site, spanner, tmp_path, start, children)
    assert [d[:2] for d in differences(result)] == [("extra", table) for table in children[:2]]
    assert total(result, "by_design") == 2
