"""Many connections at once to an mgd on loopback, for the floods scenario and the tests."""

import json
import re
import resource
import selectors
import socket
import struct
import time
from collections import Counter

from .data import ENDLESS
from .programs import require

PATIENCE_S = 60
SPARE_DESCRIPTORS = 200
RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # so that no port is left in TIME_WAIT


def request(token: str, sql: str = ENDLESS) -> bytes:
    body = json.dumps({"sql": sql})
    head = f"POST /sql HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def stalls(token: str) -> dict[str, bytes]:
    """What a connection sends before it goes quiet."""
    whole = request(token, "SELECT 1" + " " * 2000)
    return {"idle": b"", "slow headers": whole[:40], "slow bodies": whole[:-100]}


def descriptors() -> int:
    """Raises this process's limit as far as it goes, and returns how many a crowd may use."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most - SPARE_DESCRIPTORS


class Crowd:
    """Use it in contextlib.closing()."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.sockets: list[socket.socket] = []
        self.unanswered = selectors.DefaultSelector()
        self.statuses: Counter[int] = Counter()  # 0 stands for a connection closed in silence

    def join(self, count: int, sent: bytes) -> None:
        require(len(self.sockets) + count <= descriptors(), "too few descriptors; see ulimit -Hn")
        for _ in range(count):
            connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
            self.sockets.append(connection)
            self.unanswered.register(connection, selectors.EVENT_READ)
            connection.sendall(sent)

    def send(self, more: bytes) -> None:
        for connection in self.sockets:
            connection.sendall(more)

    def half_close(self) -> None:
        for connection in self.sockets:
            connection.shutdown(socket.SHUT_WR)

    def await_answers(self, count: int) -> Counter[int]:
        """Waits until so many connections have an answer or are closed."""
        end = time.monotonic() + PATIENCE_S
        while self.statuses.total() < count:
            require(time.monotonic() < end, f"{count} answers are due, and came: {self.statuses}")
            for key, _ in self.unanswered.select(1):
                self.unanswered.unregister(key.fileobj)
                assert isinstance(key.fileobj, socket.socket)
                self.statuses[status_of(key.fileobj)] += 1
        return self.statuses

    def close(self) -> None:
        self.unanswered.close()
        for connection in self.sockets:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
            connection.close()


def status_of(connection: socket.socket) -> int:
    try:
        line = re.match(rb"HTTP/1\.1 (\d+)", connection.recv(4096))
    except ConnectionResetError:
        return 0
    return int(line[1]) if line else 0
