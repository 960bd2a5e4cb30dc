"""Changes that a test writes by hand, as the simulator's truth has them, and their script."""

from scripted import ORIGIN, at, data
from typed import WHOLE

MODES = "upsert", "changelog"


def type_of(code):
    if isinstance(code, dict):
        return code
    if code.startswith("ARRAY<"):
        return {"code": "ARRAY", "array_element_type": {"code": code[6:-1]}}
    return {"code": code}


class History:
    """Each change comes a second after the last. `columns` has types, or their codes, by name."""

    def __init__(self, site, columns, key=("Id",), dialect="googlesql"):
        self.site, self.columns, self.key, self.dialect = site, columns, key, dialect
        self.table, self.changes = "T", []

    def add(self, mod_type, row):
        self.changes.append(
            {
                "table": self.table,
                "mod_type": mod_type,
                "commit_timestamp": at(len(self.changes) + 1),
                "column_types": {name: type_of(code) for name, code in self.columns.items()},
                "keys": {name: row[name] for name in self.key},
                "after": None if mod_type == "DELETE" else dict.fromkeys(self.columns) | row,
            }
        )
        return self.changes[-1]

    def insert(self, **row):
        return self.add("INSERT", row)

    def delete(self, **key):
        return self.add("DELETE", key)

    def configure(self, *sinks, **source):
        records = [_record(number, change) for number, change in enumerate(self.changes, 1)]
        script = {"now": at(900), "origin": ORIGIN, "partitions": {"P": records}}
        simulator = self.site.simulate(script=script, capture=WHOLE, dialect=self.dialect)
        self.site.configure(simulator, *sinks, start=ORIGIN, end=at(800), **source)

    def start(self, *sinks, **source):
        self.configure(*sinks, **source)
        return self.site.run()


def _record(second, change):
    keys = change["keys"]
    values = {name: value for name, value in (change["after"] or {}).items() if name not in keys}
    return data(second) | {
        "table_name": change["table"],
        "mod_type": change["mod_type"],
        "value_capture_type": WHOLE,
        "column_types": [
            {"name": name, "type": type_, "is_primary_key": name in keys, "ordinal_position": place}
            for place, (name, type_) in enumerate(change["column_types"].items(), 1)
        ],
        "mods": [{"keys": keys, "new_values": values, "old_values": {}}],
    }
