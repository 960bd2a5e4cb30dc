"""The workloads and contestants that several parts have in common."""

from contestants import Floor, PlainReader, Tail, ToFiles, ToKafka
from debezium import Debezium

WORKLOADS = {"uniform": {}, "bank": {"workload": "bank", "partitions": 16}}

FLOOR = Floor("The floor")
TUNED_FLOOR = Floor("The floor, with spanline's tuning of gRPC", "--tuned")
FLOORS = [FLOOR, Floor(FLOOR.name, connections=8), TUNED_FLOOR]
FILES = ToFiles("spanline, `mod` to files")
MUTATIONS = ToFiles("`mutation` to Avro files", format="mutation")
PARQUET = ToFiles("`mutation` to Parquet files", format="mutation", encoding="parquet")
EXACTLY_ONCE = ToKafka("spanline, `mod` to Kafka, exactly once")
LIKE_DEBEZIUM = ToKafka(
    "spanline, `debezium` to Kafka, at least once",
    format="debezium",
    rows="debezium",
    encoding="json",
    json_schemas=False,
    delivery="at-least-once",
)
DEBEZIUM = Debezium("Debezium to Kafka, at least once")
TAIL = Tail("spanner-change-streams-tail")
PLAIN_READER = PlainReader("A plain reader on Google's Go client")
PEERS = [DEBEZIUM, TAIL, PLAIN_READER]
