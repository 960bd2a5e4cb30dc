"""An outbox on the Spanner emulator, and configs of Debezium's EventRouter for it."""

import base64
from collections import defaultdict
from datetime import UTC, date, datetime
from decimal import Decimal

from debezium_peer import JSON_CONVERTER, REGEX_ROUTER, converters
from spanner_emulator import delete, insert, update

EVENT_ROUTER = "io.debezium.transforms.outbox.EventRouter"
STRING_CONVERTER = "org.apache.kafka.connect.storage.StringConverter"
STRINGS = converters(STRING_CONVERTER)
BARE_JSON = converters(JSON_CONVERTER, schemas_enable="false")
JSON = converters(JSON_CONVERTER, schemas_enable="true")
STRING_AND_JSON = {
    "key.converter": STRING_CONVERTER,
    "value.converter": JSON_CONVERTER,
    "value.converter.schemas.enable": "false",
}
BINARY = converters(
    "io.debezium.converters.BinaryDataConverter",
    delegate_converter_type=JSON_CONVERTER,
    delegate_converter_type_schemas_enable="false",
)

# The type of each column beside the usual four, and its value in every other row.
EXTRAS = {
    "type": ("STRING(MAX)", 'é "😀"'),
    "document": ("JSON", '{"b":[1,2],"a":{"c":null}}'),
    "data": ("BYTES(MAX)", b"\0\xff{"),
    "number": ("INT64", -(2**63)),
    "ratio": ("FLOAT64", 1e21),
    "flag": ("BOOL", True),
    "amount": ("NUMERIC", Decimal("1500.25")),
    "due": ("DATE", date(2026, 1, 2)),
    "made": ("TIMESTAMP", datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)),
    "numbers": ("ARRAY<INT64>", [1, 2]),
}
TABLE = (
    "CREATE TABLE `outbox` (`id` STRING(MAX) NOT NULL, `aggregatetype` STRING(MAX), "
    "`aggregateid` STRING(MAX), `payload` STRING(MAX), "
    + ", ".join(f"`{name}` {type_}" for name, (type_, _) in EXTRAS.items())
    + ") PRIMARY KEY (`id`)"
)

# Debezium merges an array's objects in the order of a hash, so none here depends on that order.
PAYLOADS = [
    '{"b": 1, "a": "é\\u001f😀\\/", "big": 4294967296, "real": [1.0, 1e21, 0.0001], "t": true}',
    '{"none": null, "empty": [], "inner": {"none": null}, "holes": [null, "x"], "zero": -0}',
    '{"items": [{"n": 1, "o": {"p": "q"}}, null, {"n": 2, "o": {"p": "r"}}]}',
    '{"items": [{"a": 1}, {"a": null}, {}]}',
    '{"rows": [[{"a": {"b": 1}}], [{"a": {"b": 2}}]]}',
    '{"twice": 1, "between": 2, "twice": "last"} and more',
    '{"mixed": [1, "a"]}',
    '{"mixed": [1, 4294967296]}',
    '{"mixed": [{"a": 1}, {"a": 1.5}]}',
    '{"nulls": [null]}',
    '{"nested": [[], ["a"]]}',
    '{"huge": 18446744073709551616}',
    '{"cut": ',
    "{}",
    "[1, 2]",
    "[]",
    ' {"indented": 1}',
    "plain text",
    " \t\n",
    "",
    None,
    '{"": 1}',
    '{"items": [{"a": 1}, null, {}]}',
]


def fill(spanner):
    """Inserts an event for each payload, and then updates one and deletes another."""
    spanner.ddl(TABLE)
    spanner.stream = "everything"  # In PostgreSQL, Debezium finds no name that has a capital.
    spanner.create_stream("OLD_AND_NEW_VALUES")
    spanner.origin = spanner.now()
    for number, payload in enumerate(PAYLOADS):
        row = {name: value for name, (_, value) in EXTRAS.items() if number % 2 == 0}
        row |= {"aggregatetype": ["order", "customer.v2"][number % 2], "payload": payload}
        row["aggregateid"] = None if number == 1 else f"é{number % 5}"
        spanner.commit(insert("outbox", id=f"e{number}", **row))
    spanner.commit(update("outbox", id="e0", payload="changed"), delete("outbox", "e1"))


EXPAND = {"table_expand_json_payload": "true"}
KEEP = EXPAND | {
    "table_json_payload_null_behavior": "optional_bytes",
    "table_json_payload_empty_array_behavior": "optional_string",
}
HEADERS = ", ".join(f"{name}:header" for name in EXTRAS if name != "numbers") + ",type:HEADER:t"
ENVELOPE = ",".join(f"{name}:envelope" for name in EXTRAS) + ",id:envelope:eventId"


def columns(key, payload):
    return {"table_field_event_key": key, "table_field_event_payload": payload}


# Each has its converters, and the router's settings.
ROUTERS = {
    "strings": (STRINGS, {"table_fields_additional_placement": HEADERS}),
    "json": (JSON, {"table_field_event_type": "type"}),
    "bare-json": (BARE_JSON, {"route_tombstone_on_empty_payload": "true"}),
    "binary": (BINARY, columns("data", "data") | EXPAND),
    "numbers": (STRINGS, columns("number", "ratio") | {"table_field_event_id": "id"}),
    "typed": (JSON, columns("id", "numbers")),
    "expanded": (JSON, EXPAND),
    "expanded-keeping": (JSON, KEEP),
    "document": (STRING_AND_JSON, EXPAND | columns("due", "document")),
    "envelope": (BARE_JSON, KEEP | {"table_fields_additional_placement": ENVELOPE}),
}


def router_config(name, converting, settings):
    """Properties that send events to topics which start with `name` and a dot."""
    router = {"type": EVENT_ROUTER, "route_topic_replacement": name + ".${routedByValue}.v1"}
    return converting, {"outbox": router | settings}


def router_configs(prefix):
    """The converters and the chain of transforms for each connector, by its name."""
    configs = {
        f"{prefix}-{n}": router_config(f"{prefix}-{n}", *case) for n, case in ROUTERS.items()
    }
    rename = {"regex": r"outbox\.event\.(.*)", "replacement": f"{prefix}-renamed.$1"}
    configs[f"{prefix}-renamed"] = (
        STRINGS,
        {"outbox": {"type": EVENT_ROUTER}, "rename": {"type": REGEX_ROUTER} | rename},
    )
    regex = {"route_topic_regex": r"(?<kind>\w)(\d+)", "route_by_field": "id"}
    regex["route_topic_replacement"] = prefix + "-regex.${kind}"
    configs[f"{prefix}-regex"] = STRINGS, {"outbox": {"type": EVENT_ROUTER} | regex}
    return configs


def events(broker, topics):
    """For the start of each topic's name, up to its first dot: (topic, partition, key, value,
    headers) by the header id. A message without a key has any partition."""
    found = defaultdict(dict)
    for message in broker.read(topics, "settled"):
        key, value = (message[part] for part in ("key_bytes", "value"))
        headers = {n: v for n, v in message["headers"].items() if not n.startswith("transaction")}
        of_connector = found[message["topic"].split(".")[0]]
        assert headers["id"] not in of_connector
        of_connector[headers["id"]] = (
            message["topic"],
            None if key is None else message["partition"],
            *(None if part is None else base64.b64decode(part) for part in (key, value)),
            headers,
        )
    return found
