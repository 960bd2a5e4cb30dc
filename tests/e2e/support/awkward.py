"""Names that would break a page or a metric's label if they were not escaped."""

from datetime import UTC, datetime

from truth import utc

CONNECTOR = '<img src=x onerror="alert(1)"> \\n &amp; größe'
SINK = "<b>'lake\"},\\"
TABLE = '<script>alert("table")</script>\\\n{a="b"}'
TOKEN = "<i>token</i>"


def script():
    """A stream with one change to TABLE, a moment ago, in the partition TOKEN."""
    now = datetime.now(UTC)
    column = {"name": "K", "type": {"code": "INT64"}, "is_primary_key": True, "ordinal_position": 1}
    change = {
        "commit_timestamp": utc(now, seconds=-1),
        "record_sequence": "00000000",
        "server_transaction_id": "t",
        "is_last_record_in_transaction_in_partition": True,
        "number_of_records_in_transaction": 1,
        "number_of_partitions_in_transaction": 1,
        "table_name": TABLE,
        "column_types": [column],
        "mods": [{"keys": {"K": "1"}, "new_values": {}, "old_values": {}}],
        "mod_type": "INSERT",
        "value_capture_type": "NEW_VALUES",
    }
    return {"origin": utc(now, seconds=-2), "partitions": {TOKEN: [change]}}
