"""A TCP relay on loopback that gives each connection a round trip and a bandwidth.

It prints its address, and ends with its input.
"""

import argparse
import asyncio
import contextlib
import functools
import math
import sys
import time

CHUNK_BYTES = 1 << 16
CHUNKS_UNDER_WAY = 64  # In each direction of a connection. The sender waits beyond that.


async def receive(link, reader, chunks):
    """Queues each chunk with the time when its last byte would arrive, and at the end None."""
    busy_until = 0
    with contextlib.suppress(OSError):
        while data := await reader.read(CHUNK_BYTES):
            busy_until = max(busy_until, time.monotonic()) + len(data) / link.bytes_per_second
            await chunks.put((busy_until + link.round_trip / 2, data))
    await chunks.put(None)


async def deliver(chunks, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while chunk := await chunks.get():
            due, data = chunk
            await asyncio.sleep(due - time.monotonic())
            writer.write(data)
            await writer.drain()


async def relay(link, from_client, to_client):
    with contextlib.suppress(asyncio.CancelledError):
        from_server, to_server = await asyncio.open_connection(*link.server.split(":"))
        up, down = asyncio.Queue(CHUNKS_UNDER_WAY), asyncio.Queue(CHUNKS_UNDER_WAY)
        await asyncio.gather(
            *(receive(link, from_client, up), deliver(up, to_server)),
            *(receive(link, from_server, down), deliver(down, to_client)),
        )


async def serve(link):
    listener = await asyncio.start_server(functools.partial(relay, link), "127.0.0.1", 0)
    print(f"127.0.0.1:{listener.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", metavar="HOST:PORT")
    parser.add_argument("--round-trip", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--bytes-per-second", type=float, default=math.inf, help="each way")
    asyncio.run(serve(parser.parse_args()))
