"""Apache Beam's own classes read the formats `record` and `mod`."""

import base64
import json
from datetime import UTC, datetime

import fastavro
import pytest
from pubsub_fake import PubSubFake, PubSubSink
from sinks import FileSink, json_lines
from truth import utc
from worker import tool

from simulator import REPOSITORY

pytestmark = pytest.mark.heavy

JUDGES = REPOSITORY / "build/judges"
BEAM_NAMESPACE = "org.apache.beam.sdk.io.gcp.spanner.changestreams.model"


def beam(*arguments, **options):
    assert (JUDGES / "sources").exists(), "Beam's jars are missing: run their fetch.sh"
    class_path = f"{JUDGES}/classes:{JUDGES}/jars/*"
    return tool("java", "-cp", class_path, "BeamJudge", *arguments, **options)


def time_of(nanoseconds):
    assert nanoseconds % 1000 == 0
    return utc(datetime.fromtimestamp(0, UTC), microseconds=nanoseconds // 1000)


def changes_in(record):
    """As the simulator's truth has them."""
    return [
        {
            "commit_timestamp": time_of(record["commitTimestamp"]),
            "table": record["tableName"],
            "mod_type": record["modType"],
            "keys": json.loads(mod["keysJson"]),
            "new_values": json.loads(mod["newValuesJson"]),
            "old_values": json.loads(mod["oldValuesJson"]),
            "server_transaction_id": record["serverTransactionId"],
            "record_sequence": record["recordSequence"],
            "mod_index": index,
            "partition_token": record["partitionToken"],
            "value_capture_type": record["valueCaptureType"],
            "transaction_tag": record["transactionTag"],
            "is_system_transaction": record["isSystemTransaction"],
            "is_last_record_in_transaction_in_partition": record[
                "isLastRecordInTransactionInPartition"
            ],
            "number_of_records_in_transaction": record["numberOfRecordsInTransaction"],
            "number_of_partitions_in_transaction": record["numberOfPartitionsInTransaction"],
        }
        for index, mod in enumerate(record["mods"])
    ]


def as_sorted_texts(changes):
    return sorted(json.dumps(change, sort_keys=True) for change in changes)


def test_the_record_schema_is_the_one_that_avro_coder_derives():
    # Beam's `timestamp` has no namespace, and only Java can refer to it from within one.
    theirs = json.loads(beam("schema").replace('"namespace":"",', ""))
    ours = json.loads((REPOSITORY / "schemas/record.avsc").read_text())
    assert theirs["namespace"] == BEAM_NAMESPACE
    canonical = fastavro.schema.to_parsing_canonical_form
    assert canonical(ours) == canonical(theirs)


def test_avro_coder_decodes_records_and_encodes_them_to_the_same_bytes(site, dialect):
    fake = site.enter_context(PubSubFake())
    site.env |= fake.env
    fake.create_topic()
    feed = PubSubSink(fake, format="record")
    simulator = site.simulate(backlog=500, repartition_every=100, dialect=dialect)
    site.drain(simulator, feed)
    datums = b"".join(base64.b64encode(message.data) + b"\n" for message in feed.messages())
    records = json_lines(beam("records", input=datums))

    changes = [change for record in records for change in changes_in(record)]
    assert as_sorted_texts(changes) == as_sorted_texts(simulator.recorded())
    for record in records:
        keys = {column["name"] for column in record["rowType"] if column["isPrimaryKey"]}
        assert keys == set(json.loads(record["mods"][0]["keysJson"]))
        assert all("code" in json.loads(column["type"]["code"]) for column in record["rowType"])
        metadata = record["metadata"]
        assert metadata["partitionToken"] == record["partitionToken"]
        assert metadata["partitionStartTimestamp"] <= metadata["recordTimestamp"]
        assert metadata["recordTimestamp"] == record["commitTimestamp"]
        assert record["commitTimestamp"] < metadata["queryStartedAt"] <= metadata["recordReadAt"]


def test_beams_mod_reads_ours_by_schema_resolution(site):
    lake = FileSink(site.directory)
    site.drain(site.simulate(backlog=500), lake)
    names = "keysJson", "oldValuesJson", "newValuesJson"
    expected = [{name: mod[name] for name in names} for mod in lake.records()]
    assert len(expected) == 500 and json_lines(beam("mods", *lake.files())) == expected
