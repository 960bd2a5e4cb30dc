"""What the BigQuery fake logs of a request, and the faults that a test can answer it with."""

from dataclasses import dataclass, field

from grpc import StatusCode


@dataclass
class Call:
    """One AppendRows call. `peer` tells its TCP connection."""

    headers: dict
    peer: str
    requests: list = field(default_factory=list)
    is_open: bool = True


@dataclass
class Request:
    """`method` is gRPC's, or one of REST's: datasets.get, tables.get, tables.insert, tables.patch,
    tables.delete, tables.testIamPermissions and tabledata.list. `body` is a message, or JSON."""

    method: str
    table: str
    headers: dict
    body: object
    stream: str = ""
    call: Call = field(default=None, repr=False)
    descriptor: bytes = b""  # The serialized DescriptorProto that is in force.
    outcome: str = ""  # Once answered: "OK", "ROW_ERRORS", or the name of a code.

    @property
    def rows(self):
        """An append's serialized rows."""
        return list(self.body.proto_rows.rows.serialized_rows)


@dataclass
class Refusal(Exception):
    """An error: REST's, a unary call's status, or one within a response of AppendRows.

    `storage_code` names a StorageError for the details, and `reason` is REST's.
    """

    code: StatusCode
    message: str = "injected"
    storage_code: str = ""
    reason: str = ""


class Closure(Refusal):
    """The same, but it ends an AppendRows call."""


# Carry the request out, and end the call or the connection without a reply.
LOSE = "lose"
# End the call without a reply, and carry the request out at `release_held`. Not for REST.
HOLD = "hold"
# Neither answer nor read on until the fault gives something else or the client goes. Not for REST.
SILENCE = "silence"
