"""Usage: record.py DIRECTORY

Runs the dev build on the directory's configurations, and keeps there what it stores.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e" / "support"))

from deployment import Deployment
from kafka_broker import KafkaBroker
from stored_bigquery import StoredBigQuery
from stored_copy import StoredCopy
from stored_outbox import StoredOutbox
from stored_quiet import StoredQuiet
from stored_release import Stored
from stored_typed import StoredTyped

if len(sys.argv) != 2:
    sys.exit(__doc__)
with tempfile.TemporaryDirectory() as scratch, KafkaBroker(Path(scratch, "kafka")) as broker:
    for kind in "lone", "export", "cluster":
        Path(scratch, kind).mkdir()
        with Deployment(Path(scratch, kind)) as site:
            Stored(site, broker, Path(sys.argv[1]).resolve(), kind).record()
    for kind in "snapshot", "backfill":
        Path(scratch, kind).mkdir()
        with Deployment(Path(scratch, kind)) as site:
            StoredCopy(site, Path(sys.argv[1], kind).resolve(), kind).record()
    for kind, stored in (
        ("outbox", StoredOutbox),
        ("typed", StoredTyped),
        ("bigquery", StoredBigQuery),
        ("quiet", StoredQuiet),
    ):
        Path(scratch, kind).mkdir()
        with Deployment(Path(scratch, kind)) as site:
            stored(site, broker, Path(sys.argv[1]).resolve()).record()
