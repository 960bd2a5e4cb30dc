"""The BigQuery fake for benchmarks: it counts appended rows, and neither checks nor keeps them.

As a program, it prints its environment variables as a line of JSON, answers each line of input
with its counts, and ends with its input.
"""

import argparse
import json
import queue
import sys
import threading
import time
from collections import Counter

import grpc
from bigquery_fake import BigQueryFake
from bigquery_write import AppendRowsRequest, AppendRowsResponse, WriteServer
from google.cloud.bigquery_storage_v1 import types


class _CountingServer(WriteServer):
    def append_rows(self, messages, context):
        fake = self._fake
        fake.add(calls=1)
        if not fake.round_trip and not fake.bytes_per_second:
            yield from map(self._count, messages)
            return
        # A thread reads on while replies wait, so that requests in flight share a round trip.
        replies = queue.SimpleQueue()
        threading.Thread(target=self._pace, args=(messages, replies), daemon=True).start()
        for due, reply in iter(replies.get, None):
            time.sleep(max(0, due - time.monotonic()))
            yield reply

    def _pace(self, messages, replies):
        fake, free = self._fake, 0
        try:
            for data in messages:
                transfer = len(data) / fake.bytes_per_second if fake.bytes_per_second else 0
                free = max(free, time.monotonic()) + transfer
                replies.put((free + fake.round_trip, self._count(data)))
        except grpc.RpcError:
            pass  # The client has cancelled the call.
        finally:
            replies.put(None)

    def _count(self, data):
        request, reply = AppendRowsRequest.FromString(data), AppendRowsResponse(append_result={})
        self._fake.add(
            rows=len(request.proto_rows.rows.serialized_rows), bytes=len(data), requests=1
        )
        if request.HasField("offset"):
            reply.append_result.offset.value = request.offset.value
        return reply.SerializeToString()

    def _flush(self, request):
        return types.FlushRowsResponse.pb()(offset=request.body.offset.value)


class BigQueryCounter(BigQueryFake):
    """`round_trip` delays each append's reply by seconds. `bytes_per_second` limits each call."""

    def __init__(self, round_trip=0, bytes_per_second=0):
        self.round_trip, self.bytes_per_second = round_trip, bytes_per_second
        self._counts = Counter(rows=0, bytes=0, requests=0, calls=0)
        super().__init__(write_server=_CountingServer)

    def add(self, **counts):
        with self.lock:
            self._counts.update(counts)

    def counts(self):
        with self.lock:
            return dict(self._counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--round-trip", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--bytes-per-second", type=float, default=0, help="for each call")
    with BigQueryCounter(**vars(parser.parse_args())) as counter:
        print(json.dumps(counter.env), flush=True)
        for _ in sys.stdin:
            print(json.dumps(counter.counts()), flush=True)


if __name__ == "__main__":
    main()
