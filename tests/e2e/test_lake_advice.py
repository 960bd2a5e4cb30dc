"""What the guide to a data lake advises when files are missing, or no longer fit together."""

import duckdb
import lake_guide
import pytest
from api import serve
from lake_readers import duckdb_rows, new_duckdb
from sinks import ParquetSink
from test_lake import assert_rebuilt, inserts, scripted_lake
from typed import WHOLE, TypedSink
from worker import connector

pytestmark = pytest.mark.unsanitized


def test_a_backfill_fills_the_path_of_a_new_encoding(site):
    simulator = site.simulate(capture=WHOLE, backlog=100)
    site.drain(simulator, TypedSink(site.directory, "lake"))
    lake = ParquetSink(site.directory / "new", "lake", roll_interval="100ms")
    api = serve(site, [connector(simulator, lake)])
    api.worker.wait_until(lambda: lake.watermark() >= simulator.last_commit, "the watermark")
    recipe = lake_guide.duckdb_sql(lake.path / "Accounts")
    with pytest.raises(duckdb.IOException, match="No files found"):
        new_duckdb().execute(recipe)

    printed = site.spanline(*lake_guide.BACKFILL, "--url", api.url).wait().output
    consistent = printed.split("consistent from ")[1].split()[0]
    api.worker.wait_until(lambda: lake.watermark() >= consistent, "the backfill's files")
    rows = duckdb_rows(new_duckdb().execute(recipe), "FROM accounts")
    assert_rebuilt(rows, simulator, "Accounts")


def test_the_files_with_a_columns_old_type_are_listed(site):
    rows = (1, {"Owner": "STRING"}, {"Owner": "a"}), (2, {"Owner": "BYTES"}, {"Owner": "YQ=="})
    folder = scripted_lake(site, "retyped", inserts(*rows), "parquet")
    old, new = map(str, sorted(folder.glob("*.parquet")))
    query = lake_guide.FILES_BY_TYPE.replace("/data/bank/Accounts", str(folder))
    assert new_duckdb().sql(query).fetchall() == [("BLOB", new), ("VARCHAR", old)]
