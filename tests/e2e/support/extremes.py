"""A table with the extreme values of every type, and arrays of them, in Spanner's spelling."""

_ODD_FLOATS = -0.0, "NaN", "-Infinity", "Infinity"
# By column: its type, and its values.
_GOOGLESQL = {
    "Bool": ("BOOL", [True, False]),
    "Int": ("INT64", [str(-(2**63)), str(2**63 - 1), str(2**53 + 1)]),
    "Single": ("FLOAT32", [3.4028235e38, 1e-45, 0.1, *_ODD_FLOATS]),
    "Double": ("FLOAT64", [1.7976931348623157e308, 5e-324, 1e19, *_ODD_FLOATS]),
    "Numeric": ("NUMERIC", ["9" * 29 + "." + "9" * 9, "-" + "9" * 29, "-0.000000001", "0"]),
    "Day": ("DATE", ["0001-01-01", "1582-10-10", "1969-12-31", "9999-12-31"]),
    "At": (
        "TIMESTAMP",
        [
            "0001-01-01T00:00:00Z",
            "1582-10-10T00:00:00.5Z",
            "1969-12-31T23:59:59.999999001Z",
            "9999-12-31T23:59:59.999999999Z",
        ],
    ),
    "Bytes": ("BYTES", ["", "AP8=", "1234"]),
    "Proto": ("PROTO", ["CAE=", ""]),
    "Enum": ("ENUM", ["0", str(-(2**31)), str(2**31 - 1)]),
    "Uuid": ("UUID", ["00000000-0000-0000-0000-000000000000", "f" * 8 + "-ffff" * 4 + "f" * 8]),
    "Json": ("JSON", ["null", '{"a":1.0}', '"text"']),
    "Text": ("STRING", ["", "null", "007", "1e3", "NaN", '\0"\n東🏦']),
    "LikeDate": ("STRING", ["20-11-05"]),
    "LikeTime": ("STRING", ["12:00:00"]),
    "LikeTimestamp": ("STRING", ["2020-11-05T01:02:03+04:00"]),
    "LikeUuid": ("STRING", ["ABCDEF00-0000-0000-0000-000000000000"]),
}
_POSTGRESQL = {name: each for name, each in _GOOGLESQL.items() if name not in ("Proto", "Enum")} | {
    "Numeric": ("NUMERIC", ["9" * 200 + "." + "9" * 100, "-0." + "0" * 99 + "1", "NaN", "0"])
}
_ANNOTATIONS = {"NUMERIC": "PG_NUMERIC", "JSON": "PG_JSONB"}
ROW_COUNT = 8


class Extremes:
    """`types` has the columns' types by name. Each column is NULL in the last of the `rows`."""

    def __init__(self, dialect="googlesql"):
        self.scalars, self.types = {}, {}
        self.rows = [{} for _ in range(ROW_COUNT)]
        is_postgresql = dialect == "postgresql"
        for name, (code, values) in (_POSTGRESQL if is_postgresql else _GOOGLESQL).items():
            type_ = self.scalars[name] = {"code": code}
            if is_postgresql and code in _ANNOTATIONS:
                type_["type_annotation"] = _ANNOTATIONS[code]
            self.types |= {name: type_, f"{name}s": {"code": "ARRAY", "array_element_type": type_}}
            arrays = [[*values, None], [], None, [None], [None, *values], values]
            for number, row in enumerate(self.rows):
                row[name] = values[number] if number < len(values) else None
                row[f"{name}s"] = arrays[number] if number < len(arrays) else None
