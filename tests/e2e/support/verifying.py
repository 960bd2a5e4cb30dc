"""Runs `spanline verify`, and damages copies for it to find."""

import json

import fastavro
from sinks import json_lines


def verify(site, *flags, status=0, config=None):
    """The JSON's entry for each sink, by name. The command must exit with that status."""
    done = site.spanline("verify", config or site.config, "--json", *flags)
    done.process.wait(250)
    print(done.output[:6000])
    return {sink["sink"]: sink for sink in json.loads(done.wait(status).output)["sinks"]}


def total(result, count):
    return sum(table[count] for table in result["tables"])


def differences(result):
    """Each key that is shown, as its kind, table and key, and then any unequal columns."""
    return sorted(
        (shown["kind"], table["table"], shown["key"], *shown["columns"])
        for table in result["tables"]
        for shown in table["keys"]
    )


def await_position(site, worker, time, *flags, config=None):
    """Waits until verify compares every sink at or after that time."""

    def has_passed():
        done = site.spanline("verify", config or site.config, "--json", *flags)
        done.process.wait(250)
        times = [sink["time"] for sink in json.loads(done.output)["sinks"]]
        return all(found and _padded(found) >= _padded(time) for found in times)

    worker.wait_until(has_passed, f"a position past {time}")


def _padded(time):
    seconds, _, fraction = time.removesuffix("Z").partition(".")
    return seconds, fraction.ljust(9, "0")


def rewrite(path, change):
    """Replaces a finished file's records with what `change` makes of their list."""
    if path.suffix == ".jsonl":
        records = change(json_lines(path.read_bytes()))
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        schema, records = json.loads(reader.metadata["avro.schema"]), list(reader)
    records = change(records)
    with path.open("wb") as file:
        fastavro.writer(file, schema, records, codec="deflate")


def damage_mods(path, column):
    """In a file of inserts as `mod`, changes one cell, removes one row and adds one. Returns the
    differences that this makes."""
    made = []

    def change(records):
        changed, removed, copied = records[0], records.pop(1), records[1]
        values = json.loads(changed["newValuesJson"])
        changed["newValuesJson"] = json.dumps(values | {column: "damaged"})
        key = json.loads(copied["keysJson"])
        extra = copied | {"keysJson": json.dumps(dict.fromkeys(key, "-7"), separators=(",", ":"))}
        table = changed["tableName"]
        made.append(("extra", table, extra["keysJson"]))
        made.append(("missing", table, removed["keysJson"]))
        made.append(("unequal", table, changed["keysJson"], column))
        return [*records, extra]

    rewrite(path, change)
    return made
