"""Stands between a worker and a server on loopback, to delay replies or to add TLS."""

import asyncio
import contextlib
import threading


class TcpRelay:
    """Runs within a `with` block. With `tls`, a server's SSLContext, it ends TLS.

    `replying` is an event; while it is clear, nothing reaches the clients.
    `connections` counts those that are open. `clients` has the name in each one's certificate.
    """

    def __init__(self, server, tls=None):
        self._server = server.split(":")
        self._tls = tls
        self._writers = set()
        self.replying = threading.Event()
        self.replying.set()
        self.clients = []

    @property
    def connections(self):
        return len(self._writers)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        listening = asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=self._tls)
        self._listener = self._loop.run_until_complete(listening)
        self.address = f"127.0.0.1:{self._listener.sockets[0].getsockname()[1]}"
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def drop_connections(self):
        self._loop.call_soon_threadsafe(self._abort)

    def _abort(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _shut_down(self):
        self._listener.close()
        self._abort()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _relay(self, from_client, to_client):
        if certificate := to_client.get_extra_info("peercert"):
            self.clients.append(certificate["subject"][0][0][1])
        self._writers.add(to_client)
        with contextlib.closing(to_client), contextlib.suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(*self._server)
            await asyncio.gather(
                _copy(from_client, to_server), _copy(from_server, to_client, self.replying)
            )
        self._writers.remove(to_client)


async def _copy(reader, writer, gate=None):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            while gate and not gate.is_set():
                await asyncio.sleep(0.01)
            writer.write(data)
            await writer.drain()
