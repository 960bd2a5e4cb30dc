"""`spanline plugin-test` judges a sink's Parquet."""

import pytest
from gcs_fake import BUCKET
from test_plugin_kit import BUNDLED, JOURNAL, Report


@pytest.mark.unsanitized
def test_the_file_sink_passes(site):
    report = Report(site, "--keep", BUNDLED / "file.so", "encoding=parquet")
    assert "exactly once and in order" in report.passed["guarantee"]
    [kept] = report.left_behind
    assert {path.suffix for path in kept.glob("*/path/Orders/[!.]*")} == {".parquet"}


@pytest.mark.heavy
def test_the_file_sink_passes_in_a_bucket_with_small_files(site, gcs):
    settings = f"path=gs://{BUCKET}/suite", "encoding=parquet", "roll_size=4KiB"
    assert "guarantee" in Report(site, BUNDLED / "file.so", *settings).passed


@pytest.mark.parametrize(
    ("plugin", "format_", "words"),
    [(JOURNAL, "mutation", "SL_SINK_WRITES_PARQUET"), (BUNDLED / "file.so", "mod", "chronon")],
)
def test_parquet_needs_the_trait_and_a_typed_format(site, plugin, format_, words):
    command = site.spanline("plugin-test", plugin, "encoding=parquet", f"format={format_}")
    assert words in command.failure(2)
