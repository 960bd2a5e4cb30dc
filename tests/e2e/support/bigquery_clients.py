"""Google's Python clients, connected to the BigQuery fake."""

import contextlib

import grpc
import requests
from bigquery_fake import DATASET
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from google.cloud.bigquery_storage_v1 import BigQueryWriteClient, types, writer
from google.cloud.bigquery_storage_v1.services.big_query_write import transports
from google.protobuf.descriptor_pb2 import DescriptorProto


def default_stream(table):
    return f"{DATASET}/tables/{table}/streams/_default"


def descriptor_of(message):
    descriptor = DescriptorProto()
    message.DESCRIPTOR.CopyToProto(descriptor)
    return descriptor


class Clients(contextlib.ExitStack):
    """They are given a session and a channel, so they look for no credentials and no proxy."""

    def __init__(self, env):
        super().__init__()
        session = self.enter_context(requests.Session())
        session.trust_env = session.is_mtls = False
        self.rest = bigquery.Client(
            "demo",
            AnonymousCredentials(),
            session,
            client_options={"api_endpoint": env["BIGQUERY_EMULATOR_HOST"]},
        )
        channel = grpc.insecure_channel(
            env["BIGQUERY_STORAGE_EMULATOR_HOST"], [("grpc.enable_http_proxy", 0)]
        )
        transport = transports.BigQueryWriteGrpcTransport(channel=self.enter_context(channel))
        self.write = BigQueryWriteClient(transport=transport)

    def create_stream(self, table):
        stream = types.WriteStream(type_=types.WriteStream.Type.BUFFERED)
        parent = f"{DATASET}/tables/{table}"
        return self.write.create_write_stream(parent=parent, write_stream=stream).name

    def send(self, stream, messages, descriptor=None, **members):
        """Appends messages of one class with Google's own writer, on a call of their own."""
        descriptor = descriptor or descriptor_of(messages[0])
        template = types.AppendRowsRequest(
            write_stream=stream, proto_rows={"writer_schema": {"proto_descriptor": descriptor}}
        )
        rows = {"serialized_rows": [message.SerializeToString() for message in messages]}
        appender = writer.AppendRowsStream(self.write, template)
        reply = appender.send(types.AppendRowsRequest(proto_rows={"rows": rows}, **members))
        try:
            return reply.result()
        finally:
            appender.close()
