"""Stands between the sink and the test's broker, and delays replies or loses a commit."""

import contextlib
import queue
import re
import socket
import socketserver
import struct
import threading
import time

_PRODUCE, _END_TXN = 0, 26


class _Connection(socketserver.StreamRequestHandler):
    def handle(self):
        self.muted = False
        self.server.connections.append(self.request)
        with contextlib.suppress(OSError), socket.create_connection(self.server.broker) as broker:
            for each in broker, self.request:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=self._pass_replies, args=[broker])
            replies.start()
            try:
                self._pass_requests(broker)
            finally:
                broker.shutdown(socket.SHUT_RDWR)
                replies.join()

    def _pass_requests(self, broker):
        while len(size := self.rfile.read(4)) == 4:
            request = self.rfile.read(struct.unpack(">I", size)[0])
            is_commit = request[:2] == struct.pack(">H", _END_TXN) and request[-1] == 1
            loss = self.server.losses.pop(0) if is_commit and self.server.losses else None
            self.muted |= loss is not None
            if loss == "reply" or not self.muted:
                broker.sendall(size + self._misdirected(request))

    def _misdirected(self, request):
        topic = self.server.refused_topic
        if topic is None or request[:2] != struct.pack(">H", _PRODUCE):
            return request
        client_id_size = struct.unpack_from(">H", request, 8)[0]
        has_no_transaction = request[10 + client_id_size :].startswith((b"\xff\xff", b"\0\0"))
        if has_no_transaction and self.server.refuses_only_transactions:
            return request
        # The name comes before a list of one partition, number 0, in either encoding.
        name = re.escape(topic.encode()) + rb"(?=(\x00\x00\x00\x01|\x02)\x00{4})"
        request, count = re.subn(name, b"x" * len(topic), request, count=1)
        if count > 0:
            self.server.refused_topic = None
        return request

    def _pass_replies(self, broker):
        on_the_way = queue.SimpleQueue()
        threading.Thread(target=self._deliver, args=[on_the_way], daemon=True).start()
        with contextlib.suppress(OSError):
            while data := broker.recv(1 << 16):
                if not self.muted:
                    on_the_way.put((time.monotonic() + self.server.delay, data))
        on_the_way.put(None)

    def _deliver(self, on_the_way):
        with contextlib.suppress(OSError):
            for due, data in iter(on_the_way.get, None):
                time.sleep(max(0, due - time.monotonic()))
                self.request.sendall(data)


class Relay(socketserver.ThreadingTCPServer):
    """Each of the next commits takes a "request" or a "reply" from `losses`, and loses that. Its
    connection then stays silent. Each reply is `delay` seconds late. The next write to
    `refused_topic` is refused, as by a broker that has yet to hear of the topic. Leaving the `with`
    block ends every connection, as if the broker had gone."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, broker, delay=0):
        super().__init__(("127.0.0.1", broker.relay_port), _Connection)
        self.address = f"127.0.0.1:{broker.relay_port}"
        self.broker = ("127.0.0.1", broker.relayed_port)
        self.losses, self.delay, self.connections = [], delay, []
        self.refused_topic, self.refuses_only_transactions = None, False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
