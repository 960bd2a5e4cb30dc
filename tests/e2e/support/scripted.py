"""Steps for the simulator's scripts, at so many seconds after ORIGIN."""

from truth import utc

ORIGIN = "2024-05-01T00:00:00Z"


def at(seconds):
    return utc(ORIGIN, seconds=seconds)


def data(seconds):
    column = {"name": "K", "type": {"code": "INT64"}, "is_primary_key": True, "ordinal_position": 1}
    return {
        "commit_timestamp": at(seconds),
        "record_sequence": "00000000",
        "server_transaction_id": f"t{seconds}",
        "is_last_record_in_transaction_in_partition": True,
        "table_name": "T",
        "column_types": [column],
        "mods": [{"keys": {"K": "1"}, "new_values": {"V": seconds}, "old_values": {}}],
        "mod_type": "UPDATE",
        "value_capture_type": "NEW_VALUES",
        "number_of_records_in_transaction": 1,
        "number_of_partitions_in_transaction": 1,
    }


def children(seconds, tokens, parents, sequence="00000001"):
    named = [{"token": token, "parent_partition_tokens": list(parents)} for token in tokens]
    record = {
        "start_timestamp": at(seconds),
        "record_sequence": sequence,
        "child_partitions": named,
    }
    return {"child_partitions_record": record}
