"""A network namespace with only loopback in it. There a program can listen on every address and on
fixed ports, as its shipped configuration tells it to, and still reach nothing but the test."""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import sys
import threading

IS_ROOT = os.geteuid() == 0


class Network(contextlib.ExitStack):
    """`enter` is the prefix that runs a command inside."""

    def __init__(self):
        super().__init__()
        self._lock = threading.Lock()
        self._channel, theirs = socket.socketpair()
        unshare = ["unshare", "--net"] + ([] if IS_ROOT else ["--map-root-user"])
        with theirs:
            holder = subprocess.Popen([*unshare, sys.executable, __file__], stdin=theirs)
        self.enter_context(holder)
        self.enter_context(self._channel)
        self._socket().close()  # From here on, the holder is inside.
        self.enter = ["nsenter", f"--target={holder.pid}", "--net"]
        self.enter += [] if IS_ROOT else ["--user", "--preserve-credentials"]

    def _socket(self):
        with self._lock:
            self._channel.send(b"?")
            _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        assert descriptors, "this machine does not let the user make a network namespace"
        return socket.socket(fileno=descriptors[0])

    def connect(self, address, timeout):
        """A connection to an address inside."""
        connection = self._socket()
        try:
            connection.settimeout(timeout)
            connection.connect(address)
        except OSError:
            connection.close()
            raise
        return connection

    def admit(self, server, port=None):
        """Makes a "host:port" outside answer on 127.0.0.1 inside, by default at the same port."""
        host, _, outer_port = server.partition(":")
        listener = self.enter_context(self._socket())
        listener.bind(("127.0.0.1", port or int(outer_port)))
        listener.listen()
        self.callback(listener.shutdown, socket.SHUT_RDWR)
        _in_background(_accept, listener, (host, int(outer_port)))


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _accept(listener, server):
    with contextlib.suppress(OSError):
        while True:
            _in_background(_relay, listener.accept()[0], server)


def _relay(client, address):
    with client, contextlib.suppress(OSError), socket.create_connection(address) as server:
        replies = _in_background(_copy, server, client)
        _copy(client, server)
        replies.join()


def _copy(source, target):
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _hold():
    """Runs inside, and hands out sockets: one stays in the namespace in which it was made."""
    set_interface_flags, up = 0x8914, 0x1
    with socket.socket() as control:
        fcntl.ioctl(control, set_interface_flags, struct.pack("16sH22x", b"lo", up))
    channel = socket.socket(fileno=0)
    while channel.recv(1):
        with socket.socket() as fresh:
            socket.send_fds(channel, [b"!"], [fresh.fileno()])


if __name__ == "__main__":
    _hold()
