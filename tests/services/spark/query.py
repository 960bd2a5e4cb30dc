"""Runs scripts of SQL in Spark. Standard input has a JSON list of them, and the last line of the
output has, for each, the rows of its last statement or the text of its error."""

import json
import os
import sys

from pyspark.sql import SparkSession, functions

SPELLING = {"ignoreNullFields": "false", "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'"}

os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.shuffle.partitions", "1")
    .config("spark.sql.session.timeZone", "UTC")
    .config("spark.driver.extraClassPath", f"{sys.prefix}/jars/*")
    .getOrCreate()
)


def run(script):
    try:
        for statement in filter(str.strip, script.split(";")):
            result = spark.sql(statement)
        rows = result.select(functions.to_json(functions.struct("*"), SPELLING)).collect()
        return [json.loads(row[0], parse_float=str) for row in rows]
    except Exception as error:
        return str(error)


print(json.dumps(list(map(run, json.load(sys.stdin)))))
